"""ResNet-50, the detector's first half, with batch normalisation folded into its convolutions."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from lil_tf.vision.layers import IMAGENET_DEVIATION, Convolution, through
from lil_tf.vision.pretrained import Weights

_DEPTHS = (3, 4, 6, 3)
_EPSILON = 1e-5
STRIDES = (1, 2, 2, 2)


class ResNet50(NamedTuple):
    """Pixels less their mean [B, side, side, 3] -> [B, side / 32, side / 32, 2048]"""

    stem: Convolution
    stages: list["_Stage"]

    @classmethod
    def of(cls, weights: Weights) -> "ResNet50":
        stem = _folded(weights, "conv1", "bn1")
        return cls(
            Convolution(stem.kernel / IMAGENET_DEVIATION[:, None], stem.bias),
            [_stage(weights.under(f"layer{i + 1}"), depth) for i, depth in enumerate(_DEPTHS)],
        )

    def pooled(self, pixels: tf.Tensor) -> tf.Tensor:
        # After a ReLU, padding with zeros cannot change a maximum.
        grid = tf.pad(tf.nn.relu(self.stem(pixels, 2)), [[0, 0], [1, 0], [1, 0], [0, 0]])
        return tf.nn.max_pool2d(grid, 3, 2, "VALID")

    def __call__(self, pixels: tf.Tensor) -> tf.Tensor:
        grid = self.pooled(pixels)
        for stage, stride in zip(self.stages, STRIDES, strict=True):
            grid = stage.first(grid, stage.shortcut(grid, stride), stride)
            grid = through(stage.rest, lambda block, grid: block(grid, grid), grid)
        return grid


class _Bottleneck(NamedTuple):
    narrow: Convolution
    mix: Convolution
    widen: Convolution

    def __call__(self, grid: tf.Tensor, shortcut: tf.Tensor, stride: int = 1) -> tf.Tensor:
        grid = tf.nn.relu(self.mix(tf.nn.relu(self.narrow(grid)), stride))
        return tf.nn.relu(self.widen(grid) + shortcut)


class _Stage(NamedTuple):
    shortcut: Convolution
    first: _Bottleneck
    rest: _Bottleneck  # Stacked.

    def later_blocks(self) -> list[_Bottleneck]:
        return [_Bottleneck(*layers) for layers in zip(*map(_unstacked, self.rest), strict=True)]


def _unstacked(layer: Convolution) -> list[Convolution]:
    return list(map(Convolution, layer.kernel, layer.bias))


def _stage(weights: Weights, depth: int) -> _Stage:
    first, *rest = (
        _Bottleneck(*(_folded(weights, f"{block}.conv{i}", f"{block}.bn{i}") for i in (1, 2, 3)))
        for block in range(depth)
    )
    stacked = tf.nest.map_structure(lambda *arrays: np.array(arrays), *rest)
    return _Stage(_folded(weights, "0.downsample.0", "0.downsample.1"), first, stacked)


def _folded(weights: Weights, convolution: str, norm: str) -> Convolution:
    scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + _EPSILON)
    bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
    return Convolution(weights[f"{convolution}.weight"].transpose(2, 3, 1, 0) * scale, bias)
