"""The paper's features: VGG16's fc7 layer, of the photo and of each object's crop."""

import os

import keras
import numpy as np
import tensorflow as tf

from lil_tf.errors import InputError
from lil_tf.vision.decoding import map_crops
from lil_tf.vision.layers import Convolution, Dense, frozen, resize
from lil_tf.vision.names import ENCODERS

_SIDE = 224
_MEAN = np.array([123.68, 116.779, 103.939], np.float32)
_FILE = "vgg16_weights_tf_dim_ordering_tf_kernels.h5"


class Vgg16:
    def __init__(self, weights: str | None, dtype: tf.DType) -> None:
        self._dtype = dtype
        model = _load(weights)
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

    def __call__(self, photo: tf.Tensor, boxes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return self.describe(photo), map_crops(self.describe, photo, boxes, ENCODERS["vgg16"])

    def describe(self, photo: tf.Tensor) -> tf.Tensor:
        grid = tf.reverse(resize(photo, _SIDE, _MEAN, self._dtype), [3])  # It was trained on BGR.
        for block in self._blocks:
            for convolution in block:
                grid = tf.nn.relu(convolution(grid))
            grid = tf.nn.max_pool2d(grid, 2, 2, "VALID")
        vector = tf.reshape(grid, [1, -1])
        for dense in self._dense:
            vector = tf.nn.relu(dense(vector))
        return tf.cast(vector[0], tf.float32)


def _load(weights: str | None) -> keras.Model:
    if weights is not None and not os.path.isfile(weights):
        raise InputError(f"{weights} is not a local file. VGG16 needs Keras's {_FILE}.")
    try:
        return keras.applications.VGG16(weights=weights or "imagenet")
    except Exception as error:  # Keras reports a failed download as a bare Exception.
        problem = f"cannot load {weights}" if weights else "cannot download VGG16's weights"
        raise InputError(
            f"{problem}: {error}\nGet Keras's {_FILE} and give it as the encoder's weights, or "
            "put it in ~/.keras/models."
        ) from None
