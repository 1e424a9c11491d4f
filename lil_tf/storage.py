"""Files on any file system that tf.io.gfile knows, written whole or not at all."""

import hashlib
import io
import json
import os
import posixpath
import uuid
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import platformdirs

from lil_tf.errors import InputError
from lil_tf.lazy import tf

PARTIAL_SUFFIX = ".partial"

join = posixpath.join


def same_place(one: str, other: str) -> bool:
    return os.path.realpath(one) == os.path.realpath(other)


def cache_folder() -> str | None:
    root = os.environ.get("LIL_TF_CACHE") or platformdirs.user_cache_dir("lil-tf")
    return None if root == "off" else root


def in_cache(kind: str, key: Any) -> str | None:
    """The path of the cache's file for a key, which is anything that JSON can hold."""
    root = cache_folder()
    return root and join(root, kind, hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32])


def read_bytes(path: str) -> bytes:
    try:
        with tf.io.gfile.GFile(path, "rb") as file:
            return file.read()
    except tf.errors.NotFoundError:
        raise InputError(f"{path} does not exist") from None
    except tf.errors.OpError as error:
        raise InputError(f"cannot read {path}: {error.message}") from None


def read_json(path: str) -> Any:
    try:
        return json.loads(read_bytes(path))
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None


@contextmanager
def replacing(path: str) -> Iterator[str]:
    """Yields a temporary path to write. It becomes `path` only if the block succeeds."""
    partial = f"{path}.{uuid.uuid4().hex[:8]}{PARTIAL_SUFFIX}"
    try:
        if folder := posixpath.dirname(path):
            tf.io.gfile.makedirs(folder)
        yield partial
        tf.io.gfile.rename(partial, path, overwrite=True)
    except tf.errors.OpError as error:
        raise InputError(f"cannot write {path}: {error.message}") from None
    finally:
        with suppress(tf.errors.OpError):
            tf.io.gfile.remove(partial)


def write_bytes(path: str, content: bytes) -> None:
    with replacing(path) as partial, tf.io.gfile.GFile(partial, "wb") as file:
        file.write(content)


def write_json(path: str, value: Any) -> None:
    write_bytes(path, (json.dumps(value, indent=1, ensure_ascii=False) + "\n").encode())


def read_versioned(path: str, kind: str, newest: int) -> dict[str, Any]:
    """Reads the JSON file that describes a folder, and refuses a format from the future."""
    content = read_json(path)
    if not isinstance(content, dict) or content.get("format") != kind:
        raise InputError(f"{path} is not a {kind} file")
    version = content.get("version")
    if not isinstance(version, int) or version > newest:
        raise InputError(
            f"{path} has {kind} version {version}, and this lil-tf reads up to version {newest}. "
            "Upgrade lil-tf."
        )
    return content


def write_arrays(path: str, arrays: Mapping[str, Any]) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    write_bytes(path, buffer.getvalue())


def read_arrays(path: str) -> dict[str, np.ndarray]:
    """Reads an .npz file, whose checksums reveal damage."""
    content = read_bytes(path)
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        # No checksum covers the list of arrays, but the file's last bytes give its length.
        if len(names := archive.namelist()) != int.from_bytes(content[-12:-10], "little"):
            raise ValueError("an array is missing")
        # Each is read whole, as np.load would stop short of the checksum on a wrong header.
        return {n.removesuffix(".npy"): np.load(io.BytesIO(archive.read(n))) for n in names}
    except Exception as error:  # Each field of a zip file fails in a way of its own.
        raise InputError(f"{path} is damaged: {error}") from None
