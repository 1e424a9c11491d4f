"""What each row asks of the search: its options, and its kind's defaults for the rest."""

from typing import NamedTuple

import tensorflow as tf

from lil_tf.inference.ensemble import Ensemble
from lil_tf.inference.options import Options
from lil_tf.models.kinds import CAREFUL_COSTS, classes_of
from lil_tf.settings import DESCRIPTION_KIND, LENGTH_CLASSES, LENGTHS, PLAIN_KIND


class Request(NamedTuple):
    """Each [B]."""

    options: Options  # With the limits filled in.
    classes: tf.Tensor  # What the models are given.
    repeat_cost: tf.Tensor
    unseen_person_cost: tf.Tensor
    unseen_object_cost: tf.Tensor
    misfit_cost: tf.Tensor


class Requests:
    def __init__(self, ensemble: Ensemble) -> None:
        self._kinds, self._models = ensemble.kinds, ensemble.models
        self.kinds = [kind.name for kind in ensemble.kinds]
        self.describes = DESCRIPTION_KIND in self.kinds
        knows_lengths = all(model.architecture.length_classes for model in ensemble.models)
        knows_lengths &= self.kinds[0] == PLAIN_KIND
        self.lengths = LENGTHS if knows_lengths else ("any", "paragraph")

    def kind_of(self, options: Options) -> tf.Tensor:
        """[B]: positions in the run's kinds."""
        wanted = tf.where(tf.equal(options.length, "paragraph"), DESCRIPTION_KIND, options.kind)
        return _position(wanted, self.kinds)

    def classes(self, options: Options) -> tf.Tensor:
        of_kind = tf.gather(classes_of(self._kinds), self.kind_of(options))
        return tf.where(of_kind > 0, of_kind, _position(options.length, LENGTH_CLASSES))

    def of(self, options: Options, prefix_words: tf.Tensor) -> Request:
        """A prefix is followed by a word, unless it has all that `max_length` allows."""
        kind = self.kind_of(options)

        def default(name: str) -> tf.Tensor:
            return tf.gather([getattr(own, name) for own in self._kinds], kind)

        def cost(name: str) -> tf.Tensor:
            usual = tf.cast(default(name), tf.float32)
            asked = tf.where(usual > 0, usual, CAREFUL_COSTS[name])
            asked = tf.where(tf.equal(options.careful, "true"), asked, 0.0)
            return tf.where(tf.equal(options.careful, ""), usual, asked)

        costs = {name: cost(name) for name in CAREFUL_COSTS}
        usual = _unless_zero(default("max_length"), max(m.max_length for m in self._models))
        most = _unless_zero(
            options.max_length, tf.maximum(usual + prefix_words, options.min_length)
        )
        fewest = default("min_length")
        if "long" in self.lengths:
            # The class chooses what is said. Left alone, a search would stop at its first chance.
            # The word that is forced last is the most often wrong, so a careful search spares it.
            long = tf.cast(self._models[0].long_length, tf.int32)
            long -= tf.cast(costs["repeat_cost"] > 0, tf.int32)
            fewest = tf.where(tf.equal(options.length, "long"), long, fewest)
        fewest = _unless_zero(options.min_length, tf.clip_by_value(fewest, 1, most))
        fewest = tf.minimum(tf.maximum(fewest, prefix_words + 1), most)
        size = _unless_zero(options.no_repeat_ngram, default("no_repeat_ngram"))
        filled = options._replace(min_length=fewest, max_length=most, no_repeat_ngram=size)
        return Request(filled, self.classes(options), **costs)


def _unless_zero(given: tf.Tensor, default: tf.Tensor | int) -> tf.Tensor:
    return tf.where(given > 0, given, default)


def _position(names: tf.Tensor, known: list[str] | tuple[str, ...]) -> tf.Tensor:
    """[B]. A name that is not known gets 0."""
    return tf.argmax(tf.cast(names[:, None] == list(known), tf.int32), 1, tf.int32)
