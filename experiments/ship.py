"""Copies a run into the package, in half precision: python -m experiments.ship RUN NAME"""

import sys

import numpy as np

from lil_tf import storage
from lil_tf.models.runs import (
    PACKAGED,
    WEIGHTS,
    Description,
    load_run,
    save_calibration,
    save_weights,
)


def ship(run: str, name: str) -> None:
    folder, calibration = PACKAGED[name], load_run(run).calibration
    weights = storage.read_arrays(storage.join(run, WEIGHTS))
    # Rounding the standardisation would shift every feature, and would save next to nothing.
    halved = {
        name: array
        if name.startswith(("feature_", "lexicon.centres"))
        else array.astype(np.float16)
        for name, array in weights.items()
    }
    Description.load(run).save(folder)
    save_weights(folder, halved)
    if calibration:
        landmarks = calibration.landmarks.astype(np.float16)
        save_calibration(folder, calibration._replace(landmarks=landmarks))


if __name__ == "__main__":
    ship(*sys.argv[1:])
