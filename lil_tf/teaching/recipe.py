"""Fine-tuning settings for so many captions. docs/training.md says what they achieve."""

import logging
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from lil_tf.data.plan import PlannedPhoto
from lil_tf.data.records import Records
from lil_tf.data.word_counts import count_words, coverage
from lil_tf.models.runs import Run
from lil_tf.teaching.scope import Scope

_FAMILIAR = 0.5  # With less of their words known, captions are taken for another language.
_WORDS_OF_A_LANGUAGE = 30  # Fewer new ones are names, as in "Our dog Pongo".
_FEWEST_FOREIGN = 2000
_FEWEST_STEPS = 160  # Half as many leave a fixed frame half learnt; more learn the photos by heart.
_REPLAYS = 4  # Epochs, where the taught captions are few and are repeated within each.
_FEWEST_SHOWN = 1500  # Taught captions, over all epochs.
_SHOWN_IN_A_STYLE = 8  # Times, each.


class Recipe(NamedTuple):
    settings: dict[str, Any]
    repeats: int = 1  # Of each taught caption, in an epoch.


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


def recipe_for(
    records: Records, foreign: bool, scope: Scope | None, asked: dict[str, Any]
) -> Recipe:
    """`scope` is None if the parent has no memories, or the language is new."""
    captions = sum(shard.captions for shard in records.shards("train"))
    batch_size = 16 if captions < 1000 else 32 if captions < 4000 else 128
    epochs = (12 if captions < 1000 else 8 if captions < 10_000 else 6) * (2 if foreign else 1)
    settings: dict[str, Any] = {
        "batch_size": batch_size,
        "epochs": max(epochs, math.ceil(_FEWEST_STEPS / math.ceil(captions / batch_size))),
        "learning_rate": 4e-3 if foreign else 2e-3,
        "dropout": 0.3,
        "repetition_penalty": 1.0 if foreign else None,
    }
    repeats, asked = 1, {name: value for name, value in asked.items() if value is not None}
    if scope and scope.rewords:
        settings |= {"object_dropout": 0.15, "adapt": "used"}
        if captions < 1000:  # Too few to learn what photos show, and they would be learnt by heart.
            settings |= {"adapt": "wording", "learning_rate": 4e-3, "epochs": _REPLAYS}
            shown = max(_SHOWN_IN_A_STYLE, _FEWEST_SHOWN / captions)
            repeats = 1 if "epochs" in asked else math.ceil(shown / _REPLAYS)
    elif scope:
        settings |= {"object_dropout": 0.15, "adapt": "used", "epochs": epochs, "dropout": 0.1}
        settings |= {"batch_size": max(batch_size, 32), "learning_rate": 1e-3}
        # The replayed captions teach a frame too, so the taught ones need little practice.
        shown = _SHOWN_IN_A_STYLE if scope.everywhere else max(epochs, _FEWEST_SHOWN / captions)
        if captions < 1000 and "epochs" not in asked:
            settings["epochs"], repeats = _REPLAYS, math.ceil(shown / _REPLAYS)
    return Recipe(settings | asked, repeats)
