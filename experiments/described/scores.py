"""The model card's figures: the blind readings, COCO's scores, and naming."""

import argparse
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from experiments.commands import print_table, shown
from experiments.described.finishing import encoded, marked_rows
from experiments.described.overlap import References, names
from experiments.described.sources import COCO_KIND, Sources, add_source_flags
from lil_tf import Captioner
from lil_tf.command import Parser
from lil_tf.evaluation.tally import Tally, ratio, resample
from lil_tf.settings import DESCRIPTION_KIND, PLAIN_KIND

_BATCH = 64
_SHARES = "Mean confidence, %", "True, %"
_BOUNDS = 0, 0.5, 0.6, 0.7, 0.8  # 0 leaves them as they were written.


def print_readings(split: str) -> None:
    """Of the marks in the repository. Each row there says which model wrote its text."""
    texts: dict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
    for row in marked_rows(split):
        texts[row["writer"], row["kind"]].append(row)
    table = []
    for key, rows in sorted(texts.items()):
        sentences = [len(row["marks"]) for row in rows]
        true, idle = ([sum(map(row["marks"].count, own)) for row in rows] for own in ("T", "SR"))
        words = np.mean([len(row["text"].split()) for row in rows])
        shares = (_shown(ratio(own, sentences)) for own in (true, idle))
        table.append([*key, str(len(rows)), f"{words:.1f}", *shares, f"{np.mean(true):.2f}"])
    header = "Writer", "Kind", "Photos", "Words", "True", "Senseless or repeats", "True a photo"
    print_table(list(header), table)


def print_confidence() -> None:
    """Of `general`'s test texts, whose rows have each sentence's confidence."""
    rows = [row for row in marked_rows("test") if "confidences" in row]
    captions = [row for row in rows if row["kind"] == PLAIN_KIND]
    pairs = sorted(((row["confidences"][0], row["marks"] == "T") for row in captions), reverse=True)
    quarters = np.array([100 * own.mean(axis=0) for own in np.array_split(pairs, 4)]).T
    lines = [
        [name, *map("{:.0f}".format, own)] for name, own in zip(_SHARES, quarters, strict=True)
    ]
    print_table(["Captions", "Surest", "", "", "Least sure"], lines)

    descriptions, table = [row for row in rows if row["kind"] == DESCRIPTION_KIND], []
    for least in _BOUNDS:
        kept = [
            (len(sentence.split()), mark == "T")
            for row in descriptions
            for at, (sentence, mark, chance) in enumerate(
                zip(row["text"].split(". "), row["marks"], row["confidences"], strict=True)
            )
            if not at or chance >= least
        ]
        words, true = np.sum(kept, axis=0)
        table.append([str(least), f"{words / len(descriptions):.1f}", f"{true / len(kept):.0%}"])
    print_table(["min_confidence", "Words", "True"], table)


def print_scores(flags: argparse.Namespace) -> None:
    sources, captioner = (
        Sources(flags.captions),
        Captioner.load(flags.run, precision=flags.precision),
    )

    def captions(photos: Sequence[str], kind: str) -> list[str]:
        features = encoded(captioner, flags.images, photos).values()
        return captioner.caption(features, kind=kind, batch_size=_BATCH)

    def naming(photos: Sequence[str], kind: str) -> Tally:
        return ratio(
            list(map(names, captions(photos, kind), [sources.classes[name] for name in photos]))
        )

    coco = [name for name in sources.people if sources.splits[name] == flags.split]
    references, rows = References([sources.people[name] for name in coco]), []
    for kind in PLAIN_KIND, COCO_KIND:
        tallies = references.of_captions(captions(coco, kind))
        tallies["Names a class of train"] = naming(sources.labelled("val"), kind)
        tallies["Names a held-out class"] = naming(sources.labelled("held out"), kind)
        rows.append([kind, *map(_shown, tallies.values())])
    print_table(["Kind", *tallies], rows)


def _shown(tally: Tally) -> str:
    return shown(tally.scores(resample(np.ones(len(tally.counts), bool))), interval=True)


def main() -> None:
    parser = Parser("experiments.described.scores", __doc__)
    add_source_flags(parser)
    parser.add_argument("--run", default="general", help="(default: general)")
    parser.add_argument("--split", default="test", help="of coco-40k (default: test)")
    flags = parser.parse_args()
    print_readings("test")
    print_readings("curve")
    print_confidence()
    print_scores(flags)


if __name__ == "__main__":
    main()
