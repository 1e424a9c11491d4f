"""Is `--length long` better than a forced minimum? python -m experiments.lengths --help"""

import json
from pathlib import Path

from experiments.commands import lil_tf, points, print_table
from lil_tf.command import Parser

_METRICS = {
    "CIDEr": "CIDEr",
    "noun_precision": "Noun precision",
    "noun_recall": "Noun recall",
    "noun_repeat_rate": "Noun repeats",
}


def main() -> None:
    parser = Parser("experiments.lengths", __doc__)
    parser.add_argument("--data", required=True, metavar="RECORDS")
    parser.add_argument("--run", default="shipped", help="(default: shipped)")
    parser.add_argument("--split", default="test", help="(default: test)")
    parser.add_argument("--minimum", nargs="+", type=int, default=[13], help="(default: 13)")
    parser.add_argument("--out", type=Path, default=Path("runs/lengths"))
    flags = parser.parse_args()

    requests = {length: f"--length={length}" for length in ("long", "any", "short")}
    requests |= {f"minimum-{words}": f"--min-length={words}" for words in flags.minimum}
    data = "--data", flags.data, "--split", flags.split
    files = [flags.out / f"{name}.json" for name in requests]
    for request, results in zip(requests.values(), files, strict=True):
        lil_tf("predict", "--run", flags.run, *data, request, "--out", results)
    lil_tf("evaluate", "--results", *files, *data, "--no-meteor", "--out", flags.out / "report")

    scores = json.loads((flags.out / "report/scores.json").read_text(encoding="utf-8"))
    found = {f"`{flag}`": scores["results"][name]["all"] for name, flag in requests.items()}
    rows = [
        [name, f"{row['length']['value']:.1f}", *(points(row.get(m), True) for m in _METRICS)]
        for name, row in (found | {"References": scores["references"]["all"]}).items()
    ]
    print_table(["Request", "Words", *_METRICS.values()], rows)


if __name__ == "__main__":
    main()
