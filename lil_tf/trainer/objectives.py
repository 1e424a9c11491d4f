"""What a step minimises: cross-entropy on the references, or the self-critical loss on beams.

An objective draws its random numbers for the whole batch, before the batch is split among
workers, so that the split does not change the step.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from lil_tf.data.pipeline import Batch
from lil_tf.evaluation.cider import Cider
from lil_tf.features import Features
from lil_tf.inference.ensemble import Ensemble
from lil_tf.inference.options import Options
from lil_tf.models.base import CaptionModel, Dropout
from lil_tf.models.packing import ROW_MULTIPLE, Packing
from lil_tf.settings import LENGTH_CLASSES, Decoding, Training
from lil_tf.text.vocabulary import END, PAD, START, Vocabulary

CAPTIONS_PER_PHOTO = 5
_UNSUPPORTED_WORD_COST = 0.1
_LOGIT_ROW_MULTIPLE = 256  # Each number of rows is compiled anew.
_ANY, _SHORT, _LONG = range(len(LENGTH_CLASSES))


class LengthBounds(NamedTuple):
    """A caption of at most `short` words is short, and one of at least `long` is long."""

    short: int
    long: int


class Lesson(NamedTuple):
    """Captions to learn from, one a row. A row of PAD teaches nothing."""

    features: Features
    targets: tf.Tensor  # [B, T]
    length: tf.Tensor  # [B]: positions in LENGTH_CLASSES
    weight: tf.Tensor  # [B]
    dropout: Dropout | None = None


class Objective(Protocol):
    rows_per_item: int
    target_rank: int

    def draw(self, batch: Batch, seed: tf.Tensor) -> Any:
        """Adds this step's random choices. Every tensor of the result has one row an item."""

    def lesson(self, drawn: Any) -> tuple[Lesson, tf.Tensor]:
        """For some of those rows: what to learn, and the total reward."""

    def loss(self, lesson: Lesson) -> tuple[tf.Tensor, tf.Tensor]:
        """The total loss, and the number of words."""


class CrossEntropy:
    rows_per_item, target_rank = 1, 2

    def __init__(
        self, model: CaptionModel, vocabulary: Vocabulary, settings: Training, bounds: LengthBounds
    ) -> None:
        self._model, self._settings, self._bounds = model, settings, bounds
        self._is_word = vocabulary.is_word

    def draw(self, batch: Batch, seed: tf.Tensor) -> Lesson:
        rows, seeds = tf.shape(batch.targets)[0], tf.unstack(tf.random.split(seed, 5))

        def mask(size: int, rate: float) -> tf.Tensor:
            return _dropout_mask([rows, size], rate, seeds.pop())

        features, units = self._model.feature_size, self._model.units
        rate = self._settings.input_dropout
        dropout = Dropout(
            image=mask(features, rate),
            objects=mask(features, rate),
            words=mask(units, rate),
            output=mask(units, self._settings.dropout),
        )
        words = tf.math.count_nonzero(tf.gather(self._is_word, batch.targets), axis=1)
        length = tf.where(words >= self._bounds.long, _LONG, _ANY)
        length = tf.where(words <= self._bounds.short, _SHORT, length)
        # Half of the time the class is withheld, so that "any" learns from every caption.
        length = tf.where(tf.random.stateless_uniform([rows], seeds.pop()) < 0.5, length, _ANY)
        return Lesson(batch.features, batch.targets, length, tf.ones([rows]), dropout)

    def lesson(self, drawn: Lesson) -> tuple[Lesson, tf.Tensor]:
        return drawn, tf.constant(0.0)

    def loss(self, lesson: Lesson) -> tuple[tf.Tensor, tf.Tensor]:
        return total_loss(self._model, lesson, self._settings.label_smoothing)


