"""DINOv2 (Oquab et al. 2023): one pass describes the photo and all of its objects."""

import math
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from lil_tf.vision import layers
from lil_tf.vision.layers import Dense, frozen, normalise, stacked, through
from lil_tf.vision.pretrained import Weights

_PATCH = 14
_GRID = 16
_HEAD_SIZE = 64
_LAYERS = 12
_EPSILON = 1e-6


class DinoV2:
    def __init__(self, name: str, dtype: tf.DType) -> None:
        weights = Weights.load(f"facebook/{name}")
        patches = weights.under("embeddings.patch_embeddings.projection")
        kernel = patches["weight"].transpose(2, 3, 1, 0) / layers.IMAGENET_DEVIATION[:, None]
        positions = weights["embeddings.position_embeddings"][0]
        blocks = [_block(weights.under(f"encoder.layer.{index}")) for index in range(_LAYERS)]
        self._dtype = dtype
        self._embedding = frozen(Dense(kernel.reshape(3 * _PATCH**2, -1), patches["bias"]), dtype)
        self._class_token = frozen(weights["embeddings.cls_token"][0] + positions[0], dtype)
        self._positions = frozen(_resampled(positions[1:]), dtype)
        self._blocks = frozen(stacked(blocks), dtype)
        self._norm = frozen(weights.norm("layernorm"), tf.float32)

    def __call__(self, photo: tf.Tensor, boxes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The class token [D], and for each box the mean of the patches that it covers [K, D]."""
        tokens = self.tokens(photo)
        left, top, right, bottom = tf.unstack(boxes, 4, axis=1)
        shares = _shares(top, bottom)[:, :, None] * _shares(left, right)[:, None, :]
        return tokens[0], tf.matmul(tf.reshape(shares, [-1, _GRID**2]), tokens[1:])

    def describe(self, photo: tf.Tensor) -> tf.Tensor:
        return self.tokens(photo)[0]

    def tokens(self, photo: tf.Tensor) -> tf.Tensor:
        """uint8 [height, width, 3] -> the class token, then the patches row by row: [257, D]."""
        pixels = layers.resize(photo, _GRID * _PATCH, layers.IMAGENET_MEAN, self._dtype)
        patches = tf.transpose(tf.reshape(pixels, [_GRID, _PATCH, _GRID, -1]), [0, 2, 1, 3])
        patches = self._embedding(tf.reshape(patches, [_GRID**2, -1])) + self._positions
        tokens = through(self._blocks, _Block.apply, tf.concat([self._class_token, patches], 0))
        return self._norm(tf.cast(tokens, tf.float32), _EPSILON)


class _Block(NamedTuple):
    """The scales and offsets of its layer norms, and its layer scales, are folded into these."""

    projections: Dense  # Queries, keys and values in one product.
    output: Dense
    expand: Dense
    contract: Dense

    def apply(self, tokens: tf.Tensor) -> tf.Tensor:
        projections = self.projections(normalise(tokens, _EPSILON))
        heads = layers.split_heads(projections, projections.shape[1] // _HEAD_SIZE)
        tokens = self.output(layers.attend(*tf.split(heads, 3))) + tokens
        return self.contract(tf.nn.gelu(self.expand(normalise(tokens, _EPSILON)))) + tokens


def _block(weights: Weights) -> _Block:
    query, key, value = (
        weights.dense(f"attention.attention.{name}") for name in ("query", "key", "value")
    )
    joined = map(np.hstack, zip(query.scaled(_HEAD_SIZE**-0.5), key, value, strict=True))
    return _Block(
        weights.norm("norm1").folded_into(Dense(*joined)),
        weights.dense("attention.output.dense").scaled(weights["layer_scale1.lambda1"]),
        weights.norm("norm2").folded_into(weights.dense("mlp.fc1")),
        weights.dense("mlp.fc2").scaled(weights["layer_scale2.lambda1"]),
    )


def _shares(starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
    """[K], [K] -> [K, 16]: the part of each span that lies in each row or column of patches."""
    edges = np.linspace(0, 1, _GRID + 1, dtype=np.float32)
    overlaps = tf.minimum(ends[:, None], edges[1:]) - tf.maximum(starts[:, None], edges[:-1])
    overlaps = tf.nn.relu(overlaps)
    return tf.math.divide_no_nan(overlaps, tf.reduce_sum(overlaps, -1, keepdims=True))


def _resampled(positions: np.ndarray) -> np.ndarray:
    """Fits the positions of the 37×37 training grid to ours.

    This is PyTorch's bicubic filter (a = -0.75). TensorFlow's has a = -0.5.
    """
    side = math.isqrt(len(positions))
    centres = (np.arange(_GRID) + 0.5) * side / _GRID - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    gap = np.abs(taps - centres[:, None])
    near, far = np.polyval([1.25, -2.25, 0, 1], gap), np.polyval([-0.75, 3.75, -6, 3], gap)
    weights = np.where(gap <= 1, near, far)
    taps = taps.clip(0, side - 1)
    rows = np.einsum("yt,ytxd->yxd", weights, positions.reshape(side, side, -1)[taps])
    return np.einsum("xt,yxtd->yxd", weights, rows[:, taps]).reshape(_GRID * _GRID, -1)
