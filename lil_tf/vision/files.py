"""Finding photo files, and encoding any number of them."""

import os
import posixpath
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import tensorflow as tf

from lil_tf import storage
from lil_tf.errors import InputError
from lil_tf.features import PhotoFeatures, unstack
from lil_tf.limits import MAX_PHOTO_BYTES
from lil_tf.vision.decoding import TOO_MANY_BYTES
from lil_tf.vision.encoder import Encoder

_READABLE = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".gif", ".bmp")
# Listed too, so that each is refused by name and not left out in silence.
_UNREADABLE = (".heic", ".heif", ".avif", ".tif", ".tiff")
_JUNK_FOLDERS = ("__MACOSX", "@eaDir")
_PHOTOS_AT_ONCE = 3


class FoundPhoto(NamedTuple):
    name: str  # Relative to the folder given; for a file given by itself, its last part.
    path: str


def find_photos(paths: Sequence[str]) -> list[FoundPhoto]:
    """Files are taken as they are. Folders are searched to any depth, each in order of name."""
    photos = []
    for path in paths:
        try:
            if tf.io.gfile.isdir(path):
                photos += [FoundPhoto(name, storage.join(path, name)) for name in sorted(_in(path))]
            elif tf.io.gfile.exists(path):
                photos.append(FoundPhoto(posixpath.basename(path), path))
            else:
                raise InputError(f"{path} does not exist")
        except tf.errors.OpError as error:
            raise InputError(f"cannot read {path}: {error.message}") from None
        except (UnicodeDecodeError, UnicodeEncodeError) as error:
            name = error.object
            raise InputError(f"cannot read {path!r}: rename {name!r}, which is not UTF-8") from None
    return photos


def encode_files(encoder: Encoder, paths: Iterable[str]) -> Iterator[PhotoFeatures | str]:
    """Yields, in order, each photo's features or the reason why it has none.

    Each photo is a call of its own, so that no damage can fail another. A few run at once: one is
    read and decoded while others are in the networks.
    """
    encoder.encode(tf.constant([b""]))  # Or each thread would prepare the graph for itself.
    pool = ThreadPoolExecutor(_PHOTOS_AT_ONCE)
    pending: deque[Future[PhotoFeatures | str]] = deque()
    try:
        for path in paths:
            pending.append(pool.submit(_encode_file, encoder, path))
            if len(pending) > 2 * _PHOTOS_AT_ONCE:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def _in(folder: str, parents: tuple[str, ...] = ()) -> Iterator[str]:
    place = os.path.realpath(folder)
    if place in parents:  # A link that leads in a circle.
        return
    for entry in tf.io.gfile.listdir(folder):
        name = entry.rstrip("/")  # Buckets end a folder's name with a slash.
        if name.startswith(".") or name in _JUNK_FOLDERS:
            continue
        if tf.io.gfile.isdir(storage.join(folder, name)):
            for inner in _in(storage.join(folder, name), (*parents, place)):
                yield f"{name}/{inner}"
        elif name.lower().endswith(_READABLE + _UNREADABLE):
            yield name


def _encode_file(encoder: Encoder, path: str) -> PhotoFeatures | str:
    try:
        if tf.io.gfile.stat(path).length > MAX_PHOTO_BYTES:
            return TOO_MANY_BYTES
        content = tf.io.read_file(path)
    except tf.errors.NotFoundError:
        return "the file does not exist"
    except tf.errors.OpError as error:
        return f"cannot be read: {error.message}"
    try:
        features, errors = encoder.encode(content[None])
    except tf.errors.InvalidArgumentError as error:
        if "Decode" not in error.message:  # Not this photo's fault, so it must not pass as skipped.
            raise
        return "damaged: its pixels cannot be decoded"
    return errors.numpy()[0].decode() or unstack(features)[0]
