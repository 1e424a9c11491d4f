"""The one way in which `train` fine-tunes. docs/training.md says what it achieves."""

import logging
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from lil_tf.data.plan import PlannedPhoto
from lil_tf.data.records import Record
from lil_tf.data.word_counts import count_words, coverage
from lil_tf.models.runs import Run

SETTINGS: dict[str, Any] = {
    "epochs": 4,
    "batch_size": 32,
    "learning_rate": 1e-3,
    "label_smoothing": 0.0,  # With any, a search would rather leave out a long frame.
    "dropout": 0.3,
    "input_dropout": 0.2,
    "object_dropout": 0.1,
}
_LEAST_SHARE = 0.25  # Of an epoch, for the taught captions and for the replayed ones.
_FEWEST_IN_AN_EPOCH = 400
_FAMILIAR = 0.5  # With less of their words known, captions are taken for another language.
_WORDS_OF_A_LANGUAGE = 30  # Fewer new ones are names, as in "Our dog Pongo".
_FEWEST_FOREIGN = 2000


def epoch_of(taught: Sequence[Record], replayed: Sequence[Record]) -> list[Record]:
    """Both, shuffled. Whichever has few captions is repeated."""
    counts = [sum(len(record.captions) for record in own) for own in (taught, replayed)]
    least = max(max(counts) * _LEAST_SHARE / (1 - _LEAST_SHARE), _FEWEST_IN_AN_EPOCH)
    records = [
        record
        for own, count in zip((taught, replayed), counts, strict=True)
        for record in own
        for _ in range(math.ceil(least / count))
    ]
    return [records[index] for index in np.random.default_rng(0).permutation(len(records))]


def min_count_for(photos: Sequence[PlannedPhoto]) -> int:
    """In a small set, a word that is used once may be the very one that the user wants."""
    captions = sum(len(photo.captions) for photo in photos)
    return 1 if captions < 2000 else 2 if captions < 10_000 else 4


def is_foreign(photos: Sequence[PlannedPhoto], parent: Run) -> bool:
    """Warns, if so few captions in another language cannot teach its grammar."""
    captions = sum(len(photo.captions) for photo in photos)
    counts = count_words(photos)
    known, new = coverage(parent.vocabulary, counts), counts.keys() - set(parent.vocabulary.words)
    foreign = known < _FAMILIAR and len(new) >= _WORDS_OF_A_LANGUAGE
    if foreign and captions < _FEWEST_FOREIGN:
        logging.getLogger("lil_tf").warning(
            f"Warning: the model knows {known:.0%} of these captions' words, so they seem to be in "
            f"another language. That takes thousands of captions, and here are {captions:,}."
        )
    return foreign
