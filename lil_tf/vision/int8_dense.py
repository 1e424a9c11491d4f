"""A dense layer whose products are of 8-bit integers, which a processor with VNNI does 3x faster.

Three things keep SigLIP's vectors, which plain quantisation ruins. Each token has its own scale,
as a few hold values hundreds of times the rest. Zero stays exactly zero, as most of a GELU's
outputs are near it. And a channel's size is shared between its inputs and its weights, as in
SmoothQuant (Xiao et al. 2023) but from the weights alone, so that no photos are needed.
"""

import numpy as np
import tensorflow as tf

from lil_tf.vision.layers import Dense

_LEAST = 1e-12  # A row or column of zeros must not divide by zero.


class Int8Dense:
    """Stands in for a `Dense` in float32. Its inputs must have been multiplied by `balance`."""

    def __init__(self, dense: Dense) -> None:
        self.balance = np.square(dense.kernel).mean(1) ** 0.25 + _LEAST
        self._kernel, peaks = rounded_kernel(dense.kernel / self.balance[:, None])
        self._steps, self._bias = peaks / 127, dense.bias
        self._sums = self._kernel.sum(0, np.int32)

    def scale_outputs(self, scale: np.ndarray) -> None:
        self._steps, self._bias = self._steps * scale, self._bias * scale

    def __call__(self, balanced: tf.Tensor, dtype: tf.DType = tf.float32) -> tf.Tensor:
        return _restored(*self._product(balanced), dtype=dtype)

    def added_to(self, balanced: tf.Tensor, residual: tf.Tensor) -> tf.Tensor:
        return _restored_sum(residual, *self._product(balanced))

    def then_gelu(self, balanced: tf.Tensor, scale: np.ndarray) -> tf.Tensor:
        return _restored_gelu(tf.constant(scale), *self._product(balanced))

    def _product(self, balanced: tf.Tensor) -> tuple[tf.Tensor, ...]:
        # Reductions stay outside XLA, whose YNNPACK kernels can crash when threads share them.
        ends = tf.reduce_min(balanced, 1, True), tf.reduce_max(balanced, 1, True)
        levels, step, zero = _rounded_rows(balanced, *ends)
        # Only the convolution keeps its weights in the processor's layout between calls.
        sums, _, _ = tf.raw_ops.QuantizedConv2DWithBias(
            input=tf.bitcast(levels, tf.quint8)[None, None],
            filter=kernel_constant(self._kernel[None, None]),
            bias=np.zeros_like(self._bias),
            min_input=0.0,
            max_input=255.0,
            min_filter=-127.0,
            max_filter=127.0,
            strides=[1, 1, 1, 1],
            padding="VALID",
        )
        sums = tf.reshape(tf.bitcast(sums, tf.int32), [balanced.shape[0], len(self._bias)])
        return sums, step, zero, *map(tf.constant, (self._sums, self._steps, self._bias))


def rounded_kernel(kernel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The kernel in int8, and for each output the weight that 127 stands for."""
    peaks = np.abs(kernel).reshape(-1, kernel.shape[-1]).max(0) + _LEAST
    return np.ascontiguousarray(np.rint(kernel * (127 / peaks)), np.int8), peaks


def kernel_constant(kernel: np.ndarray) -> tf.Tensor:
    """oneDNN's kernels refuse a variable."""
    return tf.constant(kernel.view(tf.qint8.as_numpy_dtype), tf.qint8)


# XLA makes each of these one pass over memory. Op by op they would cost what the integers save.


@tf.function(jit_compile=True, autograph=False)
def _rounded_rows(rows: tf.Tensor, least: tf.Tensor, most: tf.Tensor) -> tuple[tf.Tensor, ...]:
    """rows ≈ (levels - zero) * step"""
    least, most = tf.minimum(least, 0.0), tf.maximum(most, _LEAST)
    step = (most - least) / 254  # One level is spare, for the rounding of `zero`.
    zero = tf.math.ceil(-least / step)
    return tf.cast(rows * (1 / step) + (zero + 0.5), tf.uint8), step, tf.cast(zero, tf.int32)


@tf.function(jit_compile=True, autograph=False)
def _restored(*product: tf.Tensor, dtype: tf.DType = tf.float32) -> tf.Tensor:
    sums, step, zero, kernel_sums, kernel_steps, bias = product
    exact = tf.cast(sums - zero * kernel_sums, tf.float32)
    return tf.cast(exact * step * kernel_steps + bias, dtype)


@tf.function(jit_compile=True, autograph=False)
def _restored_sum(residual: tf.Tensor, *product: tf.Tensor) -> tf.Tensor:
    return _restored(*product) + residual


@tf.function(jit_compile=True, autograph=False)
def _restored_gelu(scale: tf.Tensor, *product: tf.Tensor) -> tf.Tensor:
    return tf.nn.gelu(_restored(*product), approximate=True) * scale