class SelfCritical:
    """Searches for captions, and makes those likelier whose CIDEr is above their photo's average.

    After Rennie et al. 2017, but on beams: random samples lowered val CIDEr, and taught long
    captions to stop at "in the". For the latter reason, too, END counts as a word in the reward.
    """

    rows_per_item, target_rank = CAPTIONS_PER_PHOTO, 3

    def __init__(
        self,
        model: CaptionModel,
        vocabulary: Vocabulary,
        settings: Training,
        bounds: LengthBounds,
        references: Iterable[list[list[int]]],
    ) -> None:
        self._model, self._settings, self._bounds = model, settings, bounds
        self._ensemble = Ensemble([model], vocabulary)
        # Punctuation and case earn nothing, as they earn nothing in the metric.
        self._counted = vocabulary.is_word | (np.arange(len(vocabulary)) == END)
        self._cider = Cider([self._words([*ids, END]) for ids in photo] for photo in references)

    def draw(self, batch: Batch, seed: tf.Tensor) -> tuple[Batch, tf.Tensor]:
        rows, seeds = tf.shape(batch.targets)[0], tf.random.split(seed, 3)
        # The model knows its training photos well. Dropout makes them more like new ones.
        features, mean = batch.features, self._model.feature_mean
        shape, rate = tf.shape(features.image), self._settings.input_dropout
        image, objects = (_dropout_mask(shape, rate, seeds[index]) for index in (1, 2))
        features = features._replace(
            image=mean[0] + (features.image - mean[0]) * image,
            objects=mean[1] + (features.objects - mean[1]) * objects[:, None],
        )
        # Without their share of the practice, short and long would drift to the usual length.
        shares = [0.6, 0.1, 0.3] if self._model.architecture.length_classes else [1.0]
        length = tf.random.stateless_categorical(tf.math.log([shares]), rows, seeds[0], tf.int32)
        return batch._replace(features=features), length[0]

    def lesson(self, drawn: tuple[Batch, tf.Tensor]) -> tuple[Lesson, tf.Tensor]:
        batch, length = drawn
        options = Options.of(Decoding(beam_width=CAPTIONS_PER_PHOTO), tf.size(length))
        options = options._replace(length=tf.gather(LENGTH_CLASSES, length))
        beams = self._ensemble.search(batch.features, options).ids
        rewards = tf.numpy_function(self.rewards, [beams, batch.targets, length], tf.float32)
        rewards = tf.reshape(rewards, [-1, CAPTIONS_PER_PHOTO])
        others = (tf.reduce_sum(rewards, axis=1, keepdims=True) - rewards) / (
            CAPTIONS_PER_PHOTO - 1
        )

        targets = tf.reshape(beams, [tf.size(rewards), tf.shape(beams)[2]])
        order = tf.argsort(-_count_targets(targets), stable=True)
        photo = order // CAPTIONS_PER_PHOTO
        lesson = Lesson(
            features=Features(*(tf.gather(part, photo) for part in batch.features)),
            targets=tf.gather(targets, order),
            length=tf.gather(length, photo),
            weight=tf.gather(tf.reshape(rewards - others, [-1]), order),
        )
        return lesson, tf.reduce_sum(rewards)

    def loss(self, lesson: Lesson) -> tuple[tf.Tensor, tf.Tensor]:
        return total_loss(self._model, lesson)

    def rewards(self, beams: np.ndarray, references: np.ndarray, length: np.ndarray) -> np.ndarray:
        """beams [B, W, T], references [B, R, T], length classes [B] -> rewards [B, W]

        CIDEr, halved for each word by which a short caption is too long. A long caption is held
        to its length by the search, and pays for each word that no reference has.
        """

        def unpadded(rows: np.ndarray) -> list[list[int]]:
            return [self._words(row) for row in rows]

        scores = [
            self._cider.score(unpadded(own), unpadded(truth[truth[:, 0] != PAD]))
            for own, truth in zip(beams, references, strict=True)
        ]
        counted = self._counted[beams]
        words = counted.sum(axis=2) - 1
        excess = (words - self._bounds.short).clip(0) * (length[:, None] == _SHORT)
        supported = (beams[..., None, None] == references[:, None, None]).any(axis=(3, 4))
        unsupported = (~supported & counted).sum(axis=2) * (length[:, None] == _LONG)
        rewards = np.reshape(scores, words.shape) * 0.5**excess
        return (rewards - _UNSUPPORTED_WORD_COST * unsupported).astype(np.float32)

    def _words(self, ids: Iterable[int]) -> list[int]:
        return [int(token) for token in ids if self._counted[token]]


def _dropout_mask(shape: Any, rate: float, seed: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.random.stateless_uniform(shape, seed) >= rate, tf.float32) / (1 - rate)


def total_loss(
    model: CaptionModel, lesson: Lesson, label_smoothing: float = 0.0
) -> tuple[tf.Tensor, tf.Tensor]:
    """The weighted negative log-likelihood summed over the lesson's words, and their number."""
    lesson = _with_blank_rows(lesson)
    packing = Packing.of(_count_targets(lesson.targets))
    previous = tf.pad(lesson.targets, [[0, 0], [1, 0]], constant_values=START)
    logits = model.packed_logits(lesson.features, previous, packing, lesson.length, lesson.dropout)
    real = tf.cast(packing.real, tf.float32)
    weights = real * tf.gather(lesson.weight, packing.row)
    loss = _cross_entropy(logits, packing.pack(lesson.targets), weights, label_smoothing)
    return loss, tf.reduce_sum(real)


def _with_blank_rows(lesson: Lesson) -> Lesson:
    """Fills the lesson up to a number of rows that the fused cells are compiled for."""
    rows = tf.shape(lesson.targets)[0]
    blank = tf.where(rows == 0, ROW_MULTIPLE, -rows % ROW_MULTIPLE)

    def filled(part: tf.Tensor | None) -> tf.Tensor | None:
        if part is None:
            return None
        padded = tf.pad(part, [[0, blank]] + [[0, 0]] * (part.shape.rank - 1))
        return tf.ensure_shape(padded, [None, *part.shape[1:]])

    lesson = tf.nest.map_structure(filled, lesson)
    return lesson._replace(targets=tf.pad(lesson.targets, [[0, 0], [0, 1]]))


def _count_targets(targets: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(targets != PAD, tf.int32), axis=1)


def _cross_entropy(
    logits: tf.Tensor, targets: tf.Tensor, weights: tf.Tensor, smoothing: float
) -> tf.Tensor:
    """The weighted sum, with the gradient from the same fused pass over logits [N, V]."""

    @tf.custom_gradient
    def total(logits: tf.Tensor) -> Any:
        rows = tf.shape(logits)[0]
        blank = [0, -rows % _LOGIT_ROW_MULTIPLE]
        padded = tf.pad(logits, [blank, [0, 0]]), tf.pad(targets, [blank]), tf.pad(weights, [blank])
        loss, gradient = _loss_and_gradient(*padded, smoothing)
        return loss, lambda upstream: gradient[:rows] * tf.cast(upstream, logits.dtype)

    return total(logits)


@tf.function(jit_compile=True, autograph=False)
def _loss_and_gradient(logits: Any, targets: Any, weights: Any, smoothing: float) -> Any:
    log_probs = tf.nn.log_softmax(tf.cast(logits, tf.float32))
    size = logits.shape[1]
    wanted = tf.one_hot(targets, size) * (1 - smoothing) + smoothing / size
    loss = -tf.reduce_sum(weights * tf.reduce_sum(wanted * log_probs, axis=1))
    return loss, tf.cast((tf.exp(log_probs) - wanted) * weights[:, None], logits.dtype)
