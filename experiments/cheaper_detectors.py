"""What do a smaller detector, none at all, and int8 cost in CIDEr? What do the first two save?"""

import time
from itertools import islice
from pathlib import Path
from typing import cast
from unittest.mock import patch

import numpy as np
import tensorflow as tf

from experiments.commands import points, print_table, scores_of
from lil_tf import Captioner, PhotoFeatures
from lil_tf.captions.results import write_results
from lil_tf.command import Parser, whole_number
from lil_tf.data.records import Records
from lil_tf.graphs import traced
from lil_tf.hardware import has_int8
from lil_tf.vision import detr
from lil_tf.vision.encoder import DETECTOR

# Side and layers of the decoder.
_VARIANTS = {"as it is": (384, 6), "256 pixels": (256, 6), "two decoder layers": (384, 2)}


def _detections(photos: list[tf.Tensor], side: int, layers: int) -> tuple[list, float]:
    with patch.multiple(detr, SIDE=side, _GRID=side // 32):
        detector = detr.Detector(DETECTOR.path(), tf.float32)
        kept = tf.nest.map_structure(lambda weight: weight[:layers], detector._decoder)
        detector._decoder = tf.nest.map_structure(tf.Variable, kept)
        detect = traced(detector.__call__, [tf.TensorSpec([None, None, 3], tf.uint8)])
        detect(photos[0])
    start = time.perf_counter()
    return list(map(detect, photos)), (time.perf_counter() - start) / len(photos)


def main() -> None:
    parser = Parser("experiments.cheaper_detectors", __doc__)
    parser.add_argument("--data", required=True, metavar="RECORDS")
    parser.add_argument("--images", type=Path, required=True)
    parser.add_argument("--photos", type=whole_number, default=200, help="of val (200)")
    parser.add_argument("--out", type=Path, default=Path("runs/cheaper-detectors"))
    flags = parser.parse_args()

    captioner = Captioner.load()
    networks = captioner.runs[0].make_encoder(fast=True).networks
    records = list(islice(Records.open(flags.data).read("val"), flags.photos))
    photos = [networks.pixels((flags.images / r.name).read_bytes())[0] for r in records]
    found = {name: _detections(photos, *variant) for name, variant in _VARIANTS.items()}
    found["none"] = list(map(detr.WholePhoto(), photos)), 0.0

    features: dict[str, list[PhotoFeatures]] = {name: [] for name in found}
    for index, photo in enumerate(photos):  # One pass of the backbone serves every variant.
        own = [detections[index] for detections, _ in found.values()]
        image, objects = networks.describe(photo, tf.concat([each.boxes for each in own], 0))
        parts = tf.split(objects, [len(each.boxes) for each in own])
        for name, part, detections in zip(found, parts, own, strict=True):
            features[name].append(PhotoFeatures(*map(np.asarray, (image, part, *detections))))
    if has_int8():
        contents = [(flags.images / r.name).read_bytes() for r in records]
        encoded = Captioner.load(precision="int8").encode(contents)
        # Every photo was decoded above, so none comes back as a reason.
        features["both networks in int8"] = cast(list[PhotoFeatures], list(encoded))
    files = [flags.out / f"{name}.json" for name in features]
    for file, variant in zip(files, features.values(), strict=True):
        pairs = zip(records, captioner.caption(variant, batch_size=64), strict=True)
        write_results(str(file), ({"image_id": r.image_id, "caption": text} for r, text in pairs))

    scores, rows = scores_of(files, flags.data, "val", flags.out / "report"), []
    for name in features:
        gap = scores["differences"].get(name, {}).get("as it is", {}).get("all", {}).get("CIDEr")
        cider = points(scores["results"][name]["all"]["CIDEr"]), points(gap, True, "+")
        rows.append([name, f"{1000 * found[name][1]:.0f}" if name in found else "", *cider])
    print_table(["Detector", "ms a photo", "CIDEr", "Difference"], rows)


if __name__ == "__main__":
    main()
