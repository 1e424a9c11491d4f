"""Encodes any number of photos, lazily and in order, through the cache."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from lil_tf.features import PhotoFeatures
from lil_tf.hardware import count_photos_at_once, has_gpu
from lil_tf.vision.cache import FeatureCache
from lil_tf.vision.contents import PhotoSource, is_path, read_content
from lil_tf.vision.encoder import Encoder
from lil_tf.vision.networks import BATCH_SIZE
from lil_tf.vision.pictures import Unreadable, decodable
from lil_tf.vision.pixels import read_pixels

_READ_OP_BY_OP = 3
# int8 takes long to start. "auto" turns to it once it would have won that time back.
_INT8_AFTER = {"float32": 20, "bfloat16": 100}
_INT8_FOR = 32  # A job that is known to have so many photos need load no other precision first.


class _Unseen(NamedTuple):
    """A photo that is decoded, and has yet to go through the networks."""

    key: str | None
    pixels: tf.Tensor


class Encoding:
    """`computed` counts the photos that were not in the cache.

    A GPU takes photos in batches. On a CPU, one photo's products are large enough.
    """

    def __init__(self, encoder: Encoder, cache_bytes: bool = False) -> None:
        """`cache_bytes` is for photos that come as bytes and yet last, as those in shards do."""
        self.encoder, self.computed, self._cache_bytes = encoder, 0, cache_bytes
        self._cache = FeatureCache(encoder)
        self._batch_size = BATCH_SIZE if has_gpu() else 1
        self._lock, self._in_use = threading.Lock(), encoder
        self._expected = 0

    def expect(self, photos: int) -> None:
        """Says how many are to come, by which "auto" chooses its precision."""
        self._expected = photos

    def each(
        self, photos: Iterable[PhotoSource], meanwhile: Callable[[], None] | None = None
    ) -> Iterator[PhotoFeatures | str]:
        """Yields each photo's features, or the reason why it has none.

        Each photo is decoded in a call of its own, so that no damage can fail another, and while
        others are in the networks. `meanwhile` is called once the first has begun.
        """
        with closing(self._begun(photos, meanwhile)) as begun:
            while batch := list(islice(begun, self._batch_size)):
                unseen = [photo for photo in batch if isinstance(photo, _Unseen)]
                seen = iter(self._through_the_networks(unseen) if unseen else [])
                yield from (next(seen) if isinstance(own, _Unseen) else own for own in batch)

    def _begun(
        self, photos: Iterable[PhotoSource], meanwhile: Callable[[], None] | None
    ) -> Generator[PhotoFeatures | str | _Unseen, None, None]:
        pool = ThreadPoolExecutor(at_once := count_photos_at_once())
        pending: deque[Future[PhotoFeatures | str | _Unseen]] = deque()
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
                if len(pending) > max(at_once, self._batch_size):
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def _encode(self, content: bytes, cached: bool) -> PhotoFeatures | str | _Unseen:
        """Only files are cached. A stream of video frames would fill the disk."""
        key = self._cache.key(content) if cached else None
        if known := self._cache.get(key):
            return known
        networks = self._loaded().networks
        try:
            # Tracing every format's reader takes longer than reading a few photos op by op.
            read = networks.pixels if self.computed >= _READ_OP_BY_OP else read_pixels
            pixels, error = read(tf.constant(decodable(content)))
        except Unreadable as unreadable:
            return str(unreadable)
        except tf.errors.InvalidArgumentError as failure:
            if "Decode" not in failure.message:  # Not this photo's fault, so not a skip.
                raise
            return "damaged: its pixels cannot be decoded"
        if reason := error.numpy().decode():
            return reason
        unseen = _Unseen(key, pixels)
        return unseen if self._batch_size > 1 else self._through_the_networks([unseen])[0]

    def _through_the_networks(self, photos: list[_Unseen]) -> list[PhotoFeatures]:
        # One size of batch has one set of kernels, which round a photo in one way.
        pixels = [photo.pixels for photo in photos + photos[:1] * (self._batch_size - len(photos))]
        encoder = self._loaded()
        seen = encoder.networks.see(pixels)[: len(photos)]
        features = [PhotoFeatures(*map(np.asarray, own)) for own in seen]
        for photo, own in zip(photos, features, strict=True):
            self._cache.put(photo.key, own, encoder.dtype)
        with self._lock:
            self.computed += len(photos)
        return features

    def _loaded(self) -> Encoder:
        with self._lock:
            own = self._in_use
            is_long = not self.computed and self._expected >= _INT8_FOR
            is_due = own.precision == "auto" and (
                is_long or self.computed >= _INT8_AFTER[own.dtype]
            )
            if is_due and not own.obstacle_to_int8():
                own = self._in_use = replace(own, precision="int8")
            _ = own.networks  # Under the lock, so that they are loaded once.
            return own
