"""The table's rows about photos: whole captions, the encoder, start-up and a served request."""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from statistics import fmean

from benchmarks.processes import Finished, measure
from benchmarks.rows import Row, row


def photo_rows(flags: argparse.Namespace, scratch: Path, precision: str) -> Iterator[Row]:
    from lil_tf.captions.headings import split_spelled
    from lil_tf.data.captions import read_captions
    from lil_tf.hardware import has_int8
    from lil_tf.vision.files import name_photos

    found = {photo.name: photo.path for photo in name_photos([flags.photos])}
    references: dict[str, list[str]] = {}
    for caption in read_captions(flags.references, photos=found)[0] if flags.references else []:
        if caption.photo in found and split_spelled(caption.split or "test") == "test":
            references.setdefault(found[caption.photo], []).append(caption.text)
    paths = list(references or found.values())[: flags.count]

    def with_peer(script: str, *arguments: object) -> dict:
        if not flags.peer_python:
            return {}
        # -P keeps this folder's modules from hiding the peer's own.
        file = Path(__file__).with_name(script)
        return measure("-P", file, precision, *arguments, python=flags.peer_python).figures()

    peer = with_peer("vlm_peer.py", *paths)
    for own, mode in product([precision] + ["int8"] * has_int8(), ["full", "fast"]):
        name = f"caption in {own}{' --fast' * (mode == 'fast')}"
        ours = measure("-m", "benchmarks.captions", own, mode, *paths).figures()
        yield row(f"{name}, photos/s", ours["photos_per_second"], peer.get("photos_per_second"))
        yield row(f"{name}, peak GB", ours["peak_gb"], peer.get("peak_gb"), lower_wins=True)
        if references:
            truths = [references[path] for path in paths]
            scores = [_cider(own["captions"], truths) for own in (ours, peer) if own]
            yield row(f"{name}, CIDEr on {len(paths)} photos", scores[0], (*scores, None)[1])

    ours = measure("-m", "benchmarks.encoder", precision, *paths[:16]).figures()
    peer = with_peer("encoder_peer.py", *paths[:16])
    yield row("encoder, photos/s", ours["photos_per_second"], peer.get("photos_per_second"))
    yield row("encoder, one photo, ms", ours["one_photo_ms"], peer.get("one_photo_ms"), True)

    started: Finished = measure("-m", "lil_tf.cli.caption", paths[0])
    yield row("caption one.jpg, seconds from its start", started.time_of(Path(paths[0]).name))
    models = scratch / "models"
    measure("-m", "serving.export", "--run=general", f"--precision={precision}", "--out", models)
    served = measure("-m", "benchmarks.request", models, *paths[:8]).figures()
    yield row("request to reply, one photo, ms", served["photo"])
    stages = ours["stages_ms"] | {
        "search": served["features"] - served["junk"],
        "gRPC and checks": served["junk"],
    }
    yield from (row(f"– {stage} alone, ms", time) for stage, time in stages.items())


def _cider(captions: list[str], references: list[list[str]]) -> float:
    from lil_tf.evaluation.cider import Cider
    from lil_tf.text.words import tokenize

    truths = list(map(tokenize, references))
    cider, pairs = Cider(truths), zip(tokenize(captions), truths, strict=True)
    return 100 * fmean(cider.score([words], truth)[0] for words, truth in pairs)
