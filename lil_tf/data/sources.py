"""Where features come from: a folder of photos, or a features file."""

import hashlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

import tensorflow as tf

from lil_tf.data.feature_file import read_feature_file
from lil_tf.errors import InputError
from lil_tf.features import PhotoFeatures
from lil_tf.vision.names import ENCODERS


class Source(Protocol):
    path: str
    names: list[str]
    encoder: str | None
    feature_size: int
    settings: dict[str, Any]  # All that decides the features, other than the photos.

    def digests(self, names: Sequence[str]) -> list[str]:
        """Equal for equal photos, and "" for one that cannot be read."""

    def load(self) -> None:
        """Gets ready for `features`. This may be slow, and may fail."""

    def features(self, names: Sequence[str]) -> Iterator[PhotoFeatures | str]:
        """For each photo its features, or why it has none."""


class PhotoFolder:
    def __init__(self, path: str, encoder: str, weights: str | None, precision: str) -> None:
        from lil_tf.vision.files import find_photos

        if not tf.io.gfile.isdir(path):
            raise InputError(f"--images {path} is not a folder")
        if weights and not tf.io.gfile.exists(weights):
            raise InputError(f"--encoder-weights {weights} does not exist")
        self._paths = {photo.name: photo.path for photo in find_photos([path])}
        self._load_arguments = (encoder, weights, precision)
        self._loaded: Any = None
        self.path = path
        self.names = list(self._paths)
        self.encoder: str | None = encoder
        self.feature_size = ENCODERS[encoder]
        self.settings: dict[str, Any] = {
            "--encoder": encoder,
            "--encoder-weights": weights and file_digest(weights),
            "--precision": precision,
        }

    def digests(self, names: Sequence[str]) -> list[str]:
        with ThreadPoolExecutor(8) as pool:  # Reading from a bucket is mostly waiting.
            return list(pool.map(file_digest, (self._paths[name] for name in names)))

    def load(self) -> None:
        from lil_tf.vision.encoder import load_encoder

        if self._loaded is None:
            name, weights, precision = self._load_arguments
            self._loaded = load_encoder(name, weights=weights, precision=precision)

    def features(self, names: Sequence[str]) -> Iterator[PhotoFeatures | str]:
        from lil_tf.vision.files import encode_files

        return encode_files(self._loaded, [self._paths[name] for name in names])


class StoredFeatures:
    def __init__(self, path: str, encoder: str | None) -> None:
        self._photos = read_feature_file(path)
        self.path = path
        self.names = list(self._photos)
        self.encoder = encoder
        self.feature_size = len(self._photos[self.names[0]].image)
        self.settings: dict[str, Any] = {"--encoder": encoder}
        if encoder and ENCODERS[encoder] != self.feature_size:
            raise InputError(
                f"{path} has features of size {self.feature_size}, but --encoder {encoder} "
                f"makes features of size {ENCODERS[encoder]}"
            )

    def digests(self, names: Sequence[str]) -> list[str]:
        contents = (b"".join(array.tobytes() for array in self._photos[name]) for name in names)
        return [hashlib.sha256(content).hexdigest()[:32] for content in contents]

    def load(self) -> None:
        pass

    def features(self, names: Sequence[str]) -> Iterator[PhotoFeatures | str]:
        return (self._photos[name] for name in names)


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
