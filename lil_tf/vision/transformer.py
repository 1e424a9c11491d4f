"""What the vision transformers share: patches, the block, and where a box lies on the grid."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from lil_tf.vision import layers
from lil_tf.vision.layers import Dense, normalise
from lil_tf.vision.pretrained import Weights

HEAD_SIZE = 64
EPSILON = 1e-6


class Block(NamedTuple):
    """The scales and offsets of its layer norms, and any layer scales, are folded into these."""

    projections: Dense  # Queries, keys and values in one product.
    output: Dense
    expand: Dense
    contract: Dense

    def __call__(
        self,
        tokens: tf.Tensor,
        photos: int,
        tanh_gelu: bool = False,
        key_bias: tf.Tensor | None = None,
    ) -> tf.Tensor:
        projections = self.projections(normalise(tokens, EPSILON))
        tokens = self.output(attended(projections, photos, key_bias)) + tokens
        expanded = self.expand.then_gelu(normalise(tokens, EPSILON), tanh_gelu)
        return self.contract(expanded) + tokens


def attended(projections: tf.Tensor, photos: int, key_bias: tf.Tensor | None) -> tf.Tensor:
    """Queries, keys and values side by side [B * N, 3D] -> [B * N, D]"""
    heads = layers.split_heads(projections, projections.shape[1] // HEAD_SIZE)
    return layers.attend(tf.split(heads, 3), photos, key_bias)


def joined(query: Dense, key: Dense, value: Dense) -> Dense:
    return Dense(*map(np.hstack, zip(query.scaled(HEAD_SIZE**-0.5), key, value, strict=True)))


def embedding(convolution: Weights, deviation: np.ndarray) -> Dense:
    """The patch convolution as a layer on `patches`. It also divides by the pixels' deviation."""
    kernel = convolution["weight"].transpose(2, 3, 1, 0) / deviation[:, None]
    return Dense(kernel.reshape(-1, kernel.shape[-1]), convolution["bias"])


def patches(pixels: tf.Tensor, grid: int) -> tf.Tensor:
    """[B, side, side, 3] -> [B * grid², the numbers of one patch], row by row."""
    photos, side = pixels.shape[:2]
    rows = tf.reshape(pixels, [photos * grid, side // grid, grid, -1])
    return tf.reshape(tf.transpose(rows, [0, 2, 1, 3]), [photos * grid**2, -1])


def coverage(boxes: tf.Tensor, grid: int) -> tf.Tensor:
    """[K, 4] -> [K, grid²]: the share of each patch that lies inside each box."""
    edges = np.arange(grid + 1, dtype=np.float32)

    def along(starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        return tf.nn.relu(tf.minimum(ends, edges[1:]) - tf.maximum(starts, edges[:-1]))

    left, top, right, bottom = tf.split(boxes * grid, 4, axis=1)
    return tf.reshape(along(top, bottom)[:, :, None] * along(left, right)[:, None], [-1, grid**2])
