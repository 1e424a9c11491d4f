"""The table's rows about the parts of captioning: the encoder and a served request."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.processes import measure, measure_peer
from benchmarks.rows import Row, row


def encoder_rows(paths: list[str], precision: str, peer_python: str | None) -> Iterator[Row]:
    ours = measure("-m", "benchmarks.encoder", precision, *paths[:16]).figures()
    peer = (
        measure_peer(peer_python, "encoder_peer.py", precision, *paths[:16]) if peer_python else {}
    )
    yield row("encoder, photos/s", ours["photos_per_second"], peer.get("photos_per_second"))
    yield row("encoder, one photo, ms", ours["one_photo_ms"], peer.get("one_photo_ms"), True)
    yield from (row(f"– {stage} alone, ms", time) for stage, time in ours["stages_ms"].items())


def serving_rows(paths: list[str], precision: str, scratch: Path) -> Iterator[Row]:
    flags = "--run=general", f"--precision={precision}", "--out", scratch / "models"
    yield row("export, seconds", measure("-m", "serving.export", *flags).seconds)
    served = measure("-m", "benchmarks.request", scratch / "models", *paths[:8]).figures()
    yield row("request to reply, one photo, ms", served["photo"])
    yield row("– search alone, ms", served["features"] - served["junk"])
    yield row("– gRPC and checks alone, ms", served["junk"])
