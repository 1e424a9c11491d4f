"""Measures how often a box's phrase names what the detector saw, against the photo's caption.

Also, for caption words that name a detected object, how often they are linked to such an object.
What counts as naming is in lil_tf/text/object_words.py. Prints one JSON object.
"""

import argparse
import json
import random
import sys
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from lil_tf.command import Parser, run_command, whole_number
from lil_tf.errors import InputError
from lil_tf.settings import Decoding
from lil_tf.text.object_words import mentions
from lil_tf.vision.labels import LABELS


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("", __doc__)
    parser.prog = "python -m benchmarks.object_phrases"
    parser.add_argument("--run", help="(default: the shipped model)")
    parser.add_argument("--data", required=True, metavar="RECORDS")
    parser.add_argument(
        "--images", metavar="DIR", help="encode these photos, in place of stored features"
    )
    parser.add_argument("--split", default="test")
    parser.add_argument("--photos", type=whole_number, metavar="N", help="a seeded sample of N")
    return run_command(parser, _measure, argv)


def names(label: str, text: str) -> bool:
    return any(LABELS.index(label) in found.labels for found in mentions(text.split()))


def _measure(flags: argparse.Namespace) -> None:
    from tqdm import tqdm

    from lil_tf import storage
    from lil_tf.data.records import Records
    from lil_tf.inference.captioner import encoder_of
    from lil_tf.inference.decoder import Decoder
    from lil_tf.inference.grounding import Grounder
    from lil_tf.models.runs import load_run
    from lil_tf.vision.encoding import Encoding

    run, records = load_run(flags.run), Records.open(flags.data)
    run.check_features(records.encoder, records.feature_size, flags.data)
    photos = list(records.read(flags.split))
    photos = random.Random(0).sample(photos, len(photos))[: flags.photos]
    paths = (storage.join(flags.images, photo.name) for photo in photos)
    encoded = (
        Encoding(encoder_of(run)).each(paths)
        if flags.images
        else (photo.features for photo in photos)
    )
    grounder = Grounder(run, Decoder(run.model, run.vocabulary))
    outcomes: dict[str, list[dict[str, float]]] = defaultdict(list)
    for photo, features in zip(tqdm(photos, unit="photo", disable=None), encoded, strict=True):
        if isinstance(features, str):
            raise InputError(f"{photo.name} in {flags.images}: {features}")
        caption, words = grounder.caption(features, Decoding())
        objects = grounder.objects(features)
        for found in objects:
            named = {
                "by_phrase": names(found.label, found.phrase),
                "by_caption": names(found.label, caption.text),
            }
            for group in (
                "all_boxes",
                "person_boxes" if found.label == "person" else "other_boxes",
            ):
                outcomes[group].append(dict(named))
        for word in words:
            fitting = [names(found.label, word.text) for found in objects]
            if any(fitting):
                outcomes["naming_words"].append({"linked": word.object is not None})
            # Where every box fits the word, a link cannot be wrong.
            if word.object is not None and any(fitting) and not all(fitting):
                outcomes["links"].append({"right": fitting[word.object], "chance": fmean(fitting)})
    shares = {
        group: {
            "count": len(rows),
            **{key: round(fmean(row[key] for row in rows), 3) for key in rows[0]},
        }
        for group, rows in sorted(outcomes.items())
    }
    print(json.dumps({"split": flags.split, "photos": len(photos), **shares}, indent=1))


if __name__ == "__main__":
    sys.exit(main())
