"""Finding photo files."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import tensorflow as tf

from lil_tf import storage
from lil_tf.errors import InputError

_READABLE = (".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".gif", ".bmp")
# Listed too, so that each is refused by name and not left out in silence.
_UNREADABLE = (".heic", ".heif", ".avif", ".tif", ".tiff")
_JUNK_FOLDERS = ("__MACOSX", "@eaDir")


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
