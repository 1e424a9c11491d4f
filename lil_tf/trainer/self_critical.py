"""The second stage's objective: a higher CIDEr for the run's usual kind of caption."""

from collections.abc import Iterable, Sequence

import numpy as np
import tensorflow as tf

from lil_tf.data.pipeline import Batch
from lil_tf.evaluation.cider import Cider
from lil_tf.features import Features
from lil_tf.inference.ensemble import Ensemble
from lil_tf.inference.options import Options
from lil_tf.inference.writer import Writer
from lil_tf.models.base import CaptionModel
from lil_tf.models.kinds import Kind
from lil_tf.settings import Decoding, Training
from lil_tf.text.vocabulary import END, PAD, Vocabulary
from lil_tf.trainer.objectives import (
    LengthClasses,
    Minibatch,
    count_targets,
    dropout_mask,
    total_loss,
    with_object_dropout,
)

CAPTIONS_PER_PHOTO = 5
_UNSUPPORTED_WORD_COST = 0.1
_REPLAY_WEIGHT = 0.05  # Of a reference. A beam's weight is some tenths, for a few words.


class SelfCritical:
    """Searches for captions, and makes those likelier whose CIDEr is above their photo's average.

    After Rennie et al. 2017, but on beams: random samples lowered val CIDEr, and taught long
    captions to stop at "in the". For the latter reason, too, END counts as a word in the reward.

    References of other kinds earn nothing. They are replayed, so that those kinds do not drift.
    """

    rows_per_item, target_rank = CAPTIONS_PER_PHOTO, 3

    def __init__(
        self,
        model: CaptionModel,
        vocabulary: Vocabulary,
        kinds: Sequence[Kind],
        settings: Training,
        lengths: LengthClasses,
        references: Iterable[list[list[int]]],
    ) -> None:
        self._model, self._settings, self._lengths = model, settings, lengths
        self._writer = Writer(Ensemble([model], vocabulary, kinds=kinds))
        # Punctuation and case earn nothing, as they earn nothing in the metric.
        self._counted = vocabulary.is_word | (np.arange(len(vocabulary)) == END)
        self._cider = Cider([self._words([*ids, END]) for ids in photo] for photo in references)

    def draw(self, batch: Batch, seed: tf.Tensor) -> tuple[Batch, tf.Tensor]:
        rows, seeds = tf.shape(batch.targets)[0], tf.random.split(seed, 3)
        # The model knows its training photos well. Dropout makes them more like new ones.
        features, mean = batch.features, self._model.feature_mean
        shape, rate = tf.shape(features.image), self._settings.input_dropout
        image, objects = (dropout_mask(shape, rate, seeds[index]) for index in (1, 2))
        features = features._replace(
            image=mean[0] + (features.image - mean[0]) * image,
            objects=mean[1] + (features.objects - mean[1]) * objects[:, None],
        )
        features = with_object_dropout(features, self._settings.object_dropout, seed)
        # Without their share of the practice, short and long would drift to the usual length.
        codes = [0, self._lengths.short_code, self._lengths.long_code]
        drawn = tf.random.stateless_categorical(
            tf.math.log([[0.6, 0.1, 0.3]]), rows, seeds[0], tf.int32
        )
        return batch._replace(features=features), tf.gather(codes, drawn[0])

    def minibatch(self, drawn: tuple[Batch, tf.Tensor]) -> tuple[Minibatch, tf.Tensor]:
        batch, codes = drawn
        present = batch.targets[:, :, 0] != PAD
        usual, other = present & (batch.kinds == 0), tf.where(present & (batch.kinds > 0))
        judged = tf.where(tf.reduce_any(usual, axis=1))[:, 0]
        references = tf.gather(tf.where(usual[..., None], batch.targets, PAD), judged)
        codes = tf.gather(codes, judged)
        options = Options.of(Decoding(beam_width=CAPTIONS_PER_PHOTO), tf.size(codes))
        options = options._replace(kind=tf.gather(self._writer.requests.kinds, codes))
        beams = self._writer.search(_rows(batch.features, judged), options).ids
        rewards = tf.numpy_function(self.rewards, [beams, references, codes], tf.float32)
        rewards = tf.reshape(rewards, [-1, CAPTIONS_PER_PHOTO])
        others = (tf.reduce_sum(rewards, axis=1, keepdims=True) - rewards) / (
            CAPTIONS_PER_PHOTO - 1
        )

        found = tf.reshape(beams, [tf.size(rewards), tf.shape(beams)[2]])
        replayed = tf.gather_nd(batch.targets, other)
        width = tf.maximum(tf.shape(found)[1], tf.shape(replayed)[1])
        targets = [
            tf.pad(ids, [[0, 0], [0, width - tf.shape(ids)[1]]]) for ids in (found, replayed)
        ]
        order = tf.argsort(-count_targets(tf.concat(targets, 0)), stable=True)

        def joined(*parts: tf.Tensor) -> tf.Tensor:
            return tf.gather(tf.concat(parts, 0), order)

        kinds = tf.gather_nd(batch.kinds, other)
        weights = tf.reshape(rewards - others, [-1]), tf.fill(tf.shape(kinds), _REPLAY_WEIGHT)
        photos = joined(tf.repeat(judged, CAPTIONS_PER_PHOTO), other[:, 0])
        minibatch = Minibatch(
            features=_rows(batch.features, photos),
            targets=joined(*targets),
            codes=joined(tf.repeat(codes, CAPTIONS_PER_PHOTO), kinds),
            weight=joined(*weights),
        )
        return minibatch, tf.reduce_sum(rewards)

    def loss(self, minibatch: Minibatch) -> tuple[tf.Tensor, tf.Tensor]:
        return total_loss(self._model, minibatch)

    def rewards(self, beams: np.ndarray, references: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """beams [B, W, T], references [B, R, T], codes [B] -> rewards [B, W]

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
        short, long = ((codes[:, None] == own) & (own > 0) for own in self._lengths[2:])
        excess = (words - self._lengths.short).clip(0) * short
        supported = (beams[..., None, None] == references[:, None, None]).any(axis=(3, 4))
        unsupported = (~supported & counted).sum(axis=2) * long
        rewards = np.reshape(scores, words.shape) * 0.5**excess
        return (rewards - _UNSUPPORTED_WORD_COST * unsupported).astype(np.float32)

    def _words(self, ids: Iterable[int]) -> list[int]:
        return [int(token) for token in ids if self._counted[token]]


def _rows(features: Features, rows: tf.Tensor) -> Features:
    return Features(*(tf.gather(part, rows) for part in features))
