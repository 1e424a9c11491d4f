"""What the page learns of one photo: its preview and its description. Raises Unreadable."""

import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import tensorflow as tf

from lil_tf.features import PhotoFeatures
from lil_tf.finding.finder import Finder, Ranking
from lil_tf.inference.captioner import Captioner, PhotoDescription
from lil_tf.vision.contents import Unreadable, read_photo
from lil_tf.vision.previews import small_jpeg

_PREVIEW_SIDE = 1024
_REMEMBERED_PHOTOS = 200
_KEYWORDS, _FOUND_PHOTOS = 8, 40
_SECONDS_FOR_NEW_PHOTOS = 5.0  # Then the page hears how far it has got.

_decoding = threading.Lock()  # A large photo takes gigabytes to decode.


class Describer:
    def __init__(self, captioner: Captioner, runs: Sequence[str] | None, **options: Any) -> None:
        """With the names of its `runs`, searches share the index of `lil-tf find`."""
        self._captioner, self._options = captioner, options
        self._finder = lru_cache(4)(lambda folder: Finder(folder, runs, lambda: captioner))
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
        keywords = _KEYWORDS if self._captioner.has_lexicon else 0
        with self._one_at_a_time:
            (description,) = self._captioner.stream(
                [features], objects=True, length=length, keywords=keywords, **self._options
            )
        if description.error:
            raise Unreadable(description.error)
        return description

    def search(self, folder: str, words: str) -> tuple[Ranking, int]:
        """Also returns how many photos it has yet to look at."""
        with self._one_at_a_time:
            finder = self._finder(folder)
            left = finder.update(_SECONDS_FOR_NEW_PHOTOS)
            return finder.search(words, top=_FOUND_PHOTOS), left


def file_version(path: str) -> str:
    try:
        stat = tf.io.gfile.stat(path)
    except tf.errors.NotFoundError:
        raise Unreadable("the file does not exist") from None
    return f"{stat.mtime_nsec}-{stat.length}"


def preview(photo: str | bytes) -> bytes:
    with _decoding:
        return small_jpeg(read_photo(photo), _PREVIEW_SIDE)
