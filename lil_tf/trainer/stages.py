"""A run's stages: cross-entropy, then perhaps self-critical training."""

import math
from collections.abc import Callable
from typing import NamedTuple

from lil_tf.data.pipeline import Batches
from lil_tf.data.records import Records
from lil_tf.errors import InputError
from lil_tf.models.base import CaptionModel
from lil_tf.settings import DEFAULT_EPOCHS, FEWEST_DEFAULT_STEPS, Training
from lil_tf.trainer.beginning import Beginning
from lil_tf.trainer.objectives import CrossEntropy, Objective
from lil_tf.trainer.self_critical import CAPTIONS_PER_PHOTO, SelfCritical


class Stage(NamedTuple):
    name: str
    first_step: int
    steps: int
    peak_rate: float
    batches: Batches
    make_objective: Callable[[], Objective]  # Put off, as the reward reads every caption first.

    @property
    def end(self) -> int:
        return self.first_step + self.steps


def plan_stages(
    model: CaptionModel,
    records: Records,
    beginning: Beginning,
    settings: Training,
    parent: CaptionModel | None,
) -> list[Stage]:
    vocabulary, kinds = beginning.description.vocabulary, beginning.description.kinds
    names, lengths = [kind.name for kind in kinds], beginning.lengths
    batches = Batches(records, vocabulary, settings.batch_size, settings.seed, kinds=names)
    first = Stage(
        name="cross-entropy",
        first_step=0,
        steps=_cross_entropy_steps(settings, batches.steps_per_epoch),
        peak_rate=settings.learning_rate,
        batches=batches,
        make_objective=lambda: CrossEntropy(model, vocabulary, settings, lengths, parent),
    )
    photos = math.ceil(settings.batch_size / CAPTIONS_PER_PHOTO)
    batches = Batches(records, vocabulary, photos, settings.seed, by_photo=True, kinds=names)
    references = (
        [vocabulary.ids(words) for kind, words in photo if kind == names[0]]
        for photo in records.read_words("train")
    )
    second = Stage(
        name="self-critical",
        first_step=first.end,
        steps=settings.self_critical_epochs * batches.steps_per_epoch,
        peak_rate=settings.self_critical_rate,
        batches=batches,
        make_objective=lambda: SelfCritical(
            model, vocabulary, kinds, settings, lengths, filter(None, references)
        ),
    )
    if not second.end:
        raise InputError("--epochs 0 trains nothing, unless --self-critical-epochs is given")
    return [stage for stage in (first, second) if stage.steps]


def _cross_entropy_steps(settings: Training, steps_per_epoch: int) -> int:
    if settings.epochs is not None:
        steps = settings.epochs * steps_per_epoch
        return min(steps, settings.max_steps or steps)
    epochs = max(DEFAULT_EPOCHS, math.ceil(FEWEST_DEFAULT_STEPS / steps_per_epoch))
    return settings.max_steps or epochs * steps_per_epoch
