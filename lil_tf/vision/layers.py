"""Frozen layers. The tokens of a batch's photos lie end to end, as the rows of one matrix.

A layer is a tuple of its weights: NumPy arrays while they are folded, then variables.
Keras and KerasHub layers would cost start-up time (random initialisation, every layer traced) and
speed (they do not emit the op sequences that TensorFlow fuses into one kernel).
"""

import math
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np
import tensorflow as tf

Vectors = tuple[tf.Tensor, tf.Tensor]  # A photo's [D], and its boxes' [K, D].

_Layer = TypeVar("_Layer")
_ALIGNMENT = 64  # In bytes, as TensorFlow needs.
_STRIP = 64

# A network's first layer divides by the deviation, folded into its kernel.
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255


class Detections(NamedTuple):
    """Best score first."""

    boxes: tf.Tensor  # [K, 4]: left, top, right, bottom in 0..1
    scores: tf.Tensor  # [K]
    labels: tf.Tensor  # [K]


class Dense(NamedTuple):
    kernel: Any  # [inputs, outputs]
    bias: Any

    def __call__(self, inputs: tf.Tensor) -> tf.Tensor:
        return tf.nn.bias_add(tf.matmul(inputs, self.kernel), self.bias)

    def then_gelu(self, inputs: tf.Tensor, approximate: bool) -> tf.Tensor:
        """In the very forms that TensorFlow fuses with the product, which `tf.nn.gelu` is not."""
        x = self(inputs)
        if not approximate:
            return 0.5 * x * (1 + tf.math.erf(x * 0.5**0.5))
        return (tf.tanh((x + 0.044715 * x * tf.square(x)) * (2 / np.pi) ** 0.5) + 1) * 0.5 * x

    def scaled(self, factor: np.ndarray | float) -> "Dense":
        """The layer whose outputs are `factor` times this one's."""
        return Dense(self.kernel * factor, self.bias * factor)


class Convolution(NamedTuple):
    """Pads by half the kernel on every side."""

    kernel: Any  # [height, width, inputs, outputs]
    bias: Any

    def __call__(self, inputs: tf.Tensor, stride: int = 1) -> tf.Tensor:
        margin, padding = self.kernel.shape[0] // 2, "SAME"
        if margin and stride > 1:  # "SAME" would put more of the padding at the far end.
            inputs = tf.pad(inputs, [[0, 0], [margin, margin], [margin, margin], [0, 0]])
            padding = "VALID"
        return tf.nn.bias_add(tf.nn.conv2d(inputs, self.kernel, stride, padding), self.bias)


class LayerNorm(NamedTuple):
    scale: Any
    offset: Any

    def __call__(self, inputs: tf.Tensor, epsilon: float) -> tf.Tensor:
        return tf.nn.bias_add(normalise(inputs, epsilon) * self.scale, self.offset)

    def folded_into(self, dense: Dense) -> Dense:
        """The layer that does to `normalise`'s output what `dense` does to this layer's."""
        return Dense(dense.kernel * self.scale[:, None], self.offset @ dense.kernel + dense.bias)


def float_type(dtype: tf.DType) -> tf.DType:
    """In int8, only the large products are of integers."""
    return tf.float32 if dtype == tf.int8 else dtype


def frozen(layer: Any, dtype: tf.DType) -> Any:
    """Turns every array of a structure into a variable."""

    def variable(array: np.ndarray) -> tf.Variable:
        _copy(array, own := _aligned(array.shape, dtype))
        return _variable_over(own)

    return tf.nest.map_structure(variable, layer)


def frozen_stack(read: Callable[[int], _Layer], depth: int, dtype: tf.DType) -> _Layer:
    """Like layers as one, for `through`: each weight is a variable with a further first axis.

    They are read one at a time, which spares a copy of the whole network.
    """
    first = read(0)
    stacks = [_aligned((depth, *array.shape), dtype) for array in tf.nest.flatten(first)]
    for index, layer in enumerate(chain([first], map(read, range(1, depth)))):
        for stack, array in zip(stacks, tf.nest.flatten(layer), strict=True):
            _copy(array, stack[index])
    return tf.nest.pack_sequence_as(first, list(map(_variable_over, stacks)))


