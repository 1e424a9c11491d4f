"""What training must know of its records before the first step."""

from collections import Counter, defaultdict
from itertools import islice
from typing import NamedTuple

import numpy as np

from lil_tf.data.records import REPLAYED, Records
from lil_tf.text.words import STOPS

_SURVEYED_PHOTOS = 8192


class CaptionSurvey(NamedTuple):
    lengths: dict[str, list[int]]  # By kind, in words as a search counts them.
    words: Counter[str]


class FeatureSurvey(NamedTuple):
    """Each [2, D]: of photos, and of objects."""

    mean: np.ndarray
    deviation: np.ndarray
    mean_direction: np.ndarray


def survey_captions(records: Records) -> CaptionSurvey:
    """Of every training caption."""
    lengths, counts = defaultdict(list), Counter[str]()
    uncounted = set(STOPS) if records.vocabulary.style else set()
    for photo in records.read_words("train"):
        for kind, words in photo:
            lengths[kind].append(sum(word not in uncounted for word in words))
            counts.update(words)
    return CaptionSurvey(dict(lengths), counts)


def has_replay(records: Records) -> bool:
    """If any records are replayed, a quarter or more are, in no order."""
    return any(record.name == REPLAYED for record in islice(records.read("train"), 128))


def survey_features(records: Records) -> FeatureSurvey:
    """Of the first photos, which are in a seeded order."""
    counts, sums = np.zeros((2, 1)), np.zeros((3, 2, records.feature_size))
    for record in islice(records.read("train"), _SURVEYED_PHOTOS):
        for row, vectors in enumerate([record.features.image[None], record.features.objects]):
            vectors = vectors.astype(np.float64)
            directions = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
            counts[row] += len(vectors)
            sums[:, row] += vectors.sum(0), np.square(vectors).sum(0), directions.sum(0)
    mean, mean_square, direction = sums / counts.clip(1)
    variance = (mean_square - mean**2).clip(0)
    # A dimension that hardly varies here must not become huge on a photo where it does.
    floor = 0.01 * variance.mean(axis=1, keepdims=True)
    deviation = np.where(floor > 1e-12, np.sqrt(np.maximum(variance, floor)), 1)
    return FeatureSurvey(*(part.astype(np.float32) for part in (mean, deviation, direction)))
