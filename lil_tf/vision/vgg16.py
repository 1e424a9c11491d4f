"""The paper's features: VGG16's fc7 layer, of the photo and of each object's crop."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from lil_tf.errors import InputError
from lil_tf.vision.layers import Convolution, Dense, Vectors, frozen, resize
from lil_tf.vision.pixels import map_crops

_SIDE = 224
_WIDTH = 4096
_MEAN = np.array([123.68, 116.779, 103.939], np.float32)


class Vgg16:
    def __init__(self, path: str, dtype: tf.DType) -> None:
        self._dtype = dtype
        model = _load(path)
        self._blocks = [
            [
                frozen(Convolution(*layer.get_weights()), dtype)
                for layer in model.layers
                if layer.name.startswith(f"block{block}_conv")
            ]
            for block in range(1, 6)
        ]
        self._dense = [
            frozen(Dense(*model.get_layer(name).get_weights()), dtype) for name in ("fc1", "fc2")
        ]

    def __call__(self, photos: Sequence[tf.Tensor], boxes: Sequence[tf.Tensor]) -> list[Vectors]:
        return [
            (self.describe(photo), map_crops(self.describe, photo, own, _WIDTH))
            for photo, own in zip(photos, boxes, strict=True)
        ]

    def describe(self, photo: tf.Tensor) -> tf.Tensor:
        grid = tf.reverse(resize([photo], _SIDE, _MEAN, self._dtype), [3])  # It was trained on BGR.
        for block in self._blocks:
            for convolution in block:
                grid = tf.nn.relu(convolution(grid))
            grid = tf.nn.max_pool2d(grid, 2, 2, "VALID")
        vector = tf.reshape(grid, [1, -1])
        for dense in self._dense:
            vector = tf.nn.relu(dense(vector))
        return tf.cast(vector[0], tf.float32)


def _load(path: str) -> keras.Model:
    try:
        return keras.applications.VGG16(weights=path)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot load {path} as Keras's VGG16: {error}") from None
