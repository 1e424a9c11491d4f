"""Prints `int8_resnet.PEAKS`: each layer's largest output, averaged over the photos given."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tensorflow as tf

from lil_tf.command import Parser
from lil_tf.settings import DETECTOR_SIZES
from lil_tf.vision import detr, layers
from lil_tf.vision.encoder import DETECTOR
from lil_tf.vision.pixels import read_pixels
from lil_tf.vision.pretrained import Weights
from lil_tf.vision.resnet import STRIDES, ResNet50


def _outputs(network: ResNet50, photo: Path) -> Iterator[tf.Tensor]:
    pixels, _ = read_pixels(tf.constant(photo.read_bytes()))
    yield (
        grid := network.pooled(
            layers.resize([pixels], DETECTOR_SIZES[0], layers.IMAGENET_MEAN, "float32")
        )
    )
    for stage, stride in zip(network.stages, STRIDES, strict=True):
        yield (shortcut := stage.shortcut(grid, stride))
        for block in [stage.first, *stage.later_blocks()]:
            yield (grid := tf.nn.relu(block.narrow(grid)))
            yield (grid := tf.nn.relu(block.mix(grid, stride if block is stage.first else 1)))
            yield (grid := tf.nn.relu(block.widen(grid) + shortcut))
            shortcut = grid


def main() -> None:
    parser = Parser("experiments.detector_peaks", __doc__)
    parser.add_argument("photos", type=Path, nargs="+")
    photos = parser.parse_args().photos
    network = ResNet50.of(Weights.open(DETECTOR.path()).under(detr.BACKBONE))
    peaks = [[np.abs(grid).max() for grid in _outputs(network, photo)] for photo in photos]
    print(", ".join(f"{peak:.2f}" for peak in np.mean(peaks, 0)))


if __name__ == "__main__":
    main()
