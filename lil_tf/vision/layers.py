"""Frozen layers for one photo at a time.

These are tf.Modules, not Keras or KerasHub layers, for start-up time and speed: they are made
straight from published weights with no random initialisation first, and they emit the op
sequences that TensorFlow fuses into one kernel (product, bias, activation).
"""

import numpy as np
import tensorflow as tf

_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255


def frozen(array: np.ndarray, dtype: tf.DType) -> tf.Variable:
    return tf.Variable(np.ascontiguousarray(array, dtype.as_numpy_dtype), trainable=False)


def resize(photo: tf.Tensor, side: int) -> tf.Tensor:
    """uint8 [height, width, 3] -> float32 [1, side, side, 3], still in 0..255."""
    return tf.image.resize(photo[None], (side, side), antialias=True)


def standardise(pixels: tf.Tensor) -> tf.Tensor:
    return (pixels - _IMAGENET_MEAN) / _IMAGENET_DEVIATION


class Dense(tf.Module):
    """[N, inputs] -> [N, outputs]. `weight` is [outputs, inputs], as PyTorch stores it."""

    def __init__(self, weight: np.ndarray, bias: np.ndarray, dtype: tf.DType) -> None:
        super().__init__()
        self._kernel = frozen(weight.T, dtype)
        self._bias = frozen(bias, dtype)

    def __call__(self, inputs: tf.Tensor) -> tf.Tensor:
        return tf.nn.bias_add(tf.matmul(inputs, self._kernel), self._bias)


class Convolution(tf.Module):
    """Pads by half the kernel on every side. `kernel` is [height, width, inputs, outputs]."""

    def __init__(
        self, kernel: np.ndarray, bias: np.ndarray, dtype: tf.DType, stride: int = 1
    ) -> None:
        super().__init__()
        self._kernel = frozen(kernel, dtype)
        self._bias = frozen(bias, dtype)
        self._stride = stride

    def __call__(self, inputs: tf.Tensor) -> tf.Tensor:
        margin, padding = self._kernel.shape[0] // 2, "SAME"
        if margin and self._stride > 1:  # "SAME" would put more of the padding at the far end.
            inputs = tf.pad(inputs, [[0, 0], [margin, margin], [margin, margin], [0, 0]])
            padding = "VALID"
        return tf.nn.bias_add(tf.nn.conv2d(inputs, self._kernel, self._stride, padding), self._bias)


class LayerNorm(tf.Module):
    def __init__(self, weight: np.ndarray, bias: np.ndarray, epsilon: float) -> None:
        super().__init__()
        self._scale = frozen(weight, tf.float32)
        self._offset = frozen(bias, tf.float32)
        self._epsilon = epsilon

    def __call__(self, inputs: tf.Tensor) -> tf.Tensor:
        exact = tf.cast(inputs, tf.float32)
        centred = exact - tf.reduce_mean(exact, -1, keepdims=True)
        variance = tf.reduce_mean(tf.square(centred), -1, keepdims=True)
        outputs = centred * tf.math.rsqrt(variance + self._epsilon) * self._scale + self._offset
        return tf.cast(outputs, inputs.dtype)


def split_heads(tokens: tf.Tensor, heads: int) -> tf.Tensor:
    """[N, heads * size] -> [heads, N, size]"""
    return tf.transpose(tf.reshape(tokens, [tokens.shape[0], heads, -1]), [1, 0, 2])


def attend(queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """Each [heads, N, size] -> [N, heads * size]. The queries must be scaled already."""
    mixed = tf.matmul(tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True)), values)
    return tf.reshape(tf.transpose(mixed, [1, 0, 2]), [queries.shape[1], -1])
