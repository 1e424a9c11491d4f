"""Times the default encoder on a folder of photos, and prints one JSON object.

python -m benchmarks.encoder --photos DIR [--peer-python PATH]
"""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from lil_tf.command import Parser, run_command
from lil_tf.errors import InputError
from lil_tf.vision.encoder import DEFAULT_ENCODER

_SINGLE_PHOTOS = 8


def _seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def _median_ms(work: Callable[..., object], inputs: Sequence[object]) -> float:
    work(inputs[0])
    return round(1000 * statistics.median(_seconds(work, each) for each in inputs), 1)


def _measure(precision: str, paths: Sequence[str]) -> dict[str, Any]:
    import tensorflow as tf

    from lil_tf.vision.encoder import Encoder
    from lil_tf.vision.encoding import Encoding
    from lil_tf.vision.pixels import read_pixels

    start = time.perf_counter()
    encoder = Encoder(DEFAULT_ENCODER, precision=precision)
    load = time.perf_counter() - start

    def encode(paths: Sequence[str]) -> None:
        for path, result in zip(paths, Encoding(encoder).each(paths), strict=True):
            if isinstance(result, str):
                raise InputError(f"{path}: {result}")

    def stage(work: Callable[..., object], inputs: Sequence[tf.Tensor]) -> float:
        spec = tf.TensorSpec([None, None, 3][: inputs[0].shape.rank], inputs[0].dtype)
        return _median_ms(tf.function(lambda each: work(each), [spec], autograph=False), inputs)

    first_photo = _seconds(encode, paths[:1])
    contents = [tf.io.read_file(path) for path in paths[:_SINGLE_PHOTOS]]
    photos = [read_pixels(content)[0] for content in contents]
    return {
        "load_s": round(load, 2),
        "trace_and_first_photo_s": round(first_photo, 2),
        "one_photo_ms": _median_ms(encode, [[path] for path in paths[:_SINGLE_PHOTOS]]),
        "photos_per_second": round(len(paths) / _seconds(encode, paths), 2),
        "stages_ms": {
            "decode": stage(read_pixels, contents),
            "detector": stage(encoder._detector, photos),
            "backbone": stage(encoder._backbone.describe, photos),
        },
    }


def _measure_peer(python: str, precision: str, paths: Sequence[str]) -> Any:
    script = Path(__file__).with_name("encoder_peer.py")
    # -P keeps this folder's modules from hiding the peer's own.
    return json.loads(subprocess.check_output([python, "-PWignore", script, precision, *paths]))


def _work(flags: argparse.Namespace) -> None:
    from lil_tf.vision.files import find_photos

    found = [photo.path for photo in find_photos([flags.photos])]
    if not found:
        raise InputError(f"{flags.photos} holds no photos")
    paths = list(itertools.islice(itertools.cycle(found), flags.count))
    figures: dict[str, Any] = {"encoder": DEFAULT_ENCODER, "photos": len(paths)}
    for precision in flags.precision:
        figures[precision] = _measure(precision, paths)
        if flags.peer_python:
            figures[precision]["peer"] = _measure_peer(flags.peer_python, precision, paths)
    print(json.dumps(figures))


def main(argv: Sequence[str] | None = None) -> int:
    precisions = ["float32", "bfloat16"]
    parser = Parser("benchmarks.encoder", __doc__)
    parser.add_argument("--photos", required=True, help="a folder; repeated if it holds too few")
    parser.add_argument("--count", type=int, default=16, help="photos to time")
    parser.add_argument("--precision", nargs="+", choices=precisions, default=precisions)
    parser.add_argument("--peer-python", help="a Python that has torch, timm and transformers")
    return run_command(parser, _work, argv)


if __name__ == "__main__":
    sys.exit(main())
