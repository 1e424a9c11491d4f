"""The folder that `train` keeps. It is a run, and also holds what the next `train` needs."""

from collections.abc import Iterable
from typing import Any

from lil_tf import storage
from lil_tf.data.plan import digest
from lil_tf.data.records import Records
from lil_tf.errors import InputError
from lil_tf.models.catalog import get_weights, weights_digest
from lil_tf.models.runs import CALIBRATION, DESCRIPTION, HISTORY, VERIFIER, WEIGHTS, Run
from lil_tf.text.vocabulary import VOCABULARY

_MARK = "train.json"
_FORMAT = "lil-tf train"
_RUN_FILES = (VOCABULARY, WEIGHTS, CALIBRATION, VERIFIER, HISTORY, DESCRIPTION)
_WORKSHOPS = "fitting"
_FOLDERS = ("records", "report", "previous", "rejected", _WORKSHOPS)


class Home:
    """A new model is fitted apart, so the folder has its old one until the new one is judged."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.records, self.report, self.previous, self.rejected, _ = map(self._path, _FOLDERS)

    def check(self, parent_folder: str, inputs: Iterable[str] = ()) -> None:
        """Refuses a folder where writing would destroy something."""
        if not self.folder:
            raise InputError("--out is empty")
        if storage.same_place(self.folder, parent_folder):
            raise InputError(
                "--init-from and --out are one folder. Leave out --init-from: each train learns "
                "all the photos afresh."
            )
        ours = list(map(self._path, (_MARK, *_RUN_FILES, *_FOLDERS)))
        for path in (parent_folder, *inputs):
            if any(storage.is_inside(path, own) for own in ours):
                raise InputError(
                    f"train would replace its own input, {path}. Copy it out of {self.folder}, "
                    "or choose another --out."
                )
        taken = list(filter(storage.exists, ours))
        if self._path(_MARK) in taken and _FORMAT.encode() in storage.read_bytes(taken[0]):
            self._read_mark()
        elif taken:
            raise InputError(
                f"{taken[0]} was not written by lil-tf train, which would replace it. "
                "Choose another --out."
            )

    def claim(self) -> None:
        if not storage.exists(self._path(_MARK)):
            self._mark(None)

    @staticmethod
    def digest_of(records: Records, parent: Run, settings: dict[str, object]) -> str:
        """A digest of all that decides the model."""
        start = weights_digest(get_weights(parent.model))
        written = repr((records.vocabulary.style, sorted(settings.items())))
        return digest([records.source, start, written])

    def checks_of(self, key: str) -> dict[str, Any] | None:
        """What was found when the folder's model was taught, if it was taught in that way."""
        mark = self._read_mark()
        holds = mark.get("lesson") == key and storage.exists(self._path(WEIGHTS))
        return mark.get("checks") if holds else None

    def workshop(self, key: str) -> str:
        return storage.join(self._path(_WORKSHOPS), key)

    def adopt(self, key: str, checks: dict[str, Any]) -> None:
        """Puts the workshop's model in place. The one that it replaces becomes `previous`."""
        if self._read_mark().get("lesson") and storage.exists(self._path(WEIGHTS)):
            copy_run(self.folder, self.previous)
        self._mark(None)  # A folder that is half replaced must not become `previous`.
        copy_run(self.workshop(key), self.folder)
        self._mark(key, checks)
        storage.delete_folder(self.rejected)
        storage.delete_folder(self.report)
        storage.delete_folder(self._path(_WORKSHOPS))

    def reject(self, key: str) -> None:
        """Sets the workshop's model aside, and leaves the folder's own and `previous` alone."""
        storage.delete_folder(self.rejected)
        copy_run(self.workshop(key), self.rejected)
        storage.delete_folder(self._path(_WORKSHOPS))

    def _read_mark(self) -> dict[str, Any]:
        return storage.read_versioned(self._path(_MARK), _FORMAT, 1)

    def _mark(self, key: str | None, checks: dict[str, Any] | None = None) -> None:
        mark = {"format": _FORMAT, "version": 1, "lesson": key, "checks": checks}
        storage.write_json(self._path(_MARK), mark)

    def _path(self, name: str) -> str:
        return storage.join(self.folder, name)


def copy_run(source: str, folder: str) -> None:
    for name in _RUN_FILES:
        own, copy = storage.join(source, name), storage.join(folder, name)
        if storage.exists(own):
            storage.write_bytes(copy, storage.read_bytes(own))
        elif storage.exists(copy):
            storage.delete(copy)
