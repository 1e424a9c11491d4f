"""Keeps a local cache under its size, by deleting what has gone unused for longest."""

import glob
import math
import os
from contextlib import suppress

from lil_tf.errors import InputError

DEFAULT_GIGABYTES = 5.0
_KEPT = 0.9  # Of the limit. The rest is room to write in before the files are listed again.
_BLOCK = 4096
_KEY = "[0-9a-f]" * 32
_KINDS = ("find", "descriptions", "graphs")
# The user may have named a folder that holds other things too.
_OURS = (f"[0-9]/*/*/??/{_KEY}*.npz", *(f"{own}/{_KEY}" for own in _KINDS))


class SizeLimit:
    """All processes add to one tally: a file with a byte for each block written."""

    def __init__(self, root: str) -> None:
        self._root, self._tally = root, os.path.join(root, "lil-tf.written")
        text = os.environ.get("LIL_TF_CACHE_GB") or DEFAULT_GIGABYTES
        try:
            self._bytes = float(text) * 1e9
        except ValueError:
            self._bytes = math.nan
        if not self._bytes >= 0:
            raise InputError(f"LIL_TF_CACHE_GB is {text!r}; it must be a number of gigabytes")
        self._heading = f"{self._bytes}\n".encode()

    def count(self, path: str) -> None:
        """Takes a file that has just been written."""
        with suppress(OSError), open(self._tally, "a+b", buffering=0) as tally:
            tally.write(b"." * _blocks(os.path.getsize(path)))
            written = (tally.tell() - len(self._heading)) * _BLOCK
            tally.seek(0)
            same_limit = tally.read(len(self._heading)) == self._heading
            if not same_limit or written > (1 - _KEPT) * self._bytes:
                tally.truncate(0)
                tally.write(self._heading)
                self._shrink()

    def _shrink(self) -> None:
        files = []
        for pattern in _OURS:
            for path in glob.iglob(os.path.join(glob.escape(self._root), pattern)):
                with suppress(OSError):  # Another process has deleted it.
                    status = os.stat(path)
                    files.append((status.st_mtime_ns, _blocks(status.st_size) * _BLOCK, path))
        room = _KEPT * self._bytes
        for _, size, path in sorted(files, reverse=True):
            if (room := room - size) < 0:
                with suppress(OSError):
                    os.remove(path)


def _blocks(size: int) -> int:
    return -(-size // _BLOCK)
