"""Chooses the vocabulary of a train split."""

from collections import Counter
from collections.abc import Iterable

from lil_tf.data.plan import PlannedPhoto
from lil_tf.errors import InputError
from lil_tf.text.vocabulary import UNKNOWN, Vocabulary

DEFAULT_MIN_COUNT = 5
GOOD_COVERAGE = 0.9


def count_words(photos: Iterable[PlannedPhoto]) -> Counter[str]:
    return Counter(word for photo in photos for words in photo.words for word in words.split(" "))


def coverage(vocabulary: Vocabulary, counts: Counter[str]) -> float:
    """The share of running words that the vocabulary knows."""
    pairs = zip(vocabulary.ids(counts), counts.values(), strict=True)
    return sum(count for word_id, count in pairs if word_id != UNKNOWN) / counts.total()


def choose_min_count(counts: Counter[str], asked: int | None) -> int:
    """What the user asked for, or else the default, lowered until coverage is good."""
    if asked is None:
        return next(
            min_count
            for min_count in range(DEFAULT_MIN_COUNT, 0, -1)
            if coverage(Vocabulary.from_counts(counts, min_count), counts) >= GOOD_COVERAGE
        )
    if asked > max(counts.values()):
        raise InputError(
            f"no word of the train captions appears {asked} times, so the vocabulary would be "
            "empty. Lower --min-count, or leave it out."
        )
    return asked
