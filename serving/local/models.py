"""Which versions of which models are loaded, kept in step with their folders."""

import gc
import logging
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import tensorflow as tf
from grpc import StatusCode
from tensorflow_serving.apis.get_model_status_pb2 import ModelVersionStatus

from lil_tf.exporting.publishing import find_versions, is_saved_model
from lil_tf.exporting.session import ModelSession

_log = logging.getLogger("lil_tf")


class Refusal(Exception):
    """A request fails with this status. The code and the opening words are TF Serving's."""

    def __init__(self, message: str, code: StatusCode = StatusCode.INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.code = code


class Version(NamedTuple):
    number: int
    state: int  # A ModelVersionStatus.State.
    session: ModelSession | None = None  # Only while AVAILABLE.
    error: str = ""


class Model:
    """One thread calls `refresh`; any may read `versions`, which is replaced and never changed."""

    def __init__(self, config: Any) -> None:
        self.config = config  # A ModelConfig.
        self.versions: dict[int, Version] = {}

    def refresh(self) -> None:
        folders = {
            number: folder
            for number, folder in find_versions(self.config.base_path).items()
            if is_saved_model(folder)
        }
        wanted = self._select(folders)
        for number in wanted:
            known = self.versions.get(number)
            if not known or not (known.session or known.error):
                self._load(number, folders[number])
        # The old version serves on until a new one is ready.
        replaced = not wanted or any(self.versions[number].session for number in wanted)
        for number in self.versions.keys() - set(wanted):
            if replaced and self.versions[number].session:
                # Requests under way still hold the session; the last of them frees it.
                self._set(Version(number, ModelVersionStatus.END))
                gc.collect()
                _log.info("Unloaded %s version %d", self.config.name, number)

    def _select(self, numbers: Collection[int]) -> list[int]:
        policy = self.config.model_version_policy
        if policy.HasField("all"):
            return list(numbers)
        if policy.HasField("specific"):
            return [number for number in policy.specific.versions if number in numbers]
        return sorted(numbers)[-(policy.latest.num_versions or 1) :]

    def _load(self, number: int, folder: str) -> None:
        self._set(Version(number, ModelVersionStatus.LOADING))
        _log.info("Loading %s version %d", self.config.name, number)
        try:
            session = ModelSession(folder)
            for signature, inputs in session.warmup_requests():
                _log.info("Warming up %s", signature)
                session.run(signature, inputs)
        except Exception as error:  # However a version is broken, the others must go on.
            reason = f"cannot load {folder}: {str(error).strip() or repr(error)}"
            self._set(Version(number, ModelVersionStatus.END, error=reason))
            _log.error("%s", reason)
        else:
            self._set(Version(number, ModelVersionStatus.AVAILABLE, session))
            _log.info("Loaded %s version %d", self.config.name, number)

    def _set(self, version: Version) -> None:
        self.versions = self.versions | {version.number: version}


class Models:
    def __init__(self, configs: Sequence[Any]) -> None:
        self.by_name = {config.name: Model(config) for config in configs}

    def refresh(self) -> None:
        for model in self.by_name.values():
            try:
                model.refresh()
            except tf.errors.OpError as error:
                _log.error("Cannot list %s: %s", model.config.base_path, error.message)

    def versions(self, name: str) -> dict[int, Version]:
        return self.by_name[name].versions if name in self.by_name else {}

    def find(self, spec: Any) -> tuple[int, ModelSession]:
        """The loaded version that a ModelSpec asks for."""
        if not spec.name:
            raise Refusal("ModelSpec has no name specified.")
        loaded = {v.number: v.session for v in self.versions(spec.name).values() if v.session}
        match spec.WhichOneof("version_choice"):
            case "version":
                number = spec.version.value
            case "version_label":
                model = self.by_name.get(spec.name)
                if not model or spec.version_label not in model.config.version_labels:
                    raise Refusal(f"Unrecognized servable version label: {spec.version_label}")
                number = model.config.version_labels[spec.version_label]
            case _:
                number = max(loaded, default=None)
        if number not in loaded:
            wanted = (
                f"Latest({spec.name})" if number is None else f"Specific({spec.name}, {number})"
            )
            raise Refusal(f"Servable not found for request: {wanted}", StatusCode.NOT_FOUND)
        return number, loaded[number]
