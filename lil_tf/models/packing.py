"""Captions of unequal length laid out word position by word position, so padding costs nothing."""

from typing import NamedTuple

import tensorflow as tf

# Row counts are rounded up to this, so that only a few shapes are ever compiled.
ROW_MULTIPLE = 16


class Packing(NamedTuple):
    """N positions: first those of word 0, then those of word 1, and so on."""

    sizes: tf.Tensor  # [T]: how many of the first rows each word position covers
    time: tf.Tensor  # [N]
    row: tf.Tensor  # [N]
    real: tf.Tensor  # [N] bool: false for the padding that remains

    @classmethod
    def of(cls, lengths: tf.Tensor) -> "Packing":
        """lengths [B]. Any order is right, and longest first is fastest."""
        rows = tf.size(lengths)
        longest_below = tf.reduce_max(
            tf.linalg.band_part(tf.broadcast_to(lengths, [rows, rows]), 0, -1), axis=1
        )
        running = tf.sequence_mask(tf.maximum(longest_below, 1), dtype=tf.int32)
        needed = tf.reduce_sum(running, axis=0)
        sizes = tf.minimum(-(-needed // ROW_MULTIPLE) * ROW_MULTIPLE, rows)
        time, row = tf.unstack(tf.cast(tf.where(tf.sequence_mask(sizes)), tf.int32), 2, axis=1)
        return cls(sizes, time, row, time < tf.gather(lengths, row))

    def pack(self, values: tf.Tensor) -> tf.Tensor:
        """[B, T, ...] -> [N, ...]"""
        return tf.gather_nd(values, tf.stack([self.row, self.time], axis=1))

    def latest(self, words: tf.Tensor, count: int) -> tf.Tensor:
        """[B, T] -> [N, count]: the words up to each position, with zeros before the first."""
        rows = tf.gather(tf.pad(words, [[0, 0], [count - 1, 0]]), self.row)
        return tf.gather(rows, self.time[:, None] + tf.range(count), batch_dims=1)
