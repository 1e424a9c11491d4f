"""Fine-tuning settings for so many captions. docs/training.md says what they achieve."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from lil_tf.data.plan import PlannedPhoto
from lil_tf.data.records import Records
from lil_tf.data.word_counts import coverage
from lil_tf.models.runs import Run

_FAMILIAR = 0.5  # With less of their words known, captions are taken for another language.
_FEWEST_STEPS = 160  # Half as many leave a fixed frame half learnt; more learn the photos by heart.


def min_count_for(photos: Sequence[PlannedPhoto]) -> int:
    """In a small set, a word that is used once may be the very one that the user wants."""
    captions = sum(len(photo.captions) for photo in photos)
    return 1 if captions < 2000 else 2 if captions < 10_000 else 4


def settings_for(records: Records, parent: Run) -> dict[str, Any]:
    photos = [record.words for record in records.read("train")]
    words = Counter(word for photo in photos for caption in photo for word in caption)
    foreign = coverage(parent.vocabulary, words) < _FAMILIAR
    captions = sum(map(len, photos))
    batch_size = 16 if captions < 1000 else 32 if captions < 4000 else 128
    epochs = (12 if captions < 1000 else 8 if captions < 10_000 else 6) * (2 if foreign else 1)
    return {
        "batch_size": batch_size,
        "epochs": max(epochs, math.ceil(_FEWEST_STEPS / math.ceil(captions / batch_size))),
        "learning_rate": 4e-3 if foreign else 2e-3,
        "dropout": 0.3,
        "careful": False if foreign else None,
    }
