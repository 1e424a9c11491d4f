"""Keeps a model from telling by a photo's compression which kind of caption it is to write.

People's captions come only with coco-40k's small, compressed photos. A model that notices writes
like the teacher for every clean photo, whatever kind is asked for.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lil_tf.data.derived import write_derived
from lil_tf.data.records import MANIFEST, Record, Records
from lil_tf.features import PhotoFeatures
from lil_tf.settings import PLAIN_KIND

_CLEAN_COCO = "coco-"  # Wide's photos of COCO differ from coco-40k's in nothing but their look.


def write_blinded(records: Records, folder: Path) -> Path:
    """Like `records`, with a train split whose photos have swapped their looks."""
    if not (folder / MANIFEST).exists():
        splits = {"train": blinded(list(records.read("train"))), "val": list(records.read("val"))}
        write_derived(records, splits, str(folder), "blinded")
    return folder


def blinded(records: Sequence[Record]) -> list[Record]:
    clean = np.array([record.name.startswith(_CLEAN_COCO) for record in records])
    compressed = np.array([bool(record.of_kind(PLAIN_KIND).captions) for record in records])
    images, objects, *_ = zip(*(record.features for record in records), strict=True)
    counts = list(map(len, objects))
    of_images = _shuffled_along(np.array(images), clean, compressed)
    of_objects = _shuffled_along(
        np.concatenate(objects), clean.repeat(counts), compressed.repeat(counts)
    )
    parts = zip(records, of_images, np.split(of_objects, np.cumsum(counts)[:-1]), strict=True)
    return [
        record._replace(features=PhotoFeatures(image, own, *record.features[2:]))
        for record, image, own in parts
    ]


def _shuffled_along(vectors: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Each vector takes another's place on the line between the two groups' means."""
    line = vectors[one].mean(axis=0) - vectors[other].mean(axis=0)
    line /= np.linalg.norm(line)
    places = vectors @ line
    return vectors + (np.random.default_rng(0).permutation(places) - places)[:, None] * line
