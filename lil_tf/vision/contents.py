"""A photo in any form that Python has it, as bytes that the graph can decode."""

import os
from typing import IO, Any

import numpy as np
import tensorflow as tf
from PIL import Image

from lil_tf.limits import MAX_PHOTO_BYTES
from lil_tf.vision.decoding import TOO_MANY_BYTES

PhotoSource = str | os.PathLike[str] | bytes | bytearray | Image.Image | np.ndarray | IO[bytes]


class Unreadable(Exception):
    """Says what is wrong with one photo."""


def is_path(photo: Any) -> bool:
    return isinstance(photo, str | os.PathLike)


def read_photo(photo: Any) -> bytes:
    if is_path(photo):
        return _read_file(os.fspath(photo))
    raise Unreadable("not a path")


def _read_file(path: str) -> bytes:
    try:
        if tf.io.gfile.stat(path).length > MAX_PHOTO_BYTES:
            raise Unreadable(TOO_MANY_BYTES)
        with tf.io.gfile.GFile(path, "rb") as file:
            return file.read()
    except tf.errors.NotFoundError:
        raise Unreadable("the file does not exist") from None
    except tf.errors.OpError as error:
        raise Unreadable(f"cannot be read: {error.message}") from None
