"""Reading a file's bytes inside the graph, where an index out of range would fail the batch."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import tensorflow as tf

Position: TypeAlias = tf.Tensor | int

# Bounds the time that any file can take. A PNG of 200 MiB in the usual 8 KiB chunks has 25,600.
_MAX_STEPS = 100_000
_NOWHERE = np.int64(2**40)


class Bytes:
    """Positions are int64 tensors of any shape. Whatever lies past the end reads as zero."""

    def __init__(self, content: tf.Tensor) -> None:
        self.content = content
        self.size = tf.cast(tf.strings.length(content), tf.int64)
        self.values = tf.io.decode_raw(content + b"\0", tf.uint8)

    def byte(self, at: Position) -> tf.Tensor:
        return tf.cast(tf.gather(self.values, tf.minimum(self.size, at)), tf.int64)

    def big(self, at: Position, length: int) -> tf.Tensor:
        """An unsigned big-endian number."""
        return self._number(at, 256 ** np.arange(length)[::-1])

    def little(self, at: Position, length: int) -> tf.Tensor:
        """An unsigned little-endian number."""
        return self._number(at, 256 ** np.arange(length))

    def holds(self, at: Position, text: bytes) -> tf.Tensor:
        return tf.equal(self.big(at, len(text)), int.from_bytes(text))

    def _number(self, at: Position, place_values: np.ndarray) -> tf.Tensor:
        at = at if isinstance(at, int) else tf.expand_dims(at, -1)
        return tf.reduce_sum(self.byte(at + np.arange(len(place_values))) * place_values, -1)


def walk(start: Position, step: Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]) -> tf.Tensor:
    """Follows a chain of records and returns the position of each: [N], N >= 1.

    `step(position)` gives the next position, and whether to go there.
    """

    def visit(at: tf.Tensor, _: tf.Tensor, seen: tf.TensorArray) -> tuple[object, ...]:
        return *step(at), seen.write(seen.size(), at)

    nothing = tf.TensorArray(tf.int64, size=0, dynamic_size=True, element_shape=[])
    *_, seen = tf.while_loop(
        lambda at, go_on, seen: go_on,
        visit,
        (tf.cast(start, tf.int64), True, nothing),
        maximum_iterations=_MAX_STEPS,
    )
    return seen.stack()


def first(positions: tf.Tensor, wanted: tf.Tensor) -> tf.Tensor:
    """The first wanted position. If there is none, a position past the end of any file."""
    return tf.minimum(tf.reduce_min(tf.where(wanted, positions, _NOWHERE)), _NOWHERE)
