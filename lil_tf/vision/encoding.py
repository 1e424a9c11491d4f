"""Encodes any number of photos, lazily and in order, through the cache."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import tensorflow as tf

from lil_tf.features import PhotoFeatures
from lil_tf.vision.cache import Arrays, FeatureCache
from lil_tf.vision.contents import PhotoSource, is_path, read_content
from lil_tf.vision.encoder import Encoder
from lil_tf.vision.networks import Networks
from lil_tf.vision.pictures import Unreadable, decodable, is_corrected
from lil_tf.vision.pixels import read_pixels

_PHOTOS_AT_ONCE = 3


class Encoding:
    """`computed` counts the photos that were not in the cache."""

    def __init__(self, encoder: Encoder, cache_bytes: bool = False) -> None:
        """`cache_bytes` is for photos that come as bytes and yet last, as those in shards do."""
        self.encoder, self.computed, self._cache_bytes = encoder, 0, cache_bytes
        self._cache = FeatureCache(encoder)
        self._lock = threading.Lock()

    def each(
        self, photos: Iterable[PhotoSource], meanwhile: Callable[[], None] | None = None
    ) -> Iterator[PhotoFeatures | str]:
        """Yields each photo's features, or the reason why it has none.

        Each photo is a call of its own, so that no damage can fail another. A few run at once: one
        is decoded while others are in the networks. `meanwhile` is called once the first has begun.
        """
        pool = ThreadPoolExecutor(_PHOTOS_AT_ONCE)
        pending: deque[Future[PhotoFeatures | str]] = deque()
        try:
            for photo in photos:
                # Read here and now: the caller may close a file or refill an array straight after.
                try:
                    cached = self._cache_bytes or is_path(photo)
                    pending.append(pool.submit(self._encode, read_content(photo), cached))
                except Unreadable as reason:
                    pending.append(pool.submit(str, reason))
                if meanwhile:
                    meanwhile()
                    meanwhile = None
                if len(pending) > _PHOTOS_AT_ONCE:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def _encode(self, content: bytes, cached: bool) -> PhotoFeatures | str:
        """Only files are cached. A stream of video frames would fill the disk."""
        key = self._cache.key(content) if cached else None
        if key and is_corrected(content):  # Earlier releases kept the stored tones' features.
            key += "-corrected"
        detections = self._cache.detections.get(key)
        vectors = detections and self._cache.vectors.get(key)
        if detections and vectors and len(vectors["objects"]) == len(detections["boxes"]):
            return PhotoFeatures(**vectors, **detections)
        networks = self._networks()
        try:
            # Tracing every format's reader takes longer than reading a few photos op by op.
            read = networks.pixels if self.computed >= _PHOTOS_AT_ONCE else read_pixels
            pixels, error = read(tf.constant(decodable(content)))
        except Unreadable as unreadable:
            return str(unreadable)
        except tf.errors.InvalidArgumentError as failure:
            if "Decode" not in failure.message:  # Not this photo's fault, so not a skip.
                raise
            return "damaged: its pixels cannot be decoded"
        if reason := error.numpy().decode():
            return reason
        if not detections:
            detections = _arrays(networks.detect(pixels)._asdict())
            self._cache.detections.put(key, detections)
        image, objects = networks.describe(pixels, detections["boxes"])
        vectors = _arrays({"image": image, "objects": objects})
        self._cache.vectors.put(key, vectors)
        with self._lock:
            self.computed += 1
        return PhotoFeatures(**vectors, **detections)

    def _networks(self) -> Networks:
        with self._lock:
            return self.encoder.networks


def _arrays(tensors: dict[str, tf.Tensor]) -> Arrays:
    return {name: np.asarray(tensor) for name, tensor in tensors.items()}
