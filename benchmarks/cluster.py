"""Measures `caption --ray` on a cluster of one-core nodes on loopback. Prints one JSON object.

`speed` sets two workers against one, with the cache off. `memory` gives the driver's peak as the
list grows, with made-up features in the cache. Any other flag goes to `caption`.
"""

import argparse
import json
import os
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from statistics import linear_regression, median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.made_up import cached_photos, tiny_run
from benchmarks.processes import Finished, measure
from benchmarks.ray_nodes import loopback_cluster
from lil_tf.cluster.spreading import ITEMS_IN_A_TASK
from lil_tf.limits import MAX_OBJECTS
from lil_tf.models.runs import Description, find_run
from lil_tf.settings import DEFAULT_RUN
from lil_tf.vision.files import name_photos


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("what", choices=["speed", "memory"])
    parser.add_argument("--photos", metavar="FOLDER", default="docs", help="for speed; repeated")
    parser.add_argument("--rounds", type=int, default=7, help="for speed; a task for each worker")
    parser.add_argument("--turns", type=int, default=3, help="for speed; the ratio is their median")
    parser.add_argument("--listed", type=int, nargs=2, default=[20_000, 200_000], metavar="N")
    flags, others = parser.parse_known_args()
    with TemporaryDirectory() as folder:
        if flags.what == "speed":
            figures = _speed(Path(folder), flags.photos, flags.rounds, flags.turns, others)
        else:
            figures = _memory(Path(folder), flags.listed, others)
    print(json.dumps(figures, indent=1))


def _speed(folder: Path, photos: str, rounds: int, turns: int, flags: list[str]) -> dict[str, Any]:
    """One worker and two take turns, as a shared machine's speed drifts."""
    os.environ["LIL_TF_CACHE"] = "off"
    paths = [os.path.abspath(photo.path) for photo in name_photos([photos])]

    def rate(workers: int) -> float:
        """The first round holds start-up, and the last ends unevenly: both are left out."""
        size = workers * ITEMS_IN_A_TASK
        with (
            TemporaryDirectory(dir=folder) as own,
            loopback_cluster(workers, sorted(os.sched_getaffinity(0))) as cluster,
        ):
            job = _caption(_listing(Path(own), paths, (rounds + 2) * size), cluster, flags)
        times = [seconds for seconds, line in job.lines if ".jpg\t" in line][size:-size]
        # Results come a task at a time, so the rate is a line's slope through the tasks' ends.
        ends = times[ITEMS_IN_A_TASK - 1 :: ITEMS_IN_A_TASK]
        return ITEMS_IN_A_TASK / linear_regression(range(len(ends)), ends).slope

    rates = [(rate(1), rate(2)) for _ in range(turns)]
    return {"photos_a_second": rates, "ratio": median(two / one for one, two in rates)}


def _memory(folder: Path, counts: list[int], flags: list[str]) -> dict[str, Any]:
    os.environ["LIL_TF_CACHE"] = str(folder / "cache")
    # A tiny model is quick, and adds less than `general` to both peaks, so the ratio is no kinder.
    run = tiny_run(folder / "run", Description.load(find_run(DEFAULT_RUN)))
    paths = cached_photos(folder / "photos", 100, run.make_encoder(), MAX_OBJECTS)
    # The driver keeps no caption.
    brief = ["--run", str(folder / "run"), "--beam-width", "1", "--max-length", "1"]
    with loopback_cluster(workers=2) as cluster:
        listings = (_listing(folder, paths, count) for count in counts)
        peaks = [_caption(listing, cluster, brief + flags).peak_gb for listing in listings]
    return {"listed": counts, "driver_peak_gb": peaks, "ratio": peaks[1] / peaks[0]}


def _listing(folder: Path, photos: Sequence[str], count: int) -> Path:
    """Links, as a path that is listed twice is done once."""
    (folder := folder / str(count)).mkdir()
    with open(folder / "list.txt", "w") as listing:
        for number, photo in zip(range(count), cycle(photos)):
            os.symlink(photo, link := f"{folder}/{number}.jpg")
            print(link, file=listing)
    return folder / "list.txt"


def _caption(listing: Path, cluster: Any, flags: list[str]) -> Finished:
    saving = ["--list", listing, "--out", f"{listing.parent}/parts/"]
    return measure("-m", "lil_tf.cli.caption", *saving, "--ray", cluster.address, *flags)


if __name__ == "__main__":
    main()
