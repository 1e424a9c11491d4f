"""Where features come from: a folder of photos, or a features file."""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import tensorflow as tf

from lil_tf import storage
from lil_tf.captions.entries import Skipped, excerpt
from lil_tf.data.copies import thumbnails_of
from lil_tf.data.feature_file import read_feature_file
from lil_tf.errors import InputError
from lil_tf.features import PhotoFeatures
from lil_tf.settings import DETECTOR_SIZES
from lil_tf.vision.cache import FeatureCache
from lil_tf.vision.contents import Unreadable, is_path, read_photo
from lil_tf.vision.encoder import Encoder
from lil_tf.vision.encoding import Encoding
from lil_tf.vision.files import list_folder


class Source(Protocol):
    path: str
    names: list[str]
    passed_over: Sequence[Skipped]
    encoder: str | None
    encoder_digest: str | None  # Of the encoder's weights, where they are known.
    detector_size: int
    feature_size: int
    settings: dict[str, Any]  # All that decides the features, other than the photos.

    @property
    def encoded(self) -> int:
        """How many photos have gone through the encoder so far."""

    def digests(self, names: Sequence[str]) -> list[str]:
        """Equal for equal photos, and "" for one that cannot be read."""

    def thumbnails(self, names: Sequence[str]) -> list[bytes]:
        """Alike for copies of a photo, and empty where there are no pixels to be had."""

    def load(self) -> None:
        """Gets ready for `features`. This may be slow, and may fail."""

    def features(self, names: Sequence[str]) -> Iterator[PhotoFeatures | str]:
        """For each photo its features, or why it has none."""


class PhotosByName:
    """Photos by name, each a path or the bytes of a file."""

    passed_over: Sequence[Skipped] = ()

    def __init__(
        self, path: str, photos: Mapping[str, str | bytes], encoder: Encoder, on_disk: bool = False
    ) -> None:
        self.photos, self.encoder_used, self.on_disk = photos, encoder, on_disk
        self._encoding = Encoding(encoder, cache_bytes=on_disk)
        self.path = path
        self.names = list(photos)
        self.encoder: str | None = encoder.name
        self.encoder_digest: str | None = encoder.digest
        self.detector_size, self.feature_size = encoder.detector_size, encoder.width
        self.settings: dict[str, Any] = {
            "--encoder": encoder.name,
            "--encoder-weights": encoder.weights and encoder.digest,
            "--precision": encoder.precision,
        }
        if encoder.detector_size != DETECTOR_SIZES[0]:  # Older records do not name the default.
            self.settings["--detector-size"] = encoder.detector_size

    @property
    def encoded(self) -> int:
        return self._encoding.computed

    def digests(self, names: Sequence[str]) -> list[str]:
        return digests_of(self.photos.__getitem__, names)

    def thumbnails(self, names: Sequence[str]) -> list[bytes]:
        return thumbnails_of(self.photos.__getitem__, names)

    def load(self) -> None:
        self.encoder_used.fetch()

    def features(self, names: Sequence[str]) -> Iterator[PhotoFeatures | str]:
        self._encoding.expect(len(names))
        return self._encoding.each(self.photos[name] for name in names)


class PhotoFolder(PhotosByName):
    def __init__(self, path: str, encoder: Encoder) -> None:
        if not tf.io.gfile.isdir(path):
            raise InputError(f"{path} is not a folder of photos")
        listing = list_folder(path)
        super().__init__(path, {name: storage.join(path, name) for name in listing.photos}, encoder)
        self.passed_over = [
            Skipped(reason, excerpt(name))
            for reason, names in listing.passed_over.items()
            for name in names
        ]


class PhotosInMemory(PhotosByName):
    def __init__(self, photos: Mapping[str, Any], encoder: Encoder) -> None:
        contents: dict[str, str | bytes] = {}
        for name, photo in photos.items():
            try:
                contents[name] = os.fspath(photo) if is_path(photo) else read_photo(photo)
            except Unreadable as reason:
                raise InputError(f"images[{name!r}]: {reason}") from None
        super().__init__("images", contents, encoder)


class StoredFeatures:
    encoded = 0
    passed_over: Sequence[Skipped] = ()
    encoder_digest: str | None = None
    detector_size = DETECTOR_SIZES[0]

    def __init__(self, path: str, encoder: str | None) -> None:
        self._photos = read_feature_file(path)
        self.path = path
        self.names = list(self._photos)
        self.encoder = encoder
        self.feature_size = len(self._photos[self.names[0]].image)
        self.settings: dict[str, Any] = {"--encoder": encoder}
        if encoder and Encoder(encoder).width != self.feature_size:
            raise InputError(
                f"{path} has features of size {self.feature_size}, but --encoder {encoder} "
                f"makes features of size {Encoder(encoder).width}"
            )

    def digests(self, names: Sequence[str]) -> list[str]:
        contents = (b"".join(array.tobytes() for array in self._photos[name]) for name in names)
        return [hashlib.sha256(content).hexdigest()[:32] for content in contents]

    def thumbnails(self, names: Sequence[str]) -> list[bytes]:
        return [b""] * len(names)

    def load(self) -> None:
        pass

    def features(self, names: Sequence[str]) -> Iterator[PhotoFeatures | str]:
        return (self._photos[name] for name in names)


def digests_of(find: Callable[[Any], str | bytes], keys: Sequence[Any]) -> list[str]:
    """`find` gives each key's photo, as a path or as bytes."""

    def digest(key: Any) -> str:
        photo = find(key)
        return file_digest(photo) if isinstance(photo, str) else FeatureCache.key(photo)

    with ThreadPoolExecutor(8) as pool:  # Reading from a bucket is mostly waiting.
        return list(pool.map(digest, keys))


def file_digest(path: str) -> str:
    """Is "" for a file that cannot be read."""
    digest = hashlib.sha256()
    try:
        with tf.io.gfile.GFile(path, "rb") as file:
            while block := file.read(2**20):
                digest.update(block)
    except tf.errors.OpError:
        return ""
    return digest.hexdigest()[:32]
