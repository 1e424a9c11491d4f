"""Copies a run's model into the package, in half precision: python -m experiments.ship RUN"""

import sys

import numpy as np

from lil_tf import storage
from lil_tf.models.runs import PACKAGED, WEIGHTS, Description, save_weights


def ship(run: str, folder: str) -> None:
    weights = storage.read_arrays(storage.join(run, WEIGHTS))
    # Rounding the standardisation would shift every feature, and would save next to nothing.
    halved = {
        name: array if name.startswith("feature_") else array.astype(np.float16)
        for name, array in weights.items()
    }
    Description.load(run).save(folder)
    save_weights(folder, halved)


if __name__ == "__main__":
    ship(sys.argv[1], PACKAGED["shipped"])
