"""One graph of stock ops from a photo's bytes to its features, for every route."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, Protocol

import tensorflow as tf

from lil_tf.features import Features
from lil_tf.graphs import traced
from lil_tf.limits import MAX_OBJECTS
from lil_tf.vision.detr import Detections, Detector, WholePhoto
from lil_tf.vision.layers import Vectors
from lil_tf.vision.pixels import read_pixels

BATCH_SIZE = 8


class Backbone(Protocol):
    """Is made from the path of its weights and a dtype, and keeps its variables in attributes."""

    def __call__(self, photos: Sequence[tf.Tensor], boxes: Sequence[tf.Tensor]) -> list[Vectors]:
        """Each uint8 [height, width, 3], and its boxes [K, 4]. No photo may affect another."""


class Networks:
    """Three stages, each traced on first use. An export must track `variables`.

    `detect` and `describe` take lists of one photo, or of BATCH_SIZE. `encode` passes photos
    through one at a time. So a photo's features are the same to the last bit whatever it is sent
    with, a bad photo costs nothing, and memory does not grow with B.
    """

    def __init__(
        self,
        load_detector: Callable[[], Detector | WholePhoto],
        load_backbone: Callable[[], Backbone],
        width: int,
    ) -> None:
        """Both load in the background, side by side, and a stage waits only for its own."""
        self.width, pool = width, ThreadPoolExecutor(2)
        detector, backbone = self._loading = pool.submit(load_detector), pool.submit(load_backbone)
        pool.shutdown(wait=False)
        pixels, boxes = tf.TensorSpec([None, None, 3], tf.uint8), tf.TensorSpec([None, 4])
        self.pixels = traced(read_pixels, [tf.TensorSpec([], tf.string)])
        fused, sizes = partial(traced, fuse=True), (1, BATCH_SIZE)
        self._detect = {n: fused(_once_loaded(detector), [[pixels] * n]) for n in sizes}
        self._describe = {
            n: fused(_once_loaded(backbone), [[pixels] * n, [boxes] * n]) for n in sizes
        }
        self.encode = fused(self._encode, [tf.TensorSpec([None], tf.string)])

    @property
    def variables(self) -> list[tf.Variable]:
        parts = tf.nest.flatten([vars(network.result()) for network in self._loading])
        return [part for part in parts if isinstance(part, tf.Variable)]

    def detect(self, photos: list[tf.Tensor]) -> list[Detections]:
        return self._detect[len(photos)](photos)

    def describe(self, photos: list[tf.Tensor], boxes: list[tf.Tensor]) -> list[Vectors]:
        return self._describe[len(photos)](photos, boxes)

    def _encode(self, image_bytes: tf.Tensor) -> tuple[Features, tf.Tensor]:
        """string [B] -> features, and a string [B] that says why a row failed, or is empty.

        Unused slots and failed rows hold zeros.
        """
        blank = Features(
            image=tf.zeros([self.width]),
            objects=tf.zeros([MAX_OBJECTS, self.width]),
            object_count=tf.constant(0),
            boxes=tf.zeros([MAX_OBJECTS, 4]),
            scores=tf.zeros([MAX_OBJECTS]),
            labels=tf.zeros([MAX_OBJECTS], tf.int32),
        )

        def encode_row(content: tf.Tensor) -> tuple[Features, tf.Tensor]:
            photo, error = self.pixels(content)
            return tf.cond(tf.equal(error, ""), lambda: self._features(photo), lambda: blank), error

        row = tf.nest.map_structure(tf.TensorSpec.from_tensor, blank), tf.TensorSpec([], tf.string)
        return tf.map_fn(encode_row, image_bytes, fn_output_signature=row, parallel_iterations=1)

    def _features(self, photo: tf.Tensor) -> Features:
        [(boxes, scores, labels)] = self.detect([photo])
        [(image, objects)] = self.describe([photo], [boxes])
        return Features(
            image, _padded(objects), tf.size(scores), *map(_padded, (boxes, scores, labels))
        )


def _once_loaded(network: Future[Any]) -> Callable[..., Any]:
    return lambda *inputs: network.result()(*inputs)


def _padded(rows: tf.Tensor) -> tf.Tensor:
    padding = [[0, MAX_OBJECTS - tf.shape(rows)[0]]] + [[0, 0]] * (rows.shape.rank - 1)
    return tf.ensure_shape(tf.pad(rows, padding), [MAX_OBJECTS, *rows.shape[1:]])
