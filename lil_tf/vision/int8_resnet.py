"""The detector's ResNet-50 in 8-bit integers, from its first pooling to its last layer."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import tensorflow as tf

from lil_tf.vision.int8_dense import kernel_constant, rounded_kernel
from lil_tf.vision.layers import Convolution
from lil_tf.vision.resnet import STRIDES, ResNet50

# The usual largest output of each layer, in the order that they run. The detector's weights are
# pinned, so these are too. `python -m experiments.detector_peaks` measures them.
PEAKS = (
    2.64, 2.21, 1.05, 1.61, 2.00, 1.11, 1.91, 2.47, 1.20, 2.30, 2.47, 1.38, 2.06, 1.25, 1.97,
    0.76, 1.25, 2.82, 1.15, 1.15, 2.84, 1.10, 1.18, 2.78, 1.57, 1.94, 1.27, 1.92, 1.33, 1.14,
    1.85, 1.13, 1.03, 1.87, 1.34, 1.06, 1.95, 1.30, 1.25, 2.13, 1.66, 1.44, 2.49, 5.10, 1.72,
    1.67, 11.68, 1.63, 1.27, 13.00, 1.65, 1.84, 10.57,
)  # fmt: skip


class _Grid(NamedTuple):
    levels: tf.Tensor
    peak: float  # What the top level stands for.


class Int8ResNet50:
    """Stands in for a `ResNet50` in float32, and is made from one that holds arrays."""

    def __init__(self, network: ResNet50) -> None:
        self._network = network

    def __call__(self, pixels: tf.Tensor) -> tf.Tensor:
        peaks = iter(PEAKS)
        peak = next(peaks)
        levels = tf.minimum(self._network.pooled(pixels) * (255 / peak) + 0.5, 255)
        grid = _Grid(tf.bitcast(tf.cast(levels, tf.uint8), tf.quint8), peak)
        for stage, stride in zip(self._network.stages, STRIDES, strict=True):
            # The op that adds signed numbers adds them wrongly, so these are lifted above zero.
            lift = next(peaks)
            shortcut = _convolve(_lifted(stage.shortcut, lift), grid, 2 * lift, stride)
            first = stage.first._replace(widen=_lifted(stage.first.widen, -lift))
            grid = _bottleneck(first, grid, shortcut, peaks, stride)
            for block in stage.later_blocks():
                grid = _bottleneck(block, grid, grid, peaks)
        return tf.cast(tf.bitcast(grid.levels, tf.uint8), tf.float32) * (grid.peak / 255)


def _lifted(layer: Convolution, lift: float) -> Convolution:
    return Convolution(layer.kernel, layer.bias + lift)


def _bottleneck(
    block: Any, grid: _Grid, shortcut: _Grid, peaks: Iterator[float], stride: int = 1
) -> _Grid:
    grid = _convolve(block.narrow, grid, next(peaks))
    grid = _convolve(block.mix, grid, next(peaks), stride)
    return _convolve(block.widen, grid, next(peaks), plus=shortcut)


def _convolve(
    layer: Convolution, grid: _Grid, peak: float, stride: int = 1, plus: _Grid | None = None
) -> _Grid:
    """Ends with a ReLU. The result is written over `plus`."""
    op = tf.raw_ops.QuantizedConv2DWithBiasAndReluAndRequantize
    if plus is not None:
        adding = tf.raw_ops.QuantizedConv2DWithBiasSumAndReluAndRequantize
        op = partial(adding, summand=plus.levels, min_summand=0.0, max_summand=plus.peak)
    kernel, kernel_peaks = rounded_kernel(layer.kernel)
    margin = len(kernel) // 2
    levels, _, _ = op(
        input=grid.levels,
        filter=kernel_constant(kernel),
        bias=layer.bias,
        min_input=0.0,
        max_input=grid.peak,
        min_filter=-kernel_peaks,
        max_filter=kernel_peaks,
        min_freezed_output=0.0,
        max_freezed_output=peak,
        strides=[1, stride, stride, 1],
        padding="VALID",
        padding_list=[0, 0, margin, margin, margin, margin, 0, 0],
    )
    return _Grid(levels, peak)
