"""The table's rows about `caption`'s peak memory, as a folder grows."""

from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

from benchmarks.processes import measure
from benchmarks.rows import Row, row

_COUNTS = 2000, 20_000


def memory_rows(paths: list[str], scratch: Path) -> Iterator[Row]:
    (folder := scratch / "many").mkdir()
    for count in _COUNTS:
        for number, path in zip(range(len(list(folder.iterdir())), count), cycle(paths)):
            (folder / f"{number}.jpg").symlink_to(Path(path).resolve())
        finished = measure("-m", "lil_tf.cli.caption", folder, "--out", scratch / f"{count}.csv")
        yield row(f"{count:,} photos, peak GB", finished.peak_gb)
