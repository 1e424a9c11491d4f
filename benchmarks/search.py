"""Times beam search from features, and prints JSON: python -m benchmarks.search RUN RECORDS"""

import json
import statistics
import sys
import timeit
from functools import partial
from itertools import islice

from lil_tf.data.records import Records
from lil_tf.features import Features, stack
from lil_tf.hardware import dedicate_process_to_lanes
from lil_tf.inference.captioner import Captioner
from lil_tf.settings import Decoding

PHOTOS = 50
STEPS = 12  # Every beam is held to this, so that the time does not depend on the weights.


def _measure(run_folder: str, records: str) -> dict[str, float]:
    dedicate_process_to_lanes()  # As `predict --data` does.
    decoder = Captioner.load(run_folder).decoder
    decoding = Decoding(beam_width=3, min_length=STEPS - 1, max_length=STEPS - 1)
    photos = [record.features for record in islice(Records.open(records).read("train"), PHOTOS)]

    def seconds(features: Features, repeat: int) -> float:
        work = partial(decoder.decode, features, decoding)
        return statistics.median(timeit.repeat(work, number=1, repeat=repeat))

    together = seconds(stack(photos), repeat=11)
    alone = statistics.mean(seconds(stack([photo]), repeat=3) for photo in photos)
    return {"one_photo_ms": 1000 * alone, "photos_per_second": len(photos) / together}


if __name__ == "__main__":
    print(json.dumps(_measure(*sys.argv[1:])))
