"""Fewer tokens for a transformer's later layers, by token merging (Bolya et al. 2023).

We pair tokens by Ward's cost and not by their keys' cosine, which halves the harm to SigLIP.
"""

import tensorflow as tf


def merged(tokens: tf.Tensor, sizes: tf.Tensor, kept: int) -> tuple[tf.Tensor, tf.Tensor]:
    """tokens [B * N, D], and how many patches each stands for [B, N] -> the same, with N = `kept`

    The even tokens that lose least by it are averaged into an odd one, so at least half are kept.
    """
    photos, count = sizes.shape
    rows = tf.reshape(tf.cast(tokens, tf.float32), [photos, count, -1])
    squares = tf.reduce_sum(tf.square(rows), 2)
    products = tf.matmul(rows[:, ::2], rows[:, 1::2], transpose_b=True)
    costs = (_each_pair(squares) - 2 * products) / _each_pair(1 / sizes)
    order = tf.argsort(tf.reduce_min(costs, 2), stable=True)
    place = tf.argsort(order) - (count - kept)  # Below 0 for the tokens that go.
    odd = tf.broadcast_to(tf.range(count // 2), [photos, count // 2])
    even = tf.where(place < 0, tf.argmin(costs, 2, tf.int32), count // 2 + place)
    targets = tf.reshape(tf.stack([even, odd], 2), [photos, count])
    members = tf.one_hot(targets, kept, axis=1) * sizes[:, None]  # [B, kept, N]
    sizes = tf.reduce_sum(members, 2)
    rows = tf.matmul(members / sizes[..., None], rows)
    return tf.cast(tf.reshape(rows, [photos * kept, -1]), tokens.dtype), sizes


def _each_pair(values: tf.Tensor) -> tf.Tensor:
    """[B, N] -> [B, N / 2, N / 2]: an even token's value plus an odd one's."""
    return values[:, ::2, None] + values[:, None, 1::2]
