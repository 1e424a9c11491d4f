"""Files that people also keep and edit. A change leaves their modes, owners and links alone.

Local ones are handled without TensorFlow.
"""

import errno
import os
import posixpath
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from lil_tf import storage
from lil_tf.errors import InputError
from lil_tf.lazy import tf
from lil_tf.limits import MAX_CAPTION_FILE_BYTES

_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG)


class Stamp(NamedTuple):
    """Tells that a local file has changed, without reading it."""

    size: int
    modified: int
    inode: int


def is_local(path: str) -> bool:
    return "://" not in path


def exists(path: str) -> bool:
    return os.path.exists(path) if is_local(path) else tf.io.gfile.exists(path)


def is_folder(path: str) -> bool:
    return os.path.isdir(path) if is_local(path) else tf.io.gfile.isdir(path)


def stamp(path: str) -> Stamp | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return Stamp(status.st_size, status.st_mtime_ns, status.st_ino)


def read(path: str) -> bytes | None:
    """Is None if there is no such file."""
    if not is_local(path):
        return storage.read_bytes(path) if tf.io.gfile.exists(path) else None
    try:
        with open(path, "rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_CAPTION_FILE_BYTES:
                limit = MAX_CAPTION_FILE_BYTES >> 20
                raise InputError(f"{path} is larger than the limit of {limit} MiB")
            return file.read()
    except OSError as error:
        if error.errno in _ABSENT:
            return None
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def replace(path: str, pieces: Iterable[bytes]) -> None:
    """The file appears whole or not at all."""
    if not is_local(path):
        storage.write_bytes(path, b"".join(pieces))
        return
    target = os.path.realpath(path)
    # Not named after the file, whose own name may be as long as a name can be.
    name = f".lil-tf-{uuid.uuid4().hex[:8]}{storage.PARTIAL_SUFFIX}"
    partial = posixpath.join(posixpath.dirname(target), name)
    try:
        with _writing(path):
            os.makedirs(posixpath.dirname(target), exist_ok=True)
            with open(partial, "wb") as file:
                with suppress(OSError):  # There is no old file, or the file system has no owners.
                    shutil.copymode(target, partial)
                    os.chown(partial, -1, os.stat(target).st_gid)
                    os.chown(partial, os.stat(target).st_uid, -1)
                file.writelines(pieces)
                file.flush()
                os.fsync(file.fileno())
            os.replace(partial, target)
    finally:
        with suppress(OSError):
            os.remove(partial)


def append(path: str, content: bytes) -> None:
    if not is_local(path):
        replace(path, [read(path) or b"", content])  # A bucket has no other way to append.
        return
    with _writing(path):
        size = os.path.getsize(path)
        try:
            with open(path, "ab") as file:
                file.write(content)
        except OSError:
            os.truncate(path, size)  # A full disk must not leave half of a row.
            raise


def delete(path: str) -> None:
    if not is_local(path):
        tf.io.gfile.remove(path)
        return
    with _writing(path), suppress(FileNotFoundError):
        os.remove(path)


@contextmanager
def _writing(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
