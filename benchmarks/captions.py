"""Times the default model from files to captions, and prints JSON.

python -m benchmarks.captions PRECISION full|fast|paragraph PHOTO...
"""

import json
import sys
import time
from collections.abc import Sequence

import lil_tf
from lil_tf.hardware import give_each_op_one_core

_WARM_UP = 12  # The first few photos are decoded op by op, and then a graph is traced.


def _measure(precision: str, mode: str, paths: Sequence[str]) -> dict[str, object]:
    give_each_op_one_core()  # As `caption` does.
    captioner = lil_tf.Captioner.load(precision=precision, fast="fast" in mode)
    captioner.expected = len(paths)
    length = "paragraph" if "paragraph" in mode else "any"
    captioner.caption((list(paths) * _WARM_UP)[:_WARM_UP], length=length)
    start = time.perf_counter()
    captions = captioner.caption(paths, length=length)
    return {"photos_per_second": len(paths) / (time.perf_counter() - start), "captions": captions}


if __name__ == "__main__":
    print(json.dumps(_measure(sys.argv[1], sys.argv[2], sys.argv[3:])))
