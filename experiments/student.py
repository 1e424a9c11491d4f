"""How near does a student of `train --teacher` come, and what does sending photos back add?

Scores the held-out photos. With blind marks, it also gives the share of texts that are true.
"""

import json
from pathlib import Path
from statistics import fmean

import lil_tf
from experiments.commands import print_table
from experiments.described.overlap import References
from experiments.described.sources import read_rows
from lil_tf.command import Parser
from lil_tf.data.records import Records

_BOUNDS = (0, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 1.01)


def main() -> None:
    parser = Parser("experiments.student", __doc__)
    parser.add_argument("run", type=Path, help="the folder that `train --teacher` wrote")
    parser.add_argument("--marks", type=Path, help="such as described/marks/student-1.jsonl.xz")
    flags = parser.parse_args()
    photos = list(Records.open(str(flags.run / "records")).read("test"))
    features, names = [photo.features for photo in photos], [photo.name for photo in photos]
    student = list(lil_tf.Captioner.load(flags.run).stream(features, batch_size=64))
    texts = {
        "general": lil_tf.Captioner.load().caption(features),
        "student": [found.caption for found in student],
        "teacher": [photo.captions[0] for photo in photos],
    }
    to_judge = {who: dict(zip(names, own, strict=True)) for who, own in texts.items()}
    (flags.run / "texts.json").write_text(json.dumps(to_judge), "utf-8")
    rows = read_rows(flags.marks) if flags.marks else []
    marks = {(row["file_name"], row["text"]): row["marks"] for row in rows}
    references = References([[text] for text in texts["teacher"]])

    def scores(own: list[str]) -> list[str]:
        true = [set(marks[pair]) == {"T"} for pair in zip(names, own, strict=True) if pair in marks]
        cider, words = fmean(references.ciders(own)), fmean(len(text.split()) for text in own)
        return [f"{100 * cider:.0f}", f"{words:.1f}", f"{fmean(true):.0%}" if true else "–"]

    headings = ["CIDEr", "Words", "True"]
    print_table([f"{len(names)} photos", *headings], [[k, *scores(v)] for k, v in texts.items()])
    curve = []
    for bound in _BOUNDS:
        sent = [found.confidence < bound for found in student]
        mixed = [texts["teacher" if back else "student"][at] for at, back in enumerate(sent)]
        curve.append([f"{min(bound, 1)}", f"{fmean(sent):.0%}", *scores(mixed)])
    print_table(["--below", "Sent back", *headings], curve)


if __name__ == "__main__":
    main()
