"""The table's rows that set `caption`, with no flags, against an earlier release's."""

import compileall
import os
import shutil
import subprocess
from collections.abc import Iterator
from itertools import cycle, product
from pathlib import Path
from statistics import median
from unittest.mock import patch

from PIL import Image

from benchmarks.processes import Finished, measure
from benchmarks.rows import Row, row
from lil_tf.errors import InputError

_ROOT = Path(__file__).parents[1]
_PACKAGES = ("lil_tf", "training", "serving")
_FROM_A_TREE = (
    "import sys; sys.path[0] = sys.argv.pop(1); from lil_tf.cli import main; sys.exit(main())"
)
_BATCH = 16  # Captions are printed so many at a time, and the first come with the start-up.
_PHOTOS = 5 * _BATCH
_TILE, _TILES = (500, 375), 8


class Releases:
    """This checkout and an earlier commit take turns. Both have bytecode, as if installed."""

    def __init__(self, release: str, scratch: Path) -> None:
        archive = subprocess.run(["git", "archive", release], cwd=_ROOT, capture_output=True)
        if archive.returncode:
            raise InputError(f"cannot unpack {release}: {archive.stderr.decode().strip()}")
        (earlier := scratch / "release").mkdir()
        subprocess.run(["tar", "-x", *_PACKAGES], cwd=earlier, input=archive.stdout, check=True)
        self._release, self._scratch, self._trees = release, scratch, (_ROOT, earlier)
        for tree, package in product(self._trees, _PACKAGES):
            compileall.compile_dir(tree / package, quiet=1)

    def start_up_rows(self, photos: list[str]) -> Iterator[Row]:
        """Each photo is captioned twice, and the very first meets an empty cache."""
        turns = []
        with patch.dict(os.environ, LIL_TF_CACHE=str(self._scratch / "cache")):
            for photo in photos:
                pairs = self._captions(photo) + self._captions(photo)
                turns.append([own.time_of(Path(photo).name) for own in pairs])
        later = list(map(median, zip(*turns[1:], strict=True)))
        rows = ("the first", turns[0][:2]), ("a new", later[:2]), ("a cached", later[2:])
        for name, (ours, theirs) in rows:
            yield row(f"{name} photo against {self._release}, seconds", ours, theirs, True)

    def folder_rows(self, paths: list[str]) -> Iterator[Row]:
        for name, first in ("small", None), ("12-megapixel", _mosaic(paths, self._scratch)):
            (folder := self._scratch / name).mkdir()
            for number, path in zip(range(_PHOTOS), cycle([first] if first else paths)):
                shutil.copyfile(path, folder / f"photo-{number:02}.jpg")
            ours, theirs = map(_rate, self._captions(folder))
            yield row(f"{name} photos against {self._release}, photos/s", ours, theirs)

    def _captions(self, photos: object) -> list[Finished]:
        return [measure("-c", _FROM_A_TREE, tree, "caption", photos) for tree in self._trees]


def _rate(finished: Finished) -> float:
    first, last = (finished.time_of(f"photo-{count - 1:02}") for count in (_BATCH, _PHOTOS))
    return (_PHOTOS - _BATCH) / (last - first)


def _mosaic(paths: list[str], folder: Path) -> str:
    """An enlarged photo would have too little detail to decode as slowly as a camera's."""
    whole = Image.new("RGB", (_TILES * _TILE[0], _TILES * _TILE[1]))
    for (x, y), path in zip(product(range(_TILES), repeat=2), cycle(paths)):
        whole.paste(Image.open(path).resize(_TILE), (x * _TILE[0], y * _TILE[1]))
    whole.save(file := str(folder / "mosaic.jpg"), quality=95)
    return file
