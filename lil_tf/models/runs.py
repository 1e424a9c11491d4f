"""A run folder: run.json, vocabulary.txt, its best weights, its calibration and its verifier."""

import random
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import keras
import tensorflow as tf

from lil_tf import storage
from lil_tf.errors import InputError
from lil_tf.models.base import CaptionModel
from lil_tf.models.calibration import Calibration
from lil_tf.models.catalog import Weights, build_model, named_variables
from lil_tf.models.kinds import Kind
from lil_tf.models.upgrades import upgraded_arrays, upgraded_description, upgraded_kinds
from lil_tf.models.verifier import Verifier
from lil_tf.models.word_vectors import WordVectors
from lil_tf.settings import DETECTOR_SIZES, Architecture
from lil_tf.text.vocabulary import Vocabulary
from lil_tf.vision.encoder import Encoder

DESCRIPTION = "run.json"
WEIGHTS = "weights.npz"
HISTORY = "history.json"  # Written last: a run that has one is finished.
CALIBRATION = "confidence.npz"
VERIFIER = "verifier.npz"
PACKAGED = {"general": str(Path(__file__).parents[1] / "general")}
_FORMAT = "lil-tf run"
_VERSION = 4


class FeatureKind(Protocol):
    """Records and runs both say what made their features."""

    @property
    def encoder(self) -> str | None: ...
    @property
    def encoder_digest(self) -> str | None: ...
    @property
    def feature_size(self) -> int: ...


@dataclass(frozen=True)
class Description:
    """All that is needed to build a run's model, and how it was trained."""

    architecture: Architecture
    vocabulary: Vocabulary
    encoder: str | None
    feature_size: int
    max_length: int
    training: dict[str, Any]
    encoder_digest: str | None = None  # Unknown for features of one's own, and in version 1.
    detector_size: int = DETECTOR_SIZES[0]
    kinds: tuple[Kind, ...] = (Kind(),)

    @classmethod
    def load(cls, folder: str) -> "Description":
        path = storage.join(folder, DESCRIPTION)
        if not tf.io.gfile.exists(path):
            raise InputError(f"{folder} is not a run: it has no {DESCRIPTION}")
        saved = storage.read_versioned(path, _FORMAT, _VERSION)
        try:
            saved = upgraded_description(saved)
            return cls(
                architecture=Architecture(**saved["architecture"]),
                vocabulary=Vocabulary.load(folder, saved),
                encoder=saved["encoder"],
                feature_size=saved["feature_size"],
                max_length=saved["max_length"],
                training=saved["training"],
                encoder_digest=saved.get("encoder_digest"),
                detector_size=saved.get("detector_size", DETECTOR_SIZES[0]),
                kinds=tuple(Kind(**kind) for kind in saved["kinds"]),
            )
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is damaged ({error!r})") from None

    def save(self, folder: str) -> None:
        saved = {"format": _FORMAT, "version": _VERSION, **asdict(self)}
        storage.write_json(storage.join(folder, DESCRIPTION), saved | self.vocabulary.save(folder))

    def build(self, dtype: str = "float32", seed: int = 0) -> CaptionModel:
        """Keras seeds its initialisers from Python's generator, which the caller must get back."""
        sizes = len(self.vocabulary), self.feature_size, self.max_length
        before = random.getstate()
        random.seed(seed)
        try:
            return build_model(self.architecture, *sizes, dtype, len(self.kinds))
        finally:
            random.setstate(before)

    def check_features(self, other: FeatureKind, source: str) -> None:
        """Refuses features that this model was not trained to read."""
        if (other.encoder, other.feature_size) != (self.encoder, self.feature_size):
            raise InputError(
                f"{source} has features of {other.encoder or 'an unnamed encoder'} "
                f"({other.feature_size} wide), but the run reads those of "
                f"{self.encoder or 'an unnamed encoder'} ({self.feature_size} wide). "
                "Prepare the records with the run's --encoder."
            )
        self._check_digest(other.encoder_digest, source)

    def make_encoder(
        self, weights: str | None = None, precision: str = "float32", fast: bool = False
    ) -> Encoder:
        if self.encoder is None:
            raise InputError(
                "this run was trained on features of an unnamed encoder, so it cannot read photos. "
                "If they are a built-in encoder's, name it with `prepare --encoder`."
            )
        encoder = Encoder(self.encoder, weights, precision, fast, self.detector_size)
        self._check_digest(encoder.digest, weights or "the published encoder")
        return encoder

    def _check_digest(self, digest: str | None, source: str) -> None:
        if digest and self.encoder_digest and digest != self.encoder_digest:
            raise InputError(
                f"the run was trained on {self.encoder} with weights {self.encoder_digest}, but "
                f"{source} has weights {digest}. Give the run's own with --encoder-weights."
            )


