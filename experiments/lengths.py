"""How true are short, long and paragraph descriptions, beside a forced minimum?"""

from pathlib import Path
from statistics import fmean
from typing import Any

import lil_tf
from experiments.commands import points, print_table, scores_of
from lil_tf.captions.results import Result, write_results
from lil_tf.command import Parser
from lil_tf.settings import LENGTHS

_METRICS = {
    "CIDEr": "CIDEr",
    "content_precision": "Word precision",
    "content_recall": "Word recall",
    "noun_precision": "Noun precision",
    "noun_recall": "Noun recall",
    "invented_people": "Invented people",
}


def _words(result: Result) -> int:
    return len(result["caption"].split())


def main() -> None:
    parser = Parser("experiments.lengths", __doc__)
    parser.add_argument("--data", required=True, metavar="RECORDS")
    parser.add_argument("--run", default="general", help="(default: general)")
    parser.add_argument("--split", default="test", help="(default: test)")
    parser.add_argument("--out", type=Path, default=Path("runs/lengths"))
    flags = parser.parse_args()

    def predict(**options: Any) -> list[Result]:
        return lil_tf.predict(run=flags.run, data=flags.data, split=flags.split, **options)

    results = {length: predict(length=length) for length in LENGTHS}
    results["forced minimum"] = predict(min_length=round(fmean(map(_words, results["long"]))))
    files = [flags.out / f"{name}.json" for name in results]
    for file, own in zip(files, results.values(), strict=True):
        write_results(str(file), own)

    scores = scores_of(files, flags.data, flags.split, flags.out / "report")["results"]
    rows = [
        [name, f"{own['all']['length']['value']:.1f}", *(points(own["all"][m]) for m in _METRICS)]
        for name, own in scores.items()
    ]
    print_table(["Request", "Words", *_METRICS.values()], rows)


if __name__ == "__main__":
    main()
