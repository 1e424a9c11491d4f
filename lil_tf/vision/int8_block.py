"""`transformer.Block` with 8-bit products. Each step also balances the inputs of the next."""

import numpy as np
import tensorflow as tf

from lil_tf.hardware import has_fast_bfloat16
from lil_tf.vision.int8_dense import Int8Dense
from lil_tf.vision.layers import Dense
from lil_tf.vision.transformer import EPSILON, attended


class Int8Block:
    def __init__(self, projections: Dense, output: Dense, expand: Dense, contract: Dense) -> None:
        self._output, self._expand, self._contract = map(Int8Dense, (output, expand, contract))
        # Attention only mixes the values, so they can be balanced before it.
        of_values = self._output.balance
        self._projections = Int8Dense(projections)
        self._projections.scale_outputs(
            np.pad(of_values, (2 * len(of_values), 0), constant_values=1)
        )
        self._attention_type = tf.bfloat16 if has_fast_bfloat16() else tf.float32

    def __call__(self, tokens: tf.Tensor, photos: int, key_bias: tf.Tensor | None) -> tf.Tensor:
        dtype = self._attention_type
        projections = self._projections(_normalised(tokens, self._projections.balance), dtype)
        mixed = attended(
            projections, photos, None if key_bias is None else tf.cast(key_bias, dtype)
        )
        tokens = self._output.added_to(tf.cast(mixed, tf.float32), tokens)
        inputs = _normalised(tokens, self._expand.balance)
        expanded = self._expand.then_gelu(inputs, self._contract.balance)
        return self._contract.added_to(expanded, tokens)


def _normalised(tokens: tf.Tensor, scale: np.ndarray) -> tf.Tensor:
    """The reductions stay outside XLA, as they do in `Int8Dense`."""
    mean, squares = (tf.reduce_mean(own, 1, True) for own in (tokens, tf.square(tokens)))
    return _standardised(tokens, mean, squares, tf.constant(scale))


@tf.function(jit_compile=True, autograph=False)
def _standardised(
    rows: tf.Tensor, mean: tf.Tensor, squares: tf.Tensor, scale: tf.Tensor
) -> tf.Tensor:
    return (rows - mean) * tf.math.rsqrt(tf.maximum(squares - mean**2, 0) + EPSILON) * scale
