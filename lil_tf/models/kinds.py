"""The kinds of caption that a run has learnt, and how it searches for each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from lil_tf.settings import LENGTH_CLASSES, PLAIN_KIND

# In log probability. On coco-40k val these beat no costs, and higher ones.
CAREFUL_COSTS = {
    "repeat_cost": 2.0,
    "unseen_person_cost": 6.0,
    "unseen_object_cost": 1.0,
    "misfit_cost": 0.0,
}


@dataclass(frozen=True)
class Kind:
    """A run's first kind is the one that it writes unless it is asked for another.

    The numbers are the defaults of a search for this kind, which a request may override.
    """

    name: str = PLAIN_KIND
    max_length: int = 0  # 0 is the run's longest caption.
    min_length: int = 0
    no_repeat_ngram: int = 0
    repeat_cost: float = 0.0  # Of a content word that has been said.
    unseen_person_cost: float = 0.0  # The detector seldom misses a person, but often a small thing.
    unseen_object_cost: float = 0.0
    misfit_cost: float = 0.0  # For each deviation by which a word fits the photo poorly.
    articles_agree: bool = False  # In English: "a" or "an" is made to suit the next word.

    @property
    def is_careful(self) -> bool:
        return any(getattr(self, name) for name in CAREFUL_COSTS)

    def with_care(self, careful: bool) -> "Kind":
        costs = {name: cost * careful for name, cost in CAREFUL_COSTS.items()}
        return replace(self, **costs)  # type: ignore[arg-type]


def classes_of(kinds: Sequence[Kind]) -> list[int]:
    """The class that a model is given for each kind. The first shares the length classes."""
    return [0, *range(len(LENGTH_CLASSES), len(LENGTH_CLASSES) + len(kinds) - 1)]
