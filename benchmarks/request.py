"""Times single requests to the local server, and prints JSON, in milliseconds.

python -m benchmarks.request MODELS PHOTO...
"""

import json
import statistics
import sys
import timeit
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from benchmarks.local_server import local_server
from lil_tf import PhotoFeatures, storage
from lil_tf.models.runs import Description, find_run
from lil_tf.settings import DEFAULT_RUN
from lil_tf.vision.encoding import Encoding
from serving.client import Client


def _median_ms(ask: Callable[..., Any], rows: Sequence[Any]) -> float:
    times = [min(timeit.repeat(partial(ask, [row]), number=1, repeat=2)) for row in rows]
    return 1000 * statistics.median(times)


def _measure(models: str, *paths: str) -> dict[str, float]:
    encoded = Encoding(Description.load(find_run(DEFAULT_RUN)).make_encoder()).each(paths)
    features = [row for row in encoded if isinstance(row, PhotoFeatures)]
    photos = list(map(storage.read_bytes, paths))
    with local_server(models) as (target, _), Client(target) as client:
        return {
            "photo": _median_ms(client.caption, photos),
            "features": _median_ms(client.caption_features, features),
            # As many bytes, refused before any network runs.
            "junk": _median_ms(client.caption, [bytes(len(photo)) for photo in photos]),
        }


if __name__ == "__main__":
    print(json.dumps(_measure(*sys.argv[1:])))
