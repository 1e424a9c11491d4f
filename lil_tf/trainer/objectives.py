"""What a step minimises: cross-entropy on the references, or another loss of the same form.

An objective draws its random numbers for the whole batch, before the batch is split among
workers, so that the split does not change the step.
"""

from typing import Any, NamedTuple, Protocol

import tensorflow as tf

from lil_tf.data.pipeline import Batch
from lil_tf.features import Features
from lil_tf.models.base import CaptionModel, Dropout
from lil_tf.models.packing import ROW_MULTIPLE, Packing
from lil_tf.settings import Training
from lil_tf.text.vocabulary import PAD, START, Vocabulary

_LOGIT_ROW_MULTIPLE = 256  # Each number of rows is compiled anew.


class LengthClasses(NamedTuple):
    """Which captions of a run's first kind also teach the kinds short and long, and their codes."""

    short: int  # At most so many words.
    long: int  # At least so many.
    short_code: int = 0  # 0 where the kind is not learnt in this way.
    long_code: int = 0


class Minibatch(NamedTuple):
    """Captions to learn from, one a row. A row of PAD teaches nothing."""

    features: Features
    targets: tf.Tensor  # [B, T]
    codes: tf.Tensor  # [B]
    weight: tf.Tensor  # [B]
    dropout: Dropout | None = None
    replayed: tf.Tensor | None = None  # [B] bool


class Objective(Protocol):
    rows_per_item: int
    target_rank: int

    def draw(self, batch: Batch, seed: tf.Tensor) -> Any:
        """Adds this step's random choices. Every tensor of the result has one row an item."""

    def minibatch(self, drawn: Any) -> tuple[Minibatch, tf.Tensor]:
        """For some of those rows: what to learn, and the total reward."""

    def loss(self, minibatch: Minibatch) -> tuple[tf.Tensor, tf.Tensor]:
        """The total loss, and the number of words."""


class CrossEntropy:
    """Of a replayed caption, the probabilities that `parent` gives are learnt, not its words."""

    rows_per_item, target_rank = 1, 2

    def __init__(
        self,
        model: CaptionModel,
        vocabulary: Vocabulary,
        settings: Training,
        lengths: LengthClasses,
        parent: CaptionModel | None = None,
    ) -> None:
        self._model, self._settings, self._lengths = model, settings, lengths
        self._is_word, self._parent = vocabulary.is_word, parent

    def draw(self, batch: Batch, seed: tf.Tensor) -> Minibatch:
        rows, seeds = tf.shape(batch.targets)[0], tf.unstack(tf.random.split(seed, 5))

        def mask(size: int, rate: float) -> tf.Tensor:
            return dropout_mask([rows, size], rate, seeds.pop())

        features, units = self._model.feature_size, self._model.units
        rate = self._settings.input_dropout
        dropout = Dropout(
            image=mask(features, rate),
            objects=mask(features, rate),
            words=mask(units, rate),
            output=mask(units, self._settings.dropout),
        )
        words = tf.math.count_nonzero(tf.gather(self._is_word, batch.targets), axis=1)
        by_length = tf.where(words >= self._lengths.long, self._lengths.long_code, 0)
        by_length = tf.where(words <= self._lengths.short, self._lengths.short_code, by_length)
        # Half of the time the class is withheld, so that the first kind learns from every caption.
        shown = (tf.random.stateless_uniform([rows], seeds.pop()) < 0.5) & (batch.kinds == 0)
        seen = with_object_dropout(batch.features, self._settings.object_dropout, seed)
        codes = tf.where(shown, by_length, batch.kinds)
        return Minibatch(seen, batch.targets, codes, tf.ones([rows]), dropout, batch.replayed)

    def minibatch(self, drawn: Minibatch) -> tuple[Minibatch, tf.Tensor]:
        return drawn, tf.constant(0.0)

    def loss(self, minibatch: Minibatch) -> tuple[tf.Tensor, tf.Tensor]:
        return total_loss(self._model, minibatch, self._settings.label_smoothing, self._parent)


