"""A run folder while it trains: claiming it, saving to it, and resuming from it."""

import json
from dataclasses import asdict, dataclass, field

import numpy as np
import tensorflow as tf

from lil_tf import storage
from lil_tf.errors import InputError
from lil_tf.models.runs import DESCRIPTION, WEIGHTS, Description
from lil_tf.trainer.beginning import differences
from lil_tf.trainer.optimizer import Optimizer

_CHECKPOINT = "checkpoint.npz"
_HISTORY = "history.json"  # Written last: a run that has one is finished.


@dataclass
class Progress:
    step: int = 0
    best_cider: float | None = None
    validations: list[dict[str, float | None]] = field(default_factory=list)


class RunFolder:
    """Every worker reads the folder. Only the chief calls the methods that write."""

    def __init__(self, path: str) -> None:
        self.path = path

    @property
    def finished(self) -> bool:
        return self._has(_HISTORY)

    def check(self, wanted: Description) -> None:
        """Refuses a folder that holds another run."""
        if not self._has(DESCRIPTION):
            if self._has("manifest.json") or self._has(WEIGHTS):
                raise InputError(f"{self.path} holds other data. Choose another --out.")
            return
        found = Description.load(self.path)

        def settings(run: Description) -> dict[str, object]:
            return {**asdict(run.architecture), **run.training, "encoder": run.encoder}

        if found.vocabulary != wanted.vocabulary:
            changes = f"vocabulary {found.vocabulary.digest} (not {wanted.vocabulary.digest})"
        else:
            changes = differences(settings(found), settings(wanted)).replace("--records", "records")
        if changes:
            raise InputError(
                f"{self.path} holds a run with {changes}. To go on with it, repeat its command; "
                f"to train anew, choose another --out (and --init-from {self.path} to build on it)."
            )

    def claim(self, description: Description) -> None:
        if not self._has(DESCRIPTION):
            description.save(self.path)
        for name in tf.io.gfile.listdir(self.path):
            if name.startswith((_CHECKPOINT, WEIGHTS)) and name.endswith(storage.PARTIAL_SUFFIX):
                tf.io.gfile.remove(storage.join(self.path, name))

    def save(self, optimizer: Optimizer, progress: Progress) -> None:
        state = {**optimizer.state(), "progress": np.array(json.dumps(asdict(progress)))}
        storage.write_arrays(storage.join(self.path, _CHECKPOINT), state)

    def resume(self, optimizer: Optimizer) -> Progress:
        if not self._has(_CHECKPOINT):
            return Progress()
        state = storage.read_arrays(storage.join(self.path, _CHECKPOINT))
        optimizer.restore(state)
        return Progress(**json.loads(state["progress"].item()))

    def finish(self, progress: Progress) -> None:
        storage.write_json(storage.join(self.path, _HISTORY), asdict(progress))
        if self._has(_CHECKPOINT):
            tf.io.gfile.remove(storage.join(self.path, _CHECKPOINT))

    def _has(self, name: str) -> bool:
        return tf.io.gfile.exists(storage.join(self.path, name))
