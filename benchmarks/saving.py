"""Times the page's saves in a large folder of each form, and prints a table, in seconds.

python -m benchmarks.saving [PHOTOS]

The photos are 2 KB of noise, since a save decodes none. Each save follows one by another page,
so that it finds the files changed.
"""

import gc
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from random import randbytes
from tempfile import TemporaryDirectory

from lil_tf.captions.results import write_results
from lil_tf.collection.collection import Collection, Correction
from lil_tf.review.album import Album

_SAVES = 20
_DRAFT = "A brown dog runs across a field with a red ball in its mouth."


def _seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def _fill(folder: Path, names: list[str], form: str) -> None:
    for name in names:
        (folder / name).write_bytes(randbytes(2000))
        if form == ".txt":
            (folder / name).with_suffix(form).write_text(_DRAFT)
    if form != ".txt":
        row = {"caption": _DRAFT, "log_prob": -9.5, "confidence": 0.5, "reviewed": False}
        write_results(str(folder / form), (row | {"image_id": name} for name in names))


def _measure(folder: Path, names: list[str]) -> list[float]:
    first = _seconds(lambda: Album(str(folder)))
    ours, other = Album(str(folder)), Album(str(folder))

    def save(album: Album, name: str) -> float:
        return _seconds(lambda: album.save({name: Correction(f"Mine, of {name}", _DRAFT)}))

    step = len(names) // _SAVES
    saves = [save((ours, other)[at % 2], names[at * step]) for at in range(_SAVES)]
    reading = _seconds(lambda: Collection(str(folder)).read())
    if sum(entry.reviewed is True for entry in ours.entries()) != _SAVES:
        raise RuntimeError("a save was lost")
    return [statistics.median(saves), max(saves), first, reading]


def main(count: int = 20_000) -> None:
    gc.set_threshold(50_000)  # As every command has it.
    names = [f"IMG_{number:06}.jpg" for number in range(count)]
    print(f"| {count:,} photos | Median save | Slowest | First opening | Reading all |")
    print("|---|---|---|---|---|")
    for form in ("metadata.jsonl", "metadata.csv", ".txt"):
        with TemporaryDirectory() as folder:
            _fill(Path(folder), names, form)
            cells = (f"{seconds:.3f}" for seconds in _measure(Path(folder), names))
            print(f"| `{form}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
