"""Feature vectors of all kinds of photo, on which a model replays what it knew."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lil_tf import storage
from lil_tf.features import PhotoFeatures, without_regions
from lil_tf.models.runs import Description
from lil_tf.settings import OWN_DETECTOR

PATH = str(Path(__file__).with_name("replay_buffer.npz"))


class Buffer(NamedTuple):
    train: list[PhotoFeatures]
    val: list[PhotoFeatures]
    test: list[PhotoFeatures]  # Never replayed, so that they can show what was forgotten.


def buffer_for(run: Description) -> Buffer | None:
    """None, if they come from another encoder than the run's."""
    arrays = storage.read_arrays(PATH)
    if run.encoder_digest != arrays["encoder_digest"].item():
        return None
    vectors = arrays["levels"] * arrays["steps"] + arrays["mean"]
    counts = arrays["object_count"]
    of_objects = vectors[len(counts) :], arrays["boxes"], arrays["scores"], arrays["labels"]
    parts = (np.split(part, np.cumsum(counts)[:-1]) for part in of_objects)
    photos = list(map(PhotoFeatures, vectors[: len(counts)], *parts))
    if run.detector_size != OWN_DETECTOR:
        photos = list(map(without_regions, photos))
    train = [photo for number, photo in enumerate(photos) if number % 12 not in (0, 1, 6)]
    return Buffer(train, photos[1::12], photos[::6])


def save_buffer(photos: Sequence[PhotoFeatures], encoder_digest: str, path: str = PATH) -> None:
    """In a byte a number."""
    images, *of_objects = zip(*photos, strict=True)
    objects, boxes, scores, labels = map(np.concatenate, of_objects)
    vectors = np.concatenate([images, objects])
    mean = vectors.mean(axis=0)
    steps = np.abs(vectors - mean).max(axis=0).clip(1e-9) / 127
    np.savez_compressed(
        path,
        encoder_digest=encoder_digest,
        levels=np.rint((vectors - mean) / steps).astype(np.int8),
        steps=steps,
        mean=mean,
        object_count=[len(photo.objects) for photo in photos],
        boxes=boxes,
        scores=scores,
        labels=labels,
    )
