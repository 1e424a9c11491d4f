"""One graph of stock ops from a photo's bytes to its features, for every route."""

from typing import Protocol

import tensorflow as tf

from lil_tf.errors import InputError
from lil_tf.features import Features
from lil_tf.limits import MAX_OBJECTS
from lil_tf.vision.decoding import decode_photo, map_crops
from lil_tf.vision.detr import Detector
from lil_tf.vision.dinov2 import DinoV2
from lil_tf.vision.names import ENCODERS


class _Backbone(Protocol):
    def __call__(self, photo: tf.Tensor, boxes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The vector of the photo [D] and those of its objects [K, D]."""

    def describe(self, photo: tf.Tensor) -> tf.Tensor:
        """The vector of the photo alone."""


class Encoder:
    """A detector and a backbone. An export must track `variables`.

    Photos pass through the networks one at a time. So a photo's features are the same to the last
    bit whatever it is batched with, a bad photo costs nothing, and memory does not grow with B.
    """

    def __init__(self, name: str, detector: Detector, backbone: _Backbone) -> None:
        self.name = name
        self.feature_size = ENCODERS[name]
        parts = tf.nest.flatten([vars(detector), vars(backbone)])
        self.variables = [part for part in parts if isinstance(part, tf.Variable)]
        self._detector = detector
        self._backbone = backbone
        # Traced on first use, once for all the signatures of an export.
        self._encode = tf.function(
            self._encode_batch, [tf.TensorSpec([None], tf.string)], autograph=False
        )
        self._describe = tf.function(
            self._describe_regions,
            [tf.TensorSpec([], tf.string), tf.TensorSpec([None, 4])],
            autograph=False,
        )

    def encode(self, image_bytes: tf.Tensor) -> tuple[Features, tf.Tensor]:
        """string [B] -> features, and a string [B] that says why a row failed, or is empty.

        Unused slots and failed rows hold zeros.
        """
        return self._encode(image_bytes)

    def describe_regions(self, image_bytes: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
        """Scalar string, boxes [N, 4] -> [N, D]: each crop's vector, as if it were a whole photo.

        A bad photo gives zeros.
        """
        return self._describe(image_bytes, boxes)

    def _encode_batch(self, image_bytes: tf.Tensor) -> tuple[Features, tf.Tensor]:
        blank = Features(
            image=tf.zeros([self.feature_size]),
            objects=tf.zeros([MAX_OBJECTS, self.feature_size]),
            object_count=tf.constant(0),
            boxes=tf.zeros([MAX_OBJECTS, 4]),
            scores=tf.zeros([MAX_OBJECTS]),
            labels=tf.zeros([MAX_OBJECTS], tf.int32),
        )

        def encode_row(content: tf.Tensor) -> tuple[Features, tf.Tensor]:
            photo, error = decode_photo(content)
            return tf.cond(tf.equal(error, ""), lambda: self._features(photo), lambda: blank), error

        row = tf.nest.map_structure(tf.TensorSpec.from_tensor, blank), tf.TensorSpec([], tf.string)
        return tf.map_fn(encode_row, image_bytes, fn_output_signature=row, parallel_iterations=1)

    def _features(self, photo: tf.Tensor) -> Features:
        boxes, scores, labels = self._detector(photo)
        image, objects = self._backbone(photo, boxes)
        return Features(
            image, _padded(objects), tf.size(scores), *map(_padded, (boxes, scores, labels))
        )

    def _describe_regions(self, image_bytes: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
        photo, error = decode_photo(image_bytes)
        vectors = map_crops(self._backbone.describe, photo, boxes, self.feature_size)
        return tf.where(tf.equal(error, ""), vectors, 0.0)


def load_encoder(name: str, weights: str | None = None, precision: str = "float32") -> Encoder:
    """Downloads the networks on first use. `weights` is a local file of VGG16's."""
    if name not in ENCODERS:
        raise InputError(f"unknown encoder {name!r}: choose one of {', '.join(ENCODERS)}")
    if precision not in ("float32", "bfloat16"):
        raise InputError(f"unknown precision {precision!r}: choose float32 or bfloat16")
    if weights is not None and name != "vgg16":
        raise InputError(f"a weights file is for vgg16 only: {name} downloads its own")
    dtype = tf.as_dtype(precision)
    backbone: _Backbone
    if name == "vgg16":
        from lil_tf.vision.vgg16 import Vgg16  # Only this one needs Keras.

        backbone = Vgg16(weights, dtype)
    else:
        backbone = DinoV2(name, dtype)
    return Encoder(name, Detector(dtype), backbone)


def _padded(rows: tf.Tensor) -> tf.Tensor:
    padding = [[0, MAX_OBJECTS - tf.shape(rows)[0]]] + [[0, 0]] * (rows.shape.rank - 1)
    return tf.ensure_shape(tf.pad(rows, padding), [MAX_OBJECTS, *rows.shape[1:]])
