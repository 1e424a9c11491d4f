"""Keeps a second command out of a folder that one is writing."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from lil_tf.errors import InputError


@contextmanager
def exclusive(folder: str, name: str, worker: int = 0, workers: int = 1) -> Iterator[None]:
    """Refuses if another `lil-tf NAME` holds the folder, other than a fellow of these workers.

    The lock is a hidden file in the folder while the block runs. The kernel frees it when its
    process dies, so the file that a killed command leaves blocks nothing. Remote file systems
    have no locks, and nothing is refused there.
    """
    path = folder.removeprefix("file://")
    if "://" in path:
        yield
        return
    root = Path(path)
    new_folders = [place for place in (root, *root.parents) if not os.path.exists(place)]
    busy = (
        f"another lil-tf {name} is writing to {folder}. Wait for it to end, or choose another "
        "--out."
    )
    try:
        with _held(root / f".{name}-{worker}-of-{workers}.lock", busy):
            for file in os.listdir(root):
                other = re.fullmatch(rf"\.{re.escape(name)}-\d+-of-(\d+)\.lock", file)
                if other and int(other[1]) != workers:
                    with _held(root / file, busy):
                        pass
            yield
    finally:
        with suppress(OSError):  # A command that wrote nothing leaves no empty folder.
            for place in new_folders:
                place.rmdir()


@contextmanager
def _held(file: Path, busy: str) -> Iterator[None]:
    lock = FileLock(file)
    try:
        lock.acquire(timeout=0.2)  # Long enough to outlast another command's look at this file.
    except Timeout:
        raise InputError(busy) from None
    except OSError as error:
        cause = "it is a file, and must be a folder" if os.path.isfile(file.parent) else None
        raise InputError(f"cannot write to {file.parent}: {cause or error.strerror}") from None
    try:
        yield
    finally:
        with suppress(OSError):
            file.unlink()  # While it is held: filelock then lets nobody keep the old file.
        lock.release()
