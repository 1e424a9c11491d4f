"""Times the default model from files to captions, and prints JSON.

python -m benchmarks.captions PRECISION full|fast PHOTO...
"""

import json
import sys
import time
from collections.abc import Sequence

import lil_tf

_WARM_UP = 5


def _measure(precision: str, mode: str, paths: Sequence[str]) -> dict[str, object]:
    captioner = lil_tf.Captioner.load(precision=precision, fast=mode == "fast")
    for _ in range(2):
        captioner.caption(paths[:_WARM_UP])
    start = time.perf_counter()
    captions = captioner.caption(paths)
    return {"photos_per_second": len(paths) / (time.perf_counter() - start), "captions": captions}


if __name__ == "__main__":
    print(json.dumps(_measure(sys.argv[1], sys.argv[2], sys.argv[3:])))
