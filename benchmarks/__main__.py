"""Measures training, search and feature extraction in one run, and prints one table."""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.caption_rows import caption_rows
from benchmarks.memory import memory_rows
from benchmarks.photo_rows import encoder_rows, serving_rows
from benchmarks.photos import Photos
from benchmarks.processes import measure, measure_peer
from benchmarks.release_rows import Releases
from benchmarks.rows import Row, row
from lil_tf.command import Parser
from lil_tf.errors import InputError

_GFLOP_PER_CAPTION = 0.75  # Flickr8k at h = 512: forward and backward, with no padding.
_GROUPS = (
    "captions",
    "descriptions",
    "int8",
    "folders",
    "start-up",
    "memory",
    "encoder",
    "serving",
    "training",
)
_EPOCHS = 2
_TENFOLD_STEPS = 30


def _fit(data: object, run: Path, captions: int, *flags: object) -> dict[str, Any]:
    finished = measure("-m", "training.fit", "--data", data, "--out", run, *flags)
    history = json.loads((run / "history.json").read_text())
    first, steps = finished.time_of("step 1 of"), history["step"]
    return history | {
        "first_step_s": first,
        "rate": captions * (steps - 1) / steps / (finished.time_of("The model is in") - first),
        "whole_rate": captions / finished.seconds,
        "peak_gb": finished.peak_gb,
    }


def _peer(flags: argparse.Namespace, workload: Path, precisions: list[str]) -> dict[str, Any]:
    """Each figure in whichever precision is faster for it."""
    python = flags.peer_python or "python3"
    runs = [measure_peer(python, "updown_peer.py", flags.peer, workload, own) for own in precisions]
    return {
        key: (max if key.endswith("per_second") else min)(run[key] for run in runs)
        for key in runs[0]
    }


def _model_rows(flags: argparse.Namespace, scratch: Path, rates: dict[str, float]) -> Iterator[Row]:
    captions = measure("-m", "benchmarks.workloads", flags.data, scratch).figures()["captions"]
    fit = _fit(flags.data, scratch / "run", _EPOCHS * captions, "--epochs", _EPOCHS)
    search = measure("-m", "benchmarks.search", scratch / "run", flags.data).figures()
    peer = _peer(flags, scratch / "peer.npz", list(rates)) if flags.peer else {}
    tenfold = _fit(scratch / "tenfold", scratch / "tenfold-run", 0, "--max-steps", _TENFOLD_STEPS)

    yield row("fit, captions/s", fit["rate"], peer.get("captions_per_second"))
    share = 100 * fit["rate"] * _GFLOP_PER_CAPTION / max(rates.values())
    yield row("fit, % of the faster matmul rate", share)
    yield row("fit with start-up, captions/s", fit["whole_rate"])
    yield row("fit, seconds to the end of the first step", fit["first_step_s"])
    yield row("fit, peak GB", fit["peak_gb"], peer.get("peak_gb"), lower_wins=True)
    yield row(f"fit, val CIDEr after {_EPOCHS} epochs", 100 * (fit["best_cider"] or 0))
    yield row("fit on ten times the records, peak GB", tenfold["peak_gb"])
    yield row("beam 3, one photo, ms", search["one_photo_ms"], peer.get("one_photo_ms"), True)
    yield row(
        "beam 3, 50 at once, photos/s", search["photos_per_second"], peer.get("photos_per_second")
    )
    commands = ["training.prepare", "training.fit", "training.predict", "training.evaluate"]
    commands += ["serving.export", "serving.server", "serving.client"]
    yield row("slowest --help, seconds", max(measure("-m", c, "--help").seconds for c in commands))


def _photo_rows(flags: argparse.Namespace, scratch: Path, precision: str) -> Iterator[Row]:
    photos = Photos.of(flags.photos, flags.references, flags.count)
    yield from caption_rows(flags, photos, scratch, precision)
    if {"folders", "start-up"} & set(flags.rows):
        releases = Releases(flags.release, scratch)
        if "folders" in flags.rows:
            yield from releases.folder_rows(photos.paths)
        if "start-up" in flags.rows:
            yield from releases.start_up_rows(photos.paths[: flags.starts + 1])
    if "memory" in flags.rows:
        yield from memory_rows(photos.paths, scratch)
    if "encoder" in flags.rows:
        yield from encoder_rows(photos.paths, precision, flags.peer_python)
    if "serving" in flags.rows:
        yield from serving_rows(photos.paths, precision, scratch)


def main() -> int:
    parser = Parser("benchmarks", __doc__)
    parser.add_argument("--data", help="Flickr8k's records, in a local folder")
    parser.add_argument("--photos", help="a folder of photos, to time captioning")
    parser.add_argument("--references", metavar="FILE", help="their captions, to score test photos")
    parser.add_argument("--count", type=int, default=100, help="of those photos (default: 100)")
    parser.add_argument("--peer", metavar="PATH", help="a checkout of ImageCaptioning.pytorch")
    parser.add_argument("--peer-python", help="a Python that has PyTorch and Transformers")
    parser.add_argument("--peer-count", type=int, help="photos for SmolVLM (default: all of them)")
    parser.add_argument("--vlms", nargs="+", default=["SmolVLM-256M"], help="the peers")
    parser.add_argument("--servers", nargs="+", default=[], metavar="NAME=URL", help="chat peers")
    parser.add_argument("--release", default="d34497f", help="the commit to compare with")
    parser.add_argument("--starts", type=int, default=3, help="of each, for a median (default: 3)")
    parser.add_argument("--rows", nargs="+", choices=_GROUPS, default=_GROUPS, help="default: all")
    flags = parser.parse_args()
    os.environ["LIL_TF_CACHE"] = "off"
    rows: list[Row] = []
    code = 0
    try:
        with TemporaryDirectory() as scratch:
            rates = measure("-m", "benchmarks.matmul").figures()
            del rates["peak_gb"]
            rows += [row(f"matmul in {dtype}, GFLOP/s", rate) for dtype, rate in rates.items()]
            precision = max(rates, key=rates.__getitem__)
            rows += _photo_rows(flags, Path(scratch), precision) if flags.photos else []
            if flags.data and "training" in flags.rows:
                rows += _model_rows(flags, Path(scratch), rates)
    except (InputError, OSError) as error:  # What was measured until then is still printed.
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        code = 1
    for cells in [("", "lil-tf", "Peer", "Our advantage"), ("---", "---:", "---:", "---:"), *rows]:
        print("|", " | ".join(cells), "|")
    return code


if __name__ == "__main__":
    sys.exit(main())
