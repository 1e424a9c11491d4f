"""Measures training, search and feature extraction in one run, and prints one table."""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.processes import measure
from lil_tf.command import Parser
from lil_tf.errors import InputError

_GFLOP_PER_CAPTION = 0.75  # Flickr8k at h = 512: forward and backward, with no padding.
_EPOCHS = 2

_Row = tuple[str, str, str, str]


def _row(name: str, ours: float, other: float | None = None, lower_wins: bool = False) -> _Row:
    def show(value: float) -> str:
        return f"{value:.0f}" if value >= 100 else f"{value:.3g}"

    if other is None:
        return name, show(ours), "", ""
    return name, show(ours), show(other), f"{other / ours if lower_wins else ours / other:.2f}×"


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
    script = Path(__file__).with_name("updown_peer.py")
    runs = [
        measure("-P", script, flags.peer, workload, precision, python=flags.peer_python).figures()
        for precision in precisions
    ]
    return {
        key: (max if key.endswith("per_second") else min)(run[key] for run in runs)
        for key in runs[0]
    }


def _model_rows(flags: argparse.Namespace, scratch: Path) -> Iterator[_Row]:
    captions = measure("-m", "benchmarks.workloads", flags.data, scratch).figures()["captions"]
    rates = measure("-m", "benchmarks.matmul").figures()
    del rates["peak_gb"]
    fit = _fit(flags.data, scratch / "run", _EPOCHS * captions, "--epochs", _EPOCHS)
    search = measure("-m", "benchmarks.search", scratch / "run", flags.data).figures()
    peer = _peer(flags, scratch / "peer.npz", list(rates)) if flags.peer else {}
    steps = "--max-steps", fit["step"]
    tenfold = _fit(scratch / "tenfold", scratch / "tenfold-run", _EPOCHS * captions, *steps)

    yield from (_row(f"matmul in {dtype}, GFLOP/s", rate) for dtype, rate in rates.items())
    yield _row("fit, captions/s", fit["rate"], peer.get("captions_per_second"))
    share = 100 * fit["rate"] * _GFLOP_PER_CAPTION / max(rates.values())
    yield _row("fit, % of the faster matmul rate", share)
    yield _row("fit with start-up, captions/s", fit["whole_rate"])
    yield _row("fit, seconds to the end of the first step", fit["first_step_s"])
    yield _row("fit, peak GB", fit["peak_gb"], peer.get("peak_gb"), lower_wins=True)
    yield _row(f"fit, val CIDEr after {_EPOCHS} epochs", 100 * (fit["best_cider"] or 0))
    yield _row("fit on ten times the records, captions/s", tenfold["rate"])
    yield _row("fit on ten times the records, peak GB", tenfold["peak_gb"])
    yield _row("beam 3, one photo, ms", search["one_photo_ms"], peer.get("one_photo_ms"), True)
    yield _row(
        "beam 3, 50 at once, photos/s", search["photos_per_second"], peer.get("photos_per_second")
    )
    commands = ["training.prepare", "training.fit", "training.predict", "training.evaluate"]
    commands += ["serving.export", "serving.server", "serving.client"]
    yield _row("slowest --help, seconds", max(measure("-m", c, "--help").seconds for c in commands))


def _photo_rows(flags: argparse.Namespace, scratch: Path) -> Iterator[_Row]:
    peer = ["--peer-python", flags.peer_python] if flags.peer else []
    figures = measure("-m", "benchmarks.encoder", "--photos", flags.photos, *peer).figures()
    for precision in ("float32", "bfloat16"):
        ours, theirs = figures[precision], figures[precision].get("peer", {})
        name = f"encoder in {precision}"
        yield _row(f"{name}, photos/s", ours["photos_per_second"], theirs.get("photos_per_second"))
        yield _row(f"{name}, one photo, ms", ours["one_photo_ms"], theirs.get("one_photo_ms"), True)
    measure("-m", "serving.export", "--run", scratch / "run", "--out", scratch / "models")
    served = measure("-m", "benchmarks.request", scratch / "models", flags.photos).figures()
    yield _row("request to reply, one photo, ms", served["photo"])
    stages = figures["float32"]["stages_ms"] | {
        "search": served["features"] - served["junk"],
        "gRPC and checks": served["junk"],
    }
    yield from (_row(f"– {stage} alone, ms", time) for stage, time in stages.items())


def main() -> int:
    parser = Parser("benchmarks", __doc__)
    parser.add_argument("--data", required=True, help="Flickr8k's records, in a local folder")
    parser.add_argument("--photos", help="a folder of photos, to time the encoder too")
    parser.add_argument("--peer", metavar="PATH", help="a checkout of ImageCaptioning.pytorch")
    parser.add_argument("--peer-python", default="python3", help="a Python that has PyTorch")
    flags = parser.parse_args()
    rows: list[_Row] = []
    code = 0
    try:
        with TemporaryDirectory() as scratch:
            rows += _model_rows(flags, Path(scratch))
            rows += _photo_rows(flags, Path(scratch)) if flags.photos else []
    except (InputError, OSError) as error:  # What was measured until then is still printed.
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        code = 1
    for row in [("", "lil-tf", "Peer", "Our advantage"), ("---", "---:", "---:", "---:"), *rows]:
        print("|", " | ".join(row), "|")
    return code


if __name__ == "__main__":
    sys.exit(main())
