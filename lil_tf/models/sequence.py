"""The whole LSTM-in-LSTM as one Keras layer, for models of one's own."""

from typing import Any

import keras
import tensorflow as tf

from lil_tf.models.layers import InnerLSTM, OuterLSTM


@keras.saving.register_keras_serializable(package="lil_tf")
class LSTMInLSTM(keras.layers.Layer):
    """Reads a sequence of words, and all the objects again after each word (Sec. 3.2.2).

    words [B, T, E], objects [B, K, D], image [B, units] -> outputs [B, T, units]

    The image is the first word's context. Masks come from layers such as `Embedding` and
    `Masking`, or are given as `words_mask` and `objects_mask`. A masked word leaves the state as it
    is, and its output is zero. `dropout` is on words and objects, with one mask a caption.
    `inner` may be a subclass's instance, in place of `InnerLSTM(units)`.
    """

    def __init__(
        self, units: int, dropout: float = 0.0, inner: InnerLSTM | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.units, self.dropout = units, dropout
        self.inner = inner or InnerLSTM(units, dtype=self.dtype_policy)
        self.outer = OuterLSTM(units, dtype=self.dtype_policy)
        self._dropout = keras.layers.Dropout(dropout, (None, 1, None), dtype=self.dtype_policy)
        self.supports_jit = False  # The inner loop's shapes depend on the masks.

    def build(self, words_shape: Any, objects_shape: Any, image_shape: Any) -> None:
        if image_shape[-1] != self.units:
            raise ValueError(
                f"the image is {image_shape[-1]} wide, and must be {self.units} wide: "
                f"put it through Dense({self.units}) first"
            )
        if not self.inner.built:
            self.inner.build(objects_shape)
        self.outer.build([words_shape, image_shape])

    def call(
        self,
        words: tf.Tensor,
        objects: tf.Tensor,
        image: tf.Tensor,
        words_mask: tf.Tensor | None = None,
        objects_mask: tf.Tensor | None = None,
        training: bool = False,
    ) -> tf.Tensor:
        words_mask, objects_mask = _mask(words_mask, words), _mask(objects_mask, objects)
        words, objects = (self._dropout(part, training=training) for part in (words, objects))
        memory = self.inner.remember(objects, objects_mask)

        def take_word(state: Any, column: Any) -> Any:
            (word, present), (hidden, cell, context) = column, state
            _, (hidden, cell) = self.outer((word, context), (hidden, cell))
            after = hidden, cell, self.inner.read(*memory, hidden)
            return tuple(tf.where(present[:, None], *p) for p in zip(after, state, strict=True))

        zeros = tf.zeros_like(image)
        columns = tf.transpose(words, [1, 0, 2]), tf.transpose(words_mask)
        outputs, _, _ = tf.scan(take_word, columns, (zeros, zeros, image))
        return tf.transpose(outputs, [1, 0, 2]) * tf.cast(words_mask[..., None], outputs.dtype)

    def compute_mask(self, inputs: Any, previous_mask: Any) -> Any:
        return tf.nest.flatten(previous_mask)[0]

    def compute_output_shape(self, words_shape: Any, objects_shape: Any, image_shape: Any) -> Any:
        return (*words_shape[:2], self.units)

    def get_config(self) -> dict[str, Any]:
        inner = keras.saving.serialize_keras_object(self.inner)
        return super().get_config() | {"units": self.units, "dropout": self.dropout, "inner": inner}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> "LSTMInLSTM":
        return cls(**config | {"inner": keras.saving.deserialize_keras_object(config["inner"])})


def _mask(given: tf.Tensor | None, values: tf.Tensor) -> tf.Tensor:
    return tf.ones_like(values[..., 0], tf.bool) if given is None else tf.cast(given, tf.bool)
