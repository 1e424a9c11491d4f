"""DINOv2 (Oquab et al. 2023): one pass describes the photo and all of its objects."""

import math

import numpy as np
import tensorflow as tf

from lil_tf.vision.layers import (
    Dense,
    LayerNorm,
    attend,
    frozen,
    resize,
    split_heads,
    standardise,
)
from lil_tf.vision.pretrained import Weights, load_weights, under

_PATCH = 14
_GRID = 16
_HEAD_SIZE = 64
_LAYERS = 12
_EPSILON = 1e-6


class DinoV2(tf.Module):
    def __init__(self, name: str, dtype: tf.DType) -> None:
        super().__init__()
        weights = load_weights(f"facebook/{name}")
        self._dtype = dtype
        patches = under(weights, "embeddings.patch_embeddings.projection")
        kernel = patches["weight"].transpose(0, 2, 3, 1)
        self._embedding = Dense(kernel.reshape(len(kernel), -1), patches["bias"], dtype)
        positions = weights["embeddings.position_embeddings"][0]
        self._class_token = frozen(weights["embeddings.cls_token"][0] + positions[0], dtype)
        self._positions = frozen(_resampled(positions[1:]), dtype)
        self._blocks = [_Block(under(weights, f"encoder.layer.{i}"), dtype) for i in range(_LAYERS)]
        self._norm = LayerNorm(weights["layernorm.weight"], weights["layernorm.bias"], _EPSILON)

    def __call__(self, photo: tf.Tensor, boxes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The class token [D], and for each box the mean of the patches that it covers [K, D]."""
        tokens = self.tokens(photo)
        left, top, right, bottom = tf.unstack(boxes, 4, axis=1)
        shares = _shares(top, bottom)[:, :, None] * _shares(left, right)[:, None, :]
        return tokens[0], tf.matmul(tf.reshape(shares, [-1, _GRID * _GRID]), tokens[1:])

    def describe(self, photo: tf.Tensor) -> tf.Tensor:
        return self.tokens(photo)[0]

    def tokens(self, photo: tf.Tensor) -> tf.Tensor:
        """uint8 [height, width, 3] -> the class token, then the patches row by row: [257, D]."""
        pixels = tf.cast(standardise(resize(photo, _GRID * _PATCH)), self._dtype)
        patches = tf.transpose(tf.reshape(pixels, [_GRID, _PATCH, _GRID, -1]), [0, 2, 1, 3])
        patches = self._embedding(tf.reshape(patches, [_GRID * _GRID, -1])) + self._positions
        tokens = tf.concat([self._class_token, patches], 0)
        for block in self._blocks:
            tokens = block(tokens)
        return self._norm(tf.cast(tokens, tf.float32))


class _Block(tf.Module):
    def __init__(self, weights: Weights, dtype: tf.DType) -> None:
        super().__init__()

        def scaled(name: str, scale: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return weights[f"{name}.weight"] * scale[:, None], weights[f"{name}.bias"] * scale

        self._norms = [
            LayerNorm(weights[f"{name}.weight"], weights[f"{name}.bias"], _EPSILON)
            for name in ("norm1", "norm2")
        ]
        parts = [
            scaled(f"attention.attention.{name}", np.array([scale], np.float32))
            for name, scale in [("query", _HEAD_SIZE**-0.5), ("key", 1), ("value", 1)]
        ]
        weight, bias = map(np.concatenate, zip(*parts, strict=True))
        self._projections = Dense(weight, bias, dtype)
        self._output = Dense(
            *scaled("attention.output.dense", weights["layer_scale1.lambda1"]), dtype
        )
        self._expand = Dense(weights["mlp.fc1.weight"], weights["mlp.fc1.bias"], dtype)
        self._contract = Dense(*scaled("mlp.fc2", weights["layer_scale2.lambda1"]), dtype)

    def __call__(self, tokens: tf.Tensor) -> tf.Tensor:
        projections = self._projections(self._norms[0](tokens))
        heads = split_heads(projections, projections.shape[1] // _HEAD_SIZE)
        tokens = self._output(attend(*tf.split(heads, 3))) + tokens
        return self._contract(tf.nn.gelu(self._expand(self._norms[1](tokens)))) + tokens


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
