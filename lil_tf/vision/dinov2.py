"""DINOv2 (Oquab et al. 2023): one pass describes the photo and all of its objects."""

import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from lil_tf.vision import layers, transformer
from lil_tf.vision.layers import Vectors, frozen, frozen_stack, through
from lil_tf.vision.pretrained import Weights
from lil_tf.vision.transformer import EPSILON, Block

_PATCH = 14
_GRID = 16
_LAYERS = 12


class DinoV2:
    def __init__(self, path: str, dtype: tf.DType) -> None:
        weights = Weights.open(path)
        patches = weights.under("embeddings.patch_embeddings.projection")
        positions = weights["embeddings.position_embeddings"][0]
        self._dtype = dtype
        self._embedding = frozen(transformer.embedding(patches, layers.IMAGENET_DEVIATION), dtype)
        self._class_token = frozen(weights["embeddings.cls_token"][0] + positions[0], dtype)
        self._positions = frozen(_resampled(positions[1:]), dtype)
        self._blocks = frozen_stack(
            lambda index: _block(weights.under(f"encoder.layer.{index}")), _LAYERS, dtype
        )
        self._norm = frozen(weights.norm("layernorm"), tf.float32)

    def __call__(self, photos: Sequence[tf.Tensor], boxes: Sequence[tf.Tensor]) -> list[Vectors]:
        """The class token [D], and for each box the mean of the patches that it covers [K, D]."""
        return list(map(_pooled, self.tokens(photos), boxes))

    def tokens(self, photos: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """For each photo the class token, then the patches row by row: [257, D]."""
        count = len(photos)
        pixels = layers.resize(photos, _GRID * _PATCH, layers.IMAGENET_MEAN, self._dtype)
        positions = tf.tile(self._positions, [count, 1])
        patches = tf.split(self._embedding(transformer.patches(pixels, _GRID)) + positions, count)
        tokens = tf.concat([rows for own in patches for rows in (self._class_token, own)], 0)
        tokens = through(self._blocks, lambda block, rows: block(rows, count), tokens)
        return tf.split(self._norm(tf.cast(tokens, tf.float32), EPSILON), count)


def _pooled(tokens: tf.Tensor, boxes: tf.Tensor) -> Vectors:
    coverage = transformer.coverage(boxes, _GRID)
    shares = tf.math.divide_no_nan(coverage, tf.reduce_sum(coverage, -1, keepdims=True))
    return tokens[0], tf.matmul(shares, tokens[1:])


def _block(weights: Weights) -> Block:
    attention = transformer.joined(
        *(weights.dense(f"attention.attention.{name}") for name in ("query", "key", "value"))
    )
    return Block(
        weights.norm("norm1").folded_into(attention),
        weights.dense("attention.output.dense").scaled(weights["layer_scale1.lambda1"]),
        weights.norm("norm2").folded_into(weights.dense("mlp.fc1")),
        weights.dense("mlp.fc2").scaled(weights["layer_scale2.lambda1"]),
    )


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
