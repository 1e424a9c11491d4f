"""Adam and SGD on float32 master weights, with a warm-up and cosine schedule.

The model itself may hold bfloat16 copies, so that no weight is cast inside its loops. Keras's
optimisers cannot keep master weights, and take several passes over memory where these take one.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import tensorflow as tf

from lil_tf.models.base import CaptionModel
from lil_tf.models.catalog import Weights, named_variables, set_weights
from lil_tf.settings import Training

_MAX_GRADIENT_NORM = 5.0


def learning_rate(peak: float, step: int, steps: int) -> float:
    warm_up = min(1.0, (step + 1) / max(1.0, 0.05 * steps))
    return peak * warm_up * (1 + math.cos(math.pi * step / steps)) / 2


class Optimizer:
    """`gains` multiply the learning rate of some weights, or of their parts."""

    def __init__(
        self,
        model: CaptionModel,
        weights: Weights,
        settings: Training,
        gains: Weights | None = None,
    ) -> None:
        set_weights(model, weights)
        self._model, self._settings, self._gains = model, settings, gains or {}
        self.variables = {
            name: variable
            for name, variable in named_variables(model).items()
            if variable.trainable
        }
        self._fixed = {name: array for name, array in weights.items() if name not in self.variables}
        slots = ["weights", "momentum"]
        slots += ["variance"] * (settings.optimizer == "adam") + ["average"] * (
            settings.averaging > 0
        )
        self._slots = {
            name: {
                slot: tf.Variable(weights[name] * (slot in ("weights", "average")))
                for slot in slots
            }
            for name in self.variables
        }
        self._update = tf.function(self._update_one, jit_compile=True, autograph=False)

    def apply(
        self, gradients: list[list[tf.Tensor]], words: tf.Tensor, rate: tf.Tensor, step: tf.Tensor
    ) -> tf.Tensor:
        """Takes, for each variable, parts that sum to the gradient of `words` words' total loss.

        Returns the norm of the mean gradient.
        """
        norm = tf.sqrt(tf.add_n([_squared_norm(parts) for parts in gradients])) / words
        scale = _MAX_GRADIENT_NORM / tf.maximum(norm, _MAX_GRADIENT_NORM) / words
        count = tf.cast(step + 1, tf.float32)
        for (name, variable), parts in zip(self.variables.items(), gradients, strict=True):
            slots = self._slots[name]
            values = {slot: held.value() for slot, held in slots.items()}
            values, copy = self._update(
                values, parts, scale, rate * self._gains.get(name, 1), count
            )
            for slot, value in values.items():
                slots[slot].assign(value, read_value=False)
            variable.value.assign(copy, read_value=False)
        return norm

    @contextmanager
    def trying_kept_weights(self) -> Iterator[Weights]:
        """Within the block the model has the weights to keep: the moving average, if any."""
        if not self._settings.averaging:
            yield self._weights("weights")
            return
        average = self._weights("average")
        set_weights(self._model, average)
        try:
            yield average
        finally:
            set_weights(self._model, self._weights("weights"))

    def _weights(self, slot: str) -> Weights:
        return self._fixed | {name: slots[slot].numpy() for name, slots in self._slots.items()}

    def state(self) -> dict[str, np.ndarray]:
        return {
            f"{slot}/{name}": held.numpy()
            for name, slots in self._slots.items()
            for slot, held in slots.items()
        } | {f"weights/{name}": array for name, array in self._fixed.items()}

    def restore(self, state: dict[str, np.ndarray]) -> None:
        for name, slots in self._slots.items():
            for slot, held in slots.items():
                # Version 3 kept only the values of weights that its --adapt held still.
                held.assign(state.get(f"{slot}/{name}", held))
        self._fixed = {name: state[f"weights/{name}"] for name in self._fixed}
        set_weights(self._model, self._weights("weights"))

    def _update_one(
        self, old: Any, parts: list[tf.Tensor], scale: Any, rate: Any, count: Any
    ) -> Any:
        gradient, decay = _sum(parts) * scale, self._settings.weight_decay * old["weights"]
        new = {}
        if self._settings.optimizer == "adam":
            new["momentum"] = 0.9 * old["momentum"] + 0.1 * gradient
            new["variance"] = 0.99 * old["variance"] + 0.01 * gradient**2
            spread = tf.sqrt(new["variance"] / (1 - 0.99**count)) + self._settings.adam_epsilon
            change = new["momentum"] / (1 - 0.9**count) / spread + decay
        else:
            change = new["momentum"] = 0.9 * old["momentum"] + gradient + decay
        new["weights"] = old["weights"] - rate * change
        if self._settings.averaging:
            kept = tf.minimum(self._settings.averaging, count / (count + 10))
            new["average"] = kept * old["average"] + (1 - kept) * new["weights"]
        return new, tf.cast(new["weights"], self._model.variable_dtype)


def _sum(parts: list[tf.Tensor]) -> tf.Tensor:
    return tf.add_n([tf.cast(part, tf.float32) for part in parts])


@tf.function(jit_compile=True, autograph=False)
def _squared_norm(parts: list[tf.Tensor]) -> tf.Tensor:
    return tf.reduce_sum(_sum(parts) ** 2)
