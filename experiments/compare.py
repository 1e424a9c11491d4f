"""Trains the baselines, the paper's model, ours and its ablations, and prints their scores.

Finished runs and results are kept, so the same command goes on after an interruption.
"""

import json
import shlex
from pathlib import Path
from typing import Any

from experiments.commands import lil_tf, points, print_table
from lil_tf.command import Parser

# The first is the one that the others are compared with.
RECIPES = {
    "default": "",
    "nic": "--model nic",
    "neuraltalk": "--model neuraltalk",
    "mrnn": "--model mrnn",
    "attention": "--model attention",
    "paper": "--preset paper",
    "paper-architecture": "--no-image-every-word",
    "no-objects": "--objects none",
    "shuffled": "--objects shuffled",
    "once": "--objects once",
    "best": "--preset best",
}
_OVERLAP = {"Bleu_1": "BLEU-1", "Bleu_4": "BLEU-4", "METEOR": "METEOR", "ROUGE_L": "ROUGE-L"}
_CONTENT = {
    "noun_precision": "Noun precision",
    "noun_recall": "Noun recall",
    "noun_repeat_rate": "Noun repeats",
    **{f"triplet_recall_{cutoff}": f"SVO R@{cutoff}" for cutoff in (1, 5, 10, 15, 20)},
}


def _print_tables(scores: dict[str, Any]) -> None:
    first = next(iter(scores["results"]))
    for subset, photos in scores["photos"].items():
        rows = []
        for name, result in scores["results"].items():
            difference = scores["differences"].get(name, {}).get(first, {}).get(subset, {})
            rows.append(
                [name]
                + [points(result[subset][metric]) for metric in _OVERLAP]
                + [
                    points(result[subset]["CIDEr"], True),
                    points(difference.get("CIDEr"), True, "+"),
                ]
            )
        header = [f"{subset}: {photos} photos", *_OVERLAP.values(), "CIDEr", f"CIDEr − {first}"]
        print_table(header, rows)
    rows = [
        [name, f"{result['all']['length']['value']:.1f}"]
        + [points(result["all"][metric]) for metric in _CONTENT]
        for name, result in scores["results"].items()
    ]
    print_table(["all photos", "Words", *_CONTENT.values()], rows)


def main() -> None:
    parser = Parser("experiments.compare", __doc__)
    parser.add_argument("--data", required=True, metavar="RECORDS")
    parser.add_argument("--out", type=Path, default=Path("runs"), help="(default: runs)")
    parser.add_argument("--split", default="test", help="(default: test)")
    parser.add_argument("--only", nargs="+", choices=RECIPES, default=list(RECIPES))
    parser.add_argument("--no-triplets", action="store_true", help="do without spaCy")
    flags = parser.parse_args()

    data = "--data", flags.data, "--split", flags.split
    files = [flags.out / flags.split / f"{name}.json" for name in flags.only]
    for name, results in zip(flags.only, files, strict=True):
        if not results.exists():
            run, triplets = flags.out / name, [] if flags.no_triplets else ["--triplets"]
            lil_tf("fit", "--data", flags.data, "--out", run, *shlex.split(RECIPES[name]))
            lil_tf("predict", "--run", run, *data, "--out", results, *triplets)
    report = flags.out / flags.split / "report"
    lil_tf("evaluate", "--results", *files, *data, "--out", report)
    _print_tables(json.loads((report / "scores.json").read_text(encoding="utf-8")))


if __name__ == "__main__":
    main()