@dataclass(frozen=True, kw_only=True)
class Run(Description):
    folder: str
    model: CaptionModel
    calibration: Calibration | None
    verifier: Verifier | None = None


def load_run(name: str | Path) -> Run:
    """Loads the best model of a run's folder, or the one that comes with lil-tf."""
    folder = find_run(str(name))
    description = Description.load(folder)
    path = storage.join(folder, WEIGHTS)
    if not tf.io.gfile.exists(path):
        if tf.io.gfile.exists(storage.join(folder, HISTORY)):
            raise InputError(
                f"{folder} has lost its {WEIGHTS}. Restore a copy, or run the same `lil-tf fit`, "
                "which trains it again."
            )
        raise InputError(f"{folder} has no model yet. Run the same `lil-tf fit` to continue it.")
    weights = storage.read_arrays(path)
    description = replace(description, kinds=upgraded_kinds(description.kinds, weights))
    weights = upgraded_arrays(weights, description.kinds)
    with keras.StatelessScope():  # Variables are made as it ends, so no random values are drawn.
        variables = named_variables(model := description.build())
        shapes = {name: tuple(variable.shape) for name, variable in variables.items()}
        if matches := shapes == {name: array.shape for name, array in weights.items()}:
            for name, variable in variables.items():
                variable._initializer = lambda _, dtype, name=name: tf.cast(weights[name], dtype)
    if not matches:
        raise InputError(f"{path} does not hold the model that {DESCRIPTION} describes")
    return Run(
        **vars(description),
        folder=folder,
        model=model,
        calibration=_optional(storage.join(folder, CALIBRATION), Calibration),
        verifier=_optional(storage.join(folder, VERIFIER), Verifier),
    )


def load_lexicon(name: str) -> WordVectors:
    """From an .npz file, or from a run that has one."""
    if name.lower().endswith(".npz"):
        return WordVectors.read(name)
    run = load_run(name)
    if not run.model.lexicon:
        raise InputError(f"{name} has no lexicon")
    vocabulary = run.vocabulary
    return WordVectors(list(vocabulary.words), run.model.lexicon.vectors.numpy(), vocabulary.nouns)


def find_run(name: str) -> str:
    """The name "general" is always the packaged model. A folder of that name is "./general"."""
    return PACKAGED.get(name, name)


def save_weights(folder: str, weights: Weights) -> None:
    storage.write_arrays(storage.join(folder, WEIGHTS), weights)


def save_calibration(folder: str, calibration: Calibration) -> None:
    storage.write_arrays(storage.join(folder, CALIBRATION), calibration._asdict())


def save_verifier(folder: str, verifier: Verifier) -> None:
    storage.write_arrays(storage.join(folder, VERIFIER), verifier._asdict())


def _optional(path: str, part: Any) -> Any:
    """A named tuple of arrays, or None if the run has no such file."""
    if not tf.io.gfile.exists(path):
        return None
    arrays = storage.read_arrays(path)
    if arrays.keys() | part._field_defaults.keys() != set(part._fields):
        raise InputError(f"{path} is damaged: it holds {', '.join(arrays)}")
    return part(**{name: array.astype("float32") for name, array in arrays.items()})
