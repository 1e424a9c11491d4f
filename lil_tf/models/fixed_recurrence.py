"""LSTM-in-LSTM over whole captions as one XLA program, for training on a GPU.

recurrence.py lets finished captions leave its loops, which makes the host wait for a GPU at every
object of every word. Here every row takes every step, and no shape depends on a value.
"""

from typing import Any

import tensorflow as tf

from lil_tf.models.layers import lstm_update, read_every_slot
from lil_tf.models.packing import ROW_MULTIPLE

# Sizes are rounded up to these, so that only a few shapes are ever compiled.
_WORD_MULTIPLE, _SLOT_MULTIPLE = 8, 4


def unroll_fixed(
    word_gates: tf.Tensor,
    additions: tf.Tensor,
    object_gates: tf.Tensor,
    inner_kernel: tf.Tensor,
    outer_kernel: tf.Tensor,
    present: tf.Tensor,
    sizes: tf.Tensor,
) -> tf.Tensor:
    """Takes and returns what `recurrence.unroll` does."""
    steps, rows = _rounded(tf.size(sizes), _WORD_MULTIPLE), _rounded(sizes[0], ROW_MULTIPLE)
    places = tf.cast(tf.where(tf.sequence_mask(sizes)), tf.int32)
    slots, photos = tf.unstack(tf.shape(present), 2)
    padding = [[0, _rounded(slots, _SLOT_MULTIPLE) - slots], [0, rows - photos]]
    present = tf.pad(present, padding)

    def unpacked(packed: tf.Tensor) -> tf.Tensor:
        return tf.scatter_nd(places, packed, [steps, rows, packed.shape[1]])

    # What a loop keeps for its gradient cannot leave XLA, so the backward pass runs it again.
    @tf.custom_gradient
    def run(*inputs: tf.Tensor) -> Any:
        return _forward(present, *inputs), lambda gradient: _backward(gradient, present, *inputs)

    object_gates = tf.pad(object_gates, [*padding, [0, 0]])
    inputs = unpacked(word_gates), unpacked(additions), object_gates, inner_kernel, outer_kernel
    return tf.gather_nd(run(*inputs), places)


def _rounded(size: tf.Tensor, multiple: int) -> tf.Tensor:
    return -(-tf.maximum(size, 1) // multiple) * multiple


def _outputs(present: tf.Tensor, *inputs: tf.Tensor) -> tf.Tensor:
    """[T, B, H]"""
    word_gates, additions, object_gates, inner_kernel, outer_kernel = inputs

    def take_word(state: tuple[tf.Tensor, ...], word: tuple[tf.Tensor, ...]) -> tuple[Any, ...]:
        (hidden, cell), (gates, addition, reads) = state, word
        context = read_every_slot(lstm_update, inner_kernel, object_gates, present & reads, hidden)
        joined = tf.concat([hidden, context + addition], axis=1)
        return lstm_update(tf.matmul(joined, outer_kernel) + gates, cell)

    zeros, later = tf.zeros_like(additions[0]), tf.range(tf.shape(additions)[0]) > 0
    return tf.scan(take_word, (word_gates, additions, later), (zeros, zeros))[0]


_forward = tf.function(_outputs, jit_compile=True, autograph=False)


@tf.function(jit_compile=True, autograph=False)
def _backward(gradient: tf.Tensor, present: tf.Tensor, *inputs: tf.Tensor) -> Any:
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        outputs = _outputs(present, *inputs)
    return tape.gradient(outputs, inputs, gradient)
