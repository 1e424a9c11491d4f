"""The table's rows about the parts of captioning: the encoder, start-up and a served request."""

import compileall
import subprocess
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.processes import measure, measure_peer
from benchmarks.rows import Row, row
from lil_tf.errors import InputError

_ROOT = Path(__file__).parents[1]
_PACKAGES = ("lil_tf", "training", "serving")
_FROM_A_TREE = (
    "import sys; sys.path[0] = sys.argv.pop(1); from lil_tf.cli import main; sys.exit(main())"
)


def encoder_rows(paths: list[str], precision: str, peer_python: str | None) -> Iterator[Row]:
    ours = measure("-m", "benchmarks.encoder", precision, *paths[:16]).figures()
    peer = (
        measure_peer(peer_python, "encoder_peer.py", precision, *paths[:16]) if peer_python else {}
    )
    yield row("encoder, photos/s", ours["photos_per_second"], peer.get("photos_per_second"))
    yield row("encoder, one photo, ms", ours["one_photo_ms"], peer.get("one_photo_ms"), True)
    yield from (row(f"– {stage} alone, ms", time) for stage, time in ours["stages_ms"].items())


def start_up_rows(photo: str, release: str, starts: int, scratch: Path) -> Iterator[Row]:
    """This checkout and an earlier commit take turns. Both have bytecode, as if installed."""
    archive = subprocess.run(["git", "archive", release], cwd=_ROOT, capture_output=True)
    if archive.returncode:
        raise InputError(f"cannot unpack {release}: {archive.stderr.decode().strip()}")
    (earlier := scratch / "release").mkdir()
    subprocess.run(["tar", "-x", *_PACKAGES], cwd=earlier, input=archive.stdout, check=True)
    trees = _ROOT, earlier
    for folder in (tree / package for tree in trees for package in _PACKAGES):
        compileall.compile_dir(folder, quiet=1)

    def seconds(tree: Path) -> float:
        return measure("-c", _FROM_A_TREE, tree, "caption", photo).time_of(Path(photo).name)

    turns = [list(map(seconds, trees)) for _ in range(starts)]
    ours, theirs = map(median, zip(*turns, strict=True))
    yield row(f"caption one.jpg against {release}, seconds from its start", ours, theirs, True)


def serving_rows(paths: list[str], precision: str, scratch: Path) -> Iterator[Row]:
    flags = "--run=general", f"--precision={precision}", "--out", scratch / "models"
    yield row("export, seconds", measure("-m", "serving.export", *flags).seconds)
    served = measure("-m", "benchmarks.request", scratch / "models", *paths[:8]).figures()
    yield row("request to reply, one photo, ms", served["photo"])
    yield row("– search alone, ms", served["features"] - served["junk"])
    yield row("– gRPC and checks alone, ms", served["junk"])
