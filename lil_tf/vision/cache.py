"""Features already computed, kept by the photo's content, so that none is encoded twice."""

import hashlib
import logging
from typing import Any

import numpy as np

from lil_tf import storage
from lil_tf.cache_limit import SizeLimit
from lil_tf.errors import InputError
from lil_tf.features import PhotoFeatures
from lil_tf.settings import FIXED_PRECISIONS
from lil_tf.vision.encoder import DETECTOR, Encoder

_VERSION = "2"  # Raise it when a change to decoding or to a network changes any features.

Arrays = dict[str, np.ndarray]


class Shelf:
    """One small file a photo. Processes may share it, and anything in it may be deleted."""

    def __init__(self, folder: str | None, limit: SizeLimit | None = None) -> None:
        self._folder, self._limit, self._writable = folder, limit, True

    def get(self, key: str | None) -> Arrays | None:
        if self._folder is None or key is None:
            return None
        try:
            arrays = storage.read_arrays(path := self._path(key))
        except InputError:  # Absent or damaged: either way it is computed and written again.
            return None
        storage.touch(path)
        return arrays

    def put(self, key: str | None, arrays: dict[str, Any]) -> None:
        if self._folder is None or key is None or not self._writable:
            return
        try:
            storage.write_arrays(path := self._path(key), arrays, durable=False)
            if self._limit:
                self._limit.count(path)
        except InputError as error:
            self._writable = False
            logging.getLogger("lil_tf").warning("Warning: features are not cached: %s", error)

    def _path(self, key: str) -> str:
        return f"{self._folder}/{key[:2]}/{key}.npz"


class FeatureCache:
    """The precision "auto" takes the most exact features that any precision has made."""

    def __init__(self, encoder: Encoder) -> None:
        objects = "whole-photo" if encoder.fast else "own-objects"
        if encoder.needs_detr:
            objects = f"detr-{DETECTOR.digest}-{encoder.detector_size}"
        self._shelves = {
            precision: _shelf(f"{objects}-{precision}", f"{encoder.name}-{encoder.digest}")
            for precision in FIXED_PRECISIONS
            if encoder.precision in ("auto", precision)
        }

    def get(self, key: str | None) -> PhotoFeatures | None:
        found = (shelf.get(key) or {} for shelf in self._shelves.values())
        whole = (arrays for arrays in found if arrays.keys() == set(PhotoFeatures._fields))
        return next((PhotoFeatures(**arrays) for arrays in whole), None)

    def put(self, key: str | None, features: PhotoFeatures, precision: str = "float32") -> None:
        self._shelves[precision].put(key, features._asdict())

    @staticmethod
    def key(content: bytes) -> str:
        return hashlib.sha256(content).hexdigest()[:32]


def thumbnail_shelf() -> Shelf:
    return _shelf("pixels", "thumbnails")


def _shelf(kind: str, name: str) -> Shelf:
    root = storage.cache_folder()
    limit = SizeLimit(root) if root and storage.is_local(root) else None
    return Shelf(root and storage.join(root, _VERSION, kind, name), limit)
