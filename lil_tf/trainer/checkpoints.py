"""A run folder while it trains: claiming it, saving to it, and resuming from it."""

import io
import json
import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import tensorflow as tf

from lil_tf import storage
from lil_tf.errors import InputError
from lil_tf.models.kinds import Kind
from lil_tf.models.runs import DESCRIPTION, HISTORY, WEIGHTS, Description
from lil_tf.models.upgrades import upgraded_arrays
from lil_tf.trainer.beginning import differences
from lil_tf.trainer.optimizer import Optimizer

_CHECKPOINT = "checkpoint.npz"
_EARLIER_CHECKPOINT = "checkpoint-before.npz"

_log = logging.getLogger("lil_tf")


@dataclass
class Progress:
    step: int = 0
    best_cider: float | None = None
    validations: list[dict[str, float | None]] = field(default_factory=list)


class _Stream(io.RawIOBase):
    """Lets NumPy write straight to a GFile. A copy in memory would set the run's peak."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def write(self, content: Any) -> int:
        self._file.write(content := bytes(content))
        return len(content)


class RunFolder:
    """Every worker reads the folder. Only the chief calls the methods that write."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._newest_is_whole = False

    @property
    def finished(self) -> bool:
        return self._has(HISTORY) and self._has(WEIGHTS)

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
        elif (had := _names(found)) != _names(wanted):
            changes = f"the kinds {had} (not {_names(wanted)})"
        else:
            changes = differences(settings(found), settings(wanted)).replace("--records", "records")
        if changes:
            raise InputError(
                f"{self.path} holds a run with {changes}. To go on with it, repeat its command; "
                f"to train anew, choose another --out (and --init-from {self.path} to build on it)."
            )

    def claim(self, description: Description) -> None:
        description.save(self.path)
        if self._has(HISTORY):
            _log.warning("warning: %s has lost its %s, so it is trained again.", self.path, WEIGHTS)
            self._remove(HISTORY)
        for name in tf.io.gfile.listdir(self.path):
            if storage.partial_of(name) in (_CHECKPOINT, WEIGHTS):
                self._remove(name)

    def save(self, optimizer: Optimizer, progress: Progress) -> None:
        state = {**optimizer.state(), "progress": np.array(json.dumps(asdict(progress)))}
        newest = storage.join(self.path, _CHECKPOINT)
        with storage.replacing(newest) as partial:
            with tf.io.gfile.GFile(partial, "wb") as file:
                np.savez(_Stream(file), allow_pickle=False, **state)
            if self._newest_is_whole and self._has(_CHECKPOINT):
                earlier = storage.join(self.path, _EARLIER_CHECKPOINT)
                tf.io.gfile.rename(newest, earlier, overwrite=True)
        self._newest_is_whole = True

    def resume(self, optimizer: Optimizer, kinds: Sequence[Kind] = ()) -> Progress:
        """From the newest checkpoint that is whole. A power cut or a broken copy can spoil one."""
        faults = []
        for name in filter(self._has, (_CHECKPOINT, _EARLIER_CHECKPOINT)):
            try:
                state = storage.read_arrays(storage.join(self.path, name))
            except InputError as error:
                faults.append(str(error).rstrip("."))
                continue
            if faults:
                _log.warning("warning: %s. Going back to %s.", faults[0], name)
            optimizer.restore(upgraded_arrays(state, kinds))
            self._newest_is_whole = name == _CHECKPOINT
            progress = Progress(**json.loads(state["progress"].item()))
            if not self._has(WEIGHTS):  # Or no model would be kept until one beat the lost one.
                progress.best_cider = None
            return progress
        if faults:
            raise InputError(
                f"{'; '.join(faults)}. There is no earlier checkpoint. Restore a copy, or delete "
                "what is damaged, and the same command trains from the first step."
            )
        return Progress()

    def history(self) -> Progress:
        return Progress(**storage.read_json(storage.join(self.path, HISTORY)))

    def finish(self, progress: Progress) -> None:
        storage.write_json(storage.join(self.path, HISTORY), asdict(progress))
        for name in filter(self._has, (_EARLIER_CHECKPOINT, _CHECKPOINT)):
            self._remove(name)

    def _has(self, name: str) -> bool:
        return tf.io.gfile.exists(storage.join(self.path, name))

    def _remove(self, name: str) -> None:
        tf.io.gfile.remove(storage.join(self.path, name))


def _names(run: Description) -> str:
    return ", ".join(kind.name for kind in run.kinds)