def _aligned(shape: tuple[int, ...], dtype: tf.DType) -> np.ndarray:
    size = math.prod(shape) * dtype.size
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % _ALIGNMENT
    return memory[start : start + size].view(dtype.as_numpy_dtype).reshape(shape)


def _copy(source: np.ndarray, target: np.ndarray) -> None:
    """A published kernel is transposed, and a strip of it stays in the processor's cache."""
    bits = f"u{target.itemsize}"  # NumPy is slow to convert and to transpose in one pass.
    for start in range(0, source.shape[-1], _STRIP):
        strip = source[..., start : start + _STRIP].astype(target.dtype, copy=False)
        target.view(bits)[..., start : start + _STRIP] = strip.view(bits)


def _variable_over(array: np.ndarray) -> tf.Variable:
    """It takes the array's memory. Given the array itself, TensorFlow would copy it twice."""
    bits = array.view(f"u{array.itemsize}")  # NumPy cannot hand over bfloat16.
    tensor = tf.experimental.dlpack.from_dlpack(bits.__dlpack__())
    return tf.Variable(tf.bitcast(tensor, tf.as_dtype(array.dtype)), trainable=False)


def through(
    layers: _Layer,
    apply: Callable[[_Layer, tf.Tensor], tf.Tensor],
    inputs: tf.Tensor,
    span: range | None = None,
) -> tf.Tensor:
    """Applies stacked layers in turn: all of them, or those in `span`.

    A loop is traced and optimised once, not once for each layer, which shortens start-up. Taking
    a row of a variable copies nothing.
    """

    def step(index: tf.Tensor, outputs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        start, end = index[None], index[None] + 1
        layer = tf.nest.map_structure(
            lambda weight: tf.strided_slice(weight, start, end, shrink_axis_mask=1), layers
        )
        return index + 1, apply(layer, outputs)

    span = span or range(tf.nest.flatten(layers)[0].shape[0])
    start, end = (tf.constant(span.start), inputs), span.stop
    return tf.while_loop(lambda index, _: index < end, step, start, parallel_iterations=1)[1]


def resize(photos: Sequence[tf.Tensor], side: int, mean: np.ndarray, dtype: tf.DType) -> tf.Tensor:
    """Each uint8 [height, width, 3] -> [B, side, side, 3], less the mean."""
    squares = [tf.image.resize(photo[None], (side, side), antialias=True) for photo in photos]
    pixels = tf.concat(squares, 0)
    rows = tf.reshape(pixels, [-1, side * 3])  # Adding three numbers at a time is slow.
    return tf.cast(tf.reshape(tf.nn.bias_add(rows, np.tile(-mean, side)), pixels.shape), dtype)


def normalise(inputs: tf.Tensor, epsilon: float) -> tf.Tensor:
    exact = tf.cast(inputs, tf.float32)
    centred = exact - tf.reduce_mean(exact, -1, keepdims=True)
    variance = tf.reduce_mean(tf.square(centred), -1, keepdims=True)
    return tf.cast(centred * tf.math.rsqrt(variance + epsilon), inputs.dtype)


def split_heads(tokens: tf.Tensor, heads: int) -> tf.Tensor:
    """[N, heads * size] -> [heads, N, size]"""
    return _swap_axes(tokens, tokens.shape[0], heads)


def attend(heads: Sequence[tf.Tensor], photos: int, key_bias: tf.Tensor | None = None) -> tf.Tensor:
    """Queries, keys and values, each [heads, B * N, size] -> [B * N, heads * size]

    The queries must be scaled already. `key_bias` [B, N] is added to each key's logits.
    """
    count, rows, size = heads[0].shape
    queries, keys, values = (tf.reshape(part, [count * photos, -1, size]) for part in heads)
    logits = tf.matmul(queries, keys, transpose_b=True)
    if key_bias is not None:
        logits += tf.tile(key_bias, [count, 1])[:, None]
    mixed = tf.matmul(tf.nn.softmax(logits), values)
    return tf.reshape(_swap_axes(mixed, count, rows), [rows, -1])


def _swap_axes(tensor: tf.Tensor, first: int, second: int) -> tf.Tensor:
    """[first, second, size] -> [second, first, size]. Here a gather is faster than a transpose."""
    order = np.arange(first * second, dtype=np.int32).reshape(first, second).T
    return tf.gather(tf.reshape(tensor, [first * second, -1]), order)
