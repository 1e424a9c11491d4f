"""The one graph from features to captions, for one model or several. Every route runs it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from lil_tf.errors import InputError
from lil_tf.features import Features
from lil_tf.inference.confidence import confidence
from lil_tf.inference.options import Options, length_class
from lil_tf.inference.rules import RULES, Drafts
from lil_tf.inference.search import Hypotheses, Step, search
from lil_tf.models.base import CaptionModel
from lil_tf.models.calibration import Calibration
from lil_tf.models.runs import Run
from lil_tf.settings import LENGTHS
from lil_tf.text.spelling import Speller
from lil_tf.text.vocabulary import PAD, Vocabulary
from lil_tf.text.words import plain_words

NO_CAPTION = "no caption could be found: the features are too large, or the options too strict"


class Written(NamedTuple):
    texts: tf.Tensor  # [B, W]
    confidence: tf.Tensor  # [B]: in each photo's best caption
    found: Hypotheses


class Ensemble:
    """Averages its models' probabilities of each token."""

    def __init__(
        self,
        models: Sequence[CaptionModel],
        vocabulary: Vocabulary,
        calibrations: Sequence[Calibration | None] = (None,),
    ) -> None:
        self.models, self.vocabulary, self.calibrations = models, vocabulary, calibrations
        self.speller = Speller(vocabulary)
        self.feature_size = models[0].feature_size
        knows_lengths = all(model.architecture.length_classes for model in models)
        self.lengths = LENGTHS if knows_lengths else LENGTHS[:1]

    @classmethod
    def of(cls, runs: Sequence[Run]) -> "Ensemble":
        first, *others = runs
        for run in others:
            first.check_features(run, run.folder)
            if run.vocabulary != first.vocabulary:
                raise InputError(
                    f"{first.folder} and {run.folder} differ in their words or style. The runs of "
                    "an ensemble must be trained on the same records."
                )
        models, calibrations = zip(*((run.model, run.calibration) for run in runs), strict=True)
        return cls(models, first.vocabulary, calibrations)

    def write(self, features: Features, options: Options) -> Written:
        found = self.search(features, options)
        texts = self.speller.write(found.ids, options.prefix, found.given)
        return Written(
            texts, confidence(self.calibrations, features, found, self.vocabulary), found
        )

    def search(self, features: Features, options: Options) -> Hypotheses:
        """Every caption has a word, and one that reaches the maximum length ends there."""
        step, state = self._start(features, options.length)
        prefix = _padded(self.speller.read(options.prefix, whole=False))
        banned = plain_words(options.ban)
        banned = _padded(banned.with_values(self.speller.look_up(banned.values)))
        options = self._with_length_limits(options, self._count_words(prefix))

        def apply_rules(log_probs: tf.Tensor, tokens: tf.Tensor, photo: tf.Tensor) -> tf.Tensor:
            asked = tf.nest.map_structure(lambda x: tf.gather(x, photo), (options, prefix, banned))
            drafts = Drafts(tokens, self._count_words(tokens), *asked, self.vocabulary)
            for rule in RULES:
                log_probs = rule(log_probs, drafts)
            return log_probs

        given = tf.math.count_nonzero(prefix, axis=1, dtype=tf.int32)
        return search(step, state, apply_rules, options, given)

    def follow(self, features: Features, tokens: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
        """tokens [B, T] -> log probabilities [B, T, V] of the token after each."""
        classes = length_class(length)
        return _mean([model((features, tokens), length=classes) for model in self.models])

    def _start(self, features: Features, length: tf.Tensor) -> tuple[Step, Any]:
        classes = length_class(length)
        memories, states = zip(*(m.start(features, classes) for m in self.models), strict=True)

        def step(tokens: tf.Tensor, states: Any) -> tuple[tf.Tensor, Any]:
            members = zip(self.models, states, memories, strict=True)
            logits, states = zip(*(m.step(tokens, *own) for m, *own in members), strict=True)
            return _mean(logits), states

        return step, states

    def _count_words(self, ids: tf.Tensor) -> tf.Tensor:
        return tf.math.count_nonzero(tf.gather(self.vocabulary.is_word, ids), 1, dtype=tf.int32)

    def _with_length_limits(self, options: Options, prefix_words: tf.Tensor) -> Options:
        """Fills in the limits that were left at 0. A prefix is always followed by a word."""
        usual = max(model.max_length for model in self.models)
        longest = tf.maximum(usual + prefix_words, options.min_length)
        most = tf.where(options.max_length > 0, options.max_length, longest)
        fewest = tf.ones_like(most)
        if "long" in self.lengths:
            # The class chooses what is said. Left alone, a search would stop at its first chance.
            long = tf.clip_by_value(fewest * tf.cast(self.models[0].long_length, tf.int32), 1, most)
            fewest = tf.where(tf.equal(options.length, "long"), long, fewest)
        fewest = tf.where(options.min_length > 0, options.min_length, fewest)
        fewest, most = (tf.maximum(limit, prefix_words + 1) for limit in (fewest, most))
        return options._replace(min_length=fewest, max_length=most)


def _mean(logits: Sequence[tf.Tensor]) -> tf.Tensor:
    """The log of the mean probability, in a form that gives equal members back to the bit."""
    if len(logits) == 1:
        return tf.nn.log_softmax(logits[0])
    log_probs = tf.stack(list(map(tf.nn.log_softmax, logits)))
    highest = tf.reduce_max(log_probs, axis=0)
    return highest + tf.math.log(tf.reduce_mean(tf.exp(log_probs - highest), axis=0))


def _padded(ids: tf.RaggedTensor) -> tf.Tensor:
    return tf.pad(ids.to_tensor(PAD), [[0, 0], [0, 1]], constant_values=PAD)
