"""The table's rows about whole captions and descriptions, against SmolVLM."""

import argparse
import json
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.photos import Photos
from benchmarks.processes import measure, measure_peer
from benchmarks.rows import Row, row

_NAMES = {"full": "caption", "fast": "caption --fast", "paragraph": "description"}


def caption_rows(
    flags: argparse.Namespace, photos: Photos, scratch: Path, precision: str
) -> Iterator[Row]:
    """The peers run in `precision`, and we with no flags."""
    from lil_tf.hardware import has_int8

    wanted = {
        "captions": [("auto", "full"), ("auto", "fast")],
        "descriptions": [("auto", "paragraph")],
        "int8": [("int8", "full")] * has_int8(),
    }
    cases = [case for group, own in wanted.items() if group in flags.rows for case in own]

    def our_turn() -> dict[tuple[str, str], dict[str, Any]]:
        return {c: measure("-m", "benchmarks.captions", *c, *photos.paths).figures() for c in cases}

    turns, peers = [our_turn()], {}
    # For a paragraph, the peer is given ours, and writes as many tokens.
    tasks = {_task(mode): figures["captions"] for (_, mode), figures in turns[0].items()}
    (file := scratch / "tasks.json").write_text(json.dumps(tasks))
    paths = photos.paths[: flags.peer_count]
    for name in flags.vlms if flags.peer_python and tasks else ():
        peers[name] = measure_peer(flags.peer_python, "vlm_peer.py", precision, name, file, *paths)
        turns.append(our_turn())  # A shared machine's speed drifts, and our turn is short.
    served = {}
    for name, url in (pair.split("=", 1) for pair in flags.servers if tasks):
        served[name] = measure("-m", "benchmarks.server_peer", url, file, *paths).figures()
    ours = {case: _middle([turn[case] for turn in turns]) for case in cases}

    for (peer, all_tasks), task in product(peers.items(), tasks):
        for way, name in ("shared", "cores sharing a batch"), ("apart", "a batch on each core"):
            yield row(f"{peer}, {task}s, {name}, photos/s", all_tasks[task][way])
    for (own, mode), figures in ours.items():
        name = f"{_NAMES[mode]} in {own}"
        for peer, all_tasks in served.items():
            speeds = figures["photos_per_second"], all_tasks[_task(mode)]["photos_per_second"]
            yield row(f"{name} against {peer}, photos/s", *speeds)
        for peer, all_tasks in peers.items() or [("", {})]:
            theirs, title = all_tasks.get(_task(mode), {}), name + f" against {peer}" * bool(peer)
            speeds = figures["photos_per_second"], theirs.get("photos_per_second")
            yield row(f"{title}, photos/s", *speeds)
            yield row(f"{title}, peak GB", figures["peak_gb"], all_tasks.get("peak_gb"), True)
            texts = [side["captions"] for side in (figures, theirs) if side]
            count = min(map(len, texts))
            if "paragraph" in mode:
                words = (fmean(len(text.split()) for text in side) for side in texts)
                yield row(f"{title}, words", next(words), next(words, None))
            elif photos.references:
                scores = (_cider(side[:count], photos.references[:count]) for side in texts)
                yield row(f"{title}, CIDEr on {count} photos", next(scores), next(scores, None))


def _middle(turns: list[dict[str, Any]]) -> dict[str, Any]:
    return sorted(turns, key=lambda figures: figures["photos_per_second"])[len(turns) // 2]


def _task(mode: str) -> str:
    return "paragraph" if "paragraph" in mode else "sentence"


def _cider(captions: Sequence[str], references: Sequence[list[str]]) -> float:
    from lil_tf.evaluation.cider import Cider
    from lil_tf.text.words import tokenize

    truths = list(map(tokenize, references))
    cider, pairs = Cider(truths), zip(tokenize(captions), truths, strict=True)
    return 100 * fmean(cider.score([words], truth)[0] for words, truth in pairs)
