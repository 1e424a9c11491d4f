"""Putting a finished SavedModel where a running server will find it, never half of one."""

import os
import uuid
from contextlib import suppress
from pathlib import Path

import tensorflow as tf

from lil_tf import storage
from lil_tf.errors import InputError

GRAPH_FILE = "saved_model.pb"

_BUCKET_MOUNT = "/gcs/"  # Where Vertex AI mounts Cloud Storage.


def find_versions(base: str) -> dict[int, str]:
    """The number and folder of each version in a model's base folder, finished or not."""
    if not tf.io.gfile.isdir(base):
        return {}
    names = (name.strip("/") for name in tf.io.gfile.listdir(base))
    return {
        int(name): storage.join(base, name) for name in names if name.isascii() and name.isdigit()
    }


def is_saved_model(folder: str) -> bool:
    return tf.io.gfile.exists(storage.join(folder, GRAPH_FILE))


def check_base(base: str) -> None:
    if not base:
        raise InputError("the model folder's name is empty")
    if is_saved_model(base):
        raise InputError(
            f"{base} is a single version. Give the folder that holds numbered versions."
        )
    if tf.io.gfile.exists(base) and not tf.io.gfile.isdir(base):
        raise InputError(f"{base} is a file. Give the folder that holds numbered versions.")


def copy_saved_model(source: Path, folder: str) -> None:
    """The graph goes first and comes last, so a folder that has one is whole."""
    graph = storage.join(folder, GRAPH_FILE)
    if is_saved_model(folder):
        tf.io.gfile.remove(graph)
    for file in source.rglob("*"):
        if file.is_file() and file.name != GRAPH_FILE:
            _copy(file, storage.join(folder, file.relative_to(source).as_posix()))
    _copy(source / GRAPH_FILE, graph)


def publish_version(source: Path, base: str) -> str:
    """Copies a SavedModel to the next number in `base`, and returns that folder."""

    def next_folder() -> str:
        return storage.join(base, str(max(find_versions(base), default=0) + 1))

    # A bucket renames a folder file by file, the graph before the weights. So there we copy in
    # place: TF Serving tries again when it finds a version without its graph.
    in_place = "://" in base or os.path.abspath(base).startswith(_BUCKET_MOUNT)
    folder = next_folder() if in_place else storage.join(base, f".partial-{uuid.uuid4().hex[:8]}")
    try:
        copy_saved_model(source, folder)
        if in_place:
            return folder
        while True:
            with suppress(tf.errors.AlreadyExistsError):  # Another export took this number.
                tf.io.gfile.rename(folder, version := next_folder())
                return version
    except BaseException:
        with suppress(tf.errors.OpError):
            tf.io.gfile.rmtree(folder)
        raise


def _copy(file: Path, path: str) -> None:
    with storage.replacing(path) as partial:
        tf.io.gfile.copy(str(file), partial)
