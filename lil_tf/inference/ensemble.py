"""One model or several, which act as one: their probabilities of each token are averaged."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from lil_tf.errors import InputError
from lil_tf.features import Features
from lil_tf.inference.search import Assess, Step
from lil_tf.models.base import CaptionModel
from lil_tf.models.calibration import Calibration
from lil_tf.models.kinds import Kind
from lil_tf.models.runs import Run
from lil_tf.models.verifier import Verifier
from lil_tf.text.vocabulary import Vocabulary


class Ensemble:
    def __init__(
        self,
        models: Sequence[CaptionModel],
        vocabulary: Vocabulary,
        calibrations: Sequence[Calibration | None] = (None,),
        kinds: Sequence[Kind] = (Kind(),),
        verifier: Verifier | None = None,
    ) -> None:
        """The verifier is the first model's."""
        self.models, self.vocabulary = models, vocabulary
        self.calibrations, self.kinds, self.verifier = calibrations, kinds, verifier
        self.feature_size, self.lexicon = models[0].feature_size, models[0].lexicon
        self._kernels: list[tf.Variable | None] = [None] * len(models)

    @classmethod
    def of(cls, runs: Sequence[Run]) -> "Ensemble":
        first, *others = runs
        for run in others:
            first.check_features(run, run.folder)
            same_kinds = [kind.name for kind in run.kinds] == [kind.name for kind in first.kinds]
            if run.vocabulary != first.vocabulary or not same_kinds:
                raise InputError(
                    f"{first.folder} and {run.folder} differ in their words or style. The runs of "
                    "an ensemble must be trained on the same records."
                )
        models, calibrations = zip(*((run.model, run.calibration) for run in runs), strict=True)
        ensemble = cls(models, first.vocabulary, calibrations, first.kinds, first.verifier)
        ensemble._kernels = [  # Made once, as a run's weights no longer change.
            tf.Variable(model.output_kernel(), False) if model.lexicon else None for model in models
        ]
        return ensemble

    @property
    def variables(self) -> list[tf.Variable]:
        own = [variable.value for model in self.models for variable in model.variables]
        return own + [kernel for kernel in self._kernels if kernel is not None]

    @property
    def constants(self) -> Any:
        """All that its graphs depend on, but for the weights. None, with the user's own code."""
        if any(model.architecture.inner_cell for model in self.models):
            return None
        models = [
            (model.architecture, model.feature_size, model.max_length, model.compute_dtype)
            for model in self.models
        ]
        return (
            models,
            len(self.variables),
            self.vocabulary,
            self.calibrations,
            self.kinds,
            self.verifier,
        )

    def start(self, features: Features, codes: tf.Tensor) -> tuple[Step, Any, Assess | None]:
        pairs = zip(self.models, self._kernels, strict=True)
        memories, states = zip(*(m.start(features, codes, kernel=k) for m, k in pairs), strict=True)

        def step(tokens: tf.Tensor, states: Any) -> tuple[tf.Tensor, Any]:
            members = zip(self.models, states, memories, strict=True)
            logits, states = zip(*(m.step(tokens, *own) for m, *own in members), strict=True)
            return _mean(logits), states

        if not (verifier := self.verifier):
            return step, states, None
        return step, states, lambda own, words, now: verifier(own, words, now[0], memories[0])

    def follow(self, features: Features, tokens: tf.Tensor, codes: tf.Tensor) -> tf.Tensor:
        """tokens [B, T] -> log probabilities [B, T, V] of the token after each."""
        return _mean([model((features, tokens), codes=codes) for model in self.models])


def _mean(logits: Sequence[tf.Tensor]) -> tf.Tensor:
    """The log of the mean probability, in a form that gives equal members back to the bit."""
    if len(logits) == 1:
        return tf.nn.log_softmax(logits[0])
    log_probs = tf.stack(list(map(tf.nn.log_softmax, logits)))
    highest = tf.reduce_max(log_probs, axis=0)
    return highest + tf.math.log(tf.reduce_mean(tf.exp(log_probs - highest), axis=0))