def with_object_dropout(features: Features, rate: float, seed: tf.Tensor) -> Features:
    """Some photos become what `--fast` makes of them: one object, the whole photo, unlabelled."""
    if not rate:
        return features
    rows = tf.shape(features.image)[0]
    dropped = tf.random.stateless_uniform([rows], tf.random.fold_in(seed, 1)) < rate
    slots = tf.maximum(tf.shape(features.objects)[1], 1)

    def either(own: tf.Tensor, whole: Any) -> tf.Tensor:
        rank = own.shape.rank
        padding = [[0, 0], [0, slots - tf.shape(own)[1]]] + [[0, 0]] * (rank - 2)
        mixed = tf.where(dropped[(..., *[None] * (rank - 1))], whole, tf.pad(own, padding))
        return tf.ensure_shape(mixed, own.shape)

    return features._replace(
        objects=either(features.objects, features.image[:, None]),
        object_count=tf.where(dropped, 1, features.object_count),
        boxes=either(features.boxes, [0.0, 0, 1, 1]),
        scores=either(features.scores, 1.0),
        labels=either(features.labels, 0),
    )


def dropout_mask(shape: Any, rate: float, seed: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.random.stateless_uniform(shape, seed) >= rate, tf.float32) / (1 - rate)


def total_loss(
    model: CaptionModel,
    minibatch: Minibatch,
    label_smoothing: float = 0.0,
    parent: CaptionModel | None = None,
) -> tuple[tf.Tensor, tf.Tensor]:
    """The weighted negative log-likelihood summed over the minibatch's words, and their number."""
    minibatch = _with_blank_rows(minibatch)
    packing = Packing.of(count_targets(minibatch.targets))
    previous = tf.pad(minibatch.targets, [[0, 0], [1, 0]], constant_values=START)
    inputs, soft = (minibatch.features, previous, packing, minibatch.codes, minibatch.dropout), []
    if parent:  # With the same dropout, so that a model which has not changed has no gradient.
        theirs = tf.stop_gradient(parent.packed_logits(*inputs))
        soft = [theirs, tf.gather(minibatch.replayed, packing.row)]
    real = tf.cast(packing.real, tf.float32)
    weights = real * tf.gather(minibatch.weight, packing.row)
    targets = [packing.pack(minibatch.targets), weights, *soft]
    loss = _cross_entropy(model.packed_logits(*inputs), targets, label_smoothing)
    return loss, tf.reduce_sum(real)


def _with_blank_rows(minibatch: Minibatch) -> Minibatch:
    """Fills the minibatch up to a number of rows that the fused cells are compiled for."""
    rows = tf.shape(minibatch.targets)[0]
    blank = tf.where(rows == 0, ROW_MULTIPLE, -rows % ROW_MULTIPLE)

    def filled(part: tf.Tensor | None) -> tf.Tensor | None:
        if part is None:
            return None
        padded = tf.pad(part, [[0, blank]] + [[0, 0]] * (part.shape.rank - 1))
        return tf.ensure_shape(padded, [None, *part.shape[1:]])

    minibatch = tf.nest.map_structure(filled, minibatch)
    return minibatch._replace(targets=tf.pad(minibatch.targets, [[0, 0], [0, 1]]))


def count_targets(targets: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(targets != PAD, tf.int32), axis=1)


def _cross_entropy(logits: tf.Tensor, targets: list[tf.Tensor], smoothing: float) -> tf.Tensor:
    """The weighted sum, with the gradient from the same fused pass over logits [N, V]."""

    @tf.custom_gradient
    def total(logits: tf.Tensor) -> Any:
        rows = tf.shape(logits)[0]
        blank = [0, -rows % _LOGIT_ROW_MULTIPLE]
        padded = (tf.pad(x, [blank, [0, 0]][: x.shape.rank]) for x in (logits, *targets))
        loss, gradient = _loss_and_gradient(smoothing, *padded)
        return loss, lambda upstream: gradient[:rows] * tf.cast(upstream, logits.dtype)

    return total(logits)


@tf.function(jit_compile=True, autograph=False)
def _loss_and_gradient(smoothing: float, logits: Any, words: Any, weights: Any, *soft: Any) -> Any:
    log_probs = tf.nn.log_softmax(tf.cast(logits, tf.float32))
    size = logits.shape[1]
    wanted = tf.one_hot(words, size) * (1 - smoothing) + smoothing / size
    if soft:
        theirs, replayed = soft
        wanted = tf.where(replayed[:, None], tf.nn.softmax(tf.cast(theirs, tf.float32)), wanted)
    loss = -tf.reduce_sum(weights * tf.reduce_sum(wanted * log_probs, axis=1))
    return loss, tf.cast((tf.exp(log_probs) - wanted) * weights[:, None], logits.dtype)
