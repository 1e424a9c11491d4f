"""One graph of stock ops from a photo's bytes to its features, for every route."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, Protocol

import tensorflow as tf

from lil_tf.features import Features, PhotoFeatures
from lil_tf.graph_cache import CachedGraph
from lil_tf.graphs import traced
from lil_tf.limits import MAX_OBJECTS
from lil_tf.vision.detr import Detector, WholePhoto
from lil_tf.vision.layers import Vectors
from lil_tf.vision.pixels import read_pixels

BATCH_SIZE = 8


class Backbone(Protocol):
    """Is made from the path of its weights and a dtype, and keeps its variables in attributes."""

    def __call__(self, photos: Sequence[tf.Tensor], boxes: Sequence[tf.Tensor]) -> list[Vectors]:
        """Each uint8 [height, width, 3], and its boxes [K, 4]. No photo may affect another."""


class Networks:
    """Two stages, each traced on first use. An export must track `variables`.

    `see` takes lists of one photo, or of BATCH_SIZE. `encode` passes photos
    through one at a time. So a photo's features are the same to the last bit whatever it is sent
    with, a bad photo costs nothing, and memory does not grow with B.
    """

    def __init__(
        self,
        load_detector: Callable[[], Detector | WholePhoto] | None,
        load_backbone: Callable[[], Any],
        width: int,
        fuse: bool = True,
        cached_as: Any = None,
    ) -> None:
        """Both load in the background. With no detector, the backbone finds the objects.

        With `cached_as`, which must tell these networks from any others, their graph is kept.
        """
        self.width, pool = width, ThreadPoolExecutor(2)
        self._loading: list[Future[Any]] = [
            pool.submit(load) for load in (load_detector, load_backbone) if load
        ]
        pool.shutdown(wait=False)
        pixels, fused = tf.TensorSpec([None, None, 3], tf.uint8), partial(traced, fuse=fuse)
        cached = CachedGraph("pixels", outputs=(0, 0))
        self.pixels = traced(read_pixels, [tf.TensorSpec([], tf.string)], cached=cached)
        one = CachedGraph(cached_as, [PhotoFeatures._make(range(5))], lambda: self.variables)
        self._see = {
            1: fused(self._through, [[pixels]], cached=one if cached_as else None),
            BATCH_SIZE: fused(self._through, [[pixels] * BATCH_SIZE]),
        }
        self.encode = fused(self._encode, [tf.TensorSpec([None], tf.string)])

    @property
    def variables(self) -> list[tf.Variable]:
        parts = tf.nest.flatten([vars(network.result()) for network in self._loading])
        return [part for part in parts if isinstance(part, tf.Variable)]

    def see(self, photos: list[tf.Tensor]) -> list[PhotoFeatures]:
        return self._see[len(photos)](photos)

    def _through(self, photos: list[tf.Tensor]) -> list[PhotoFeatures]:
        if len(self._loading) == 1:
            return self._loading[0].result().features(photos)
        detections = self._loading[0].result()(photos)
        backbone: Backbone = self._loading[1].result()
        vectors = backbone(photos, [found.boxes for found in detections])
        return [PhotoFeatures(*own, *found) for own, found in zip(vectors, detections, strict=True)]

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
        [(image, objects, boxes, scores, labels)] = self.see([photo])
        return Features(
            image, _padded(objects), tf.size(scores), *map(_padded, (boxes, scores, labels))
        )


def _padded(rows: tf.Tensor) -> tf.Tensor:
    padding = [[0, MAX_OBJECTS - tf.shape(rows)[0]]] + [[0, 0]] * (rows.shape.rank - 1)
    return tf.ensure_shape(tf.pad(rows, padding), [MAX_OBJECTS, *rows.shape[1:]])
