"""What the page learns of one photo: its preview and its description. Raises Unreadable."""

import threading
from functools import lru_cache

import tensorflow as tf

from lil_tf.features import PhotoFeatures
from lil_tf.inference.captioner import Captioner, PhotoDescription
from lil_tf.vision.contents import Unreadable, read_photo
from lil_tf.vision.previews import small_jpeg

_PREVIEW_SIDE = 1024
_REMEMBERED_PHOTOS = 200

_decoding = threading.Lock()  # A large photo takes gigabytes to decode.


class Describer:
    def __init__(self, captioner: Captioner) -> None:
        self._captioner = captioner
        self._one_at_a_time = threading.Lock()
        self._remembered = lru_cache(_REMEMBERED_PHOTOS)(lambda path, _: self.features(path))

    def features(self, photo: str | bytes) -> PhotoFeatures:
        with self._one_at_a_time:
            (features,) = self._captioner.encode([photo])
        if isinstance(features, str):
            raise Unreadable(features)
        return features

    def features_of_file(self, path: str) -> PhotoFeatures:
        """Remembers the last photos, so that a change of length encodes none again."""
        return self._remembered(path, file_version(path))

    def describe(self, features: PhotoFeatures, length: str) -> PhotoDescription:
        with self._one_at_a_time:
            (description,) = self._captioner.stream([features], objects=True, length=length)
        if description.error:
            raise Unreadable(description.error)
        return description


def file_version(path: str) -> str:
    try:
        stat = tf.io.gfile.stat(path)
    except tf.errors.NotFoundError:
        raise Unreadable("the file does not exist") from None
    return f"{stat.mtime_nsec}-{stat.length}"


def preview(photo: str | bytes) -> bytes:
    with _decoding:
        return small_jpeg(read_photo(photo), _PREVIEW_SIDE)
