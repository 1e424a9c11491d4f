"""How often does a box's phrase name what the detector saw? How many photos have a word linked?

What counts as naming is in lil_tf/text/object_words.py.
"""

from collections import defaultdict
from statistics import fmean

from experiments.commands import print_table
from lil_tf import Captioner
from lil_tf.command import Parser
from lil_tf.data.records import Records
from lil_tf.inference.grounding import Grounder
from lil_tf.inference.phrases import phrase_for
from lil_tf.text.object_words import mentions
from lil_tf.vision.labels import LABELS


def _names(label: str, text: str) -> bool:
    words = text.removesuffix(".").replace(",", "").split()
    return any(LABELS.index(label) in found.labels for found in mentions(words))


def main() -> None:
    parser = Parser("experiments.object_phrases", __doc__)
    parser.add_argument("--run", default="general", help="(default: general)")
    parser.add_argument("--data", required=True, metavar="RECORDS")
    parser.add_argument("--split", default="test", help="(default: test)")
    flags = parser.parse_args()

    captioner, records = Captioner.load(flags.run), Records.open(flags.data)
    captioner.runs[0].check_features(records, flags.data)
    boxes, links = defaultdict(list), []
    for record in records.read(flags.split):
        (photo,) = captioner.describe(record.features)
        links.append([any(word.object is not None for word in photo.words)])
        if not photo.objects:
            continue
        close_ups = Grounder(captioner.decoder).close_ups(record.features)
        for found, free in zip(photo.objects, captioner.decoder.decode(*close_ups), strict=True):
            texts = found.phrase, phrase_for(0, [free.best.text]), photo.caption
            group = "People" if found.label == "person" else "Other things"
            boxes[group].append([_names(found.label, text) for text in texts])

    def row(name: str, cases: list) -> list[str]:
        return [name, f"{len(cases):,}", *(f"{fmean(own):.1%}" for own in zip(*cases, strict=True))]

    header = ["Boxes", "Count", "Its phrase", "Not led by the label", "The photo's caption"]
    print_table(header, [row(name, cases) for name, cases in sorted(boxes.items())])
    print_table(["", "Count", "With a link"], [row("Photos", links)])


if __name__ == "__main__":
    main()
