"""What each row asks of the search: its options, and its kind's generation config for the rest."""

from typing import NamedTuple

import tensorflow as tf

from lil_tf.inference.ensemble import Ensemble
from lil_tf.inference.options import Options
from lil_tf.settings import KIND_OF_LENGTH


class Request(NamedTuple):
    """Each [B]."""

    options: Options  # With the kind's defaults filled in.
    codes: tf.Tensor
    risk_weight: tf.Tensor
    min_confidence: tf.Tensor
    sure_end: tf.Tensor


class Requests:
    def __init__(self, ensemble: Ensemble) -> None:
        self._kinds, self._models = ensemble.kinds, ensemble.models
        self.kinds = [kind.name for kind in ensemble.kinds]
        learnt = (length for length, kind in KIND_OF_LENGTH.items() if kind in self.kinds)
        self.lengths = ("any", *learnt)

    def codes(self, options: Options) -> tf.Tensor:
        """[B]: positions in the run's kinds. A name that is not known gets 0."""
        wanted = options.kind
        for length, kind in KIND_OF_LENGTH.items():
            wanted = tf.where(tf.equal(options.length, length), kind, wanted)
        return tf.argmax(tf.cast(wanted[:, None] == self.kinds, tf.int32), 1, tf.int32)

    def of(self, options: Options, prefix_words: tf.Tensor) -> Request:
        """A prefix is followed by a word, unless it has all that `max_length` allows."""
        codes = self.codes(options)

        def default(name: str, dtype: tf.DType = tf.int32) -> tf.Tensor:
            return tf.gather(tf.constant([getattr(own, name) for own in self._kinds], dtype), codes)

        usual = _unless_zero(default("max_length"), max(m.max_length for m in self._models))
        most = _unless_zero(
            options.max_length, tf.maximum(usual + prefix_words, options.min_length)
        )
        fewest = _unless_zero(options.min_length, tf.clip_by_value(default("min_length"), 1, most))
        filled = options._replace(
            min_length=tf.minimum(tf.maximum(fewest, prefix_words + 1), most),
            max_length=most,
            no_repeat_ngram=_unless_zero(options.no_repeat_ngram, default("no_repeat_ngram")),
            repetition_penalty=_unless_zero(
                options.repetition_penalty, default("repetition_penalty", tf.float32)
            ),
        )
        risk, least = (default(name, tf.float32) for name in ("risk_weight", "min_confidence"))
        sure_end = tf.where(options.min_length > 0, 1.0, default("sure_end", tf.float32))
        sure_end = tf.where(prefix_words > 0, 1.0, sure_end)
        return Request(filled, codes, risk, least, sure_end)


def _unless_zero(given: tf.Tensor, default: tf.Tensor | int) -> tf.Tensor:
    return tf.where(given > 0, given, default)
