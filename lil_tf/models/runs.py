"""A run folder: run.json, vocabulary.txt and the weights of its best model."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import tensorflow as tf

from lil_tf import storage
from lil_tf.errors import InputError
from lil_tf.models.base import CaptionModel
from lil_tf.models.catalog import Weights, build_model, named_variables, set_weights
from lil_tf.settings import Architecture
from lil_tf.text.vocabulary import Vocabulary

DESCRIPTION = "run.json"
WEIGHTS = "weights.npz"
SHIPPED = str(Path(__file__).parents[1] / "shipped")
_FORMAT = "lil-tf run"
_VERSION = 1


@dataclass(frozen=True)
class Description:
    """All that is needed to build a run's model, and how it was trained."""

    architecture: Architecture
    vocabulary: Vocabulary
    encoder: str | None
    feature_size: int
    max_length: int
    training: dict[str, Any]

    @classmethod
    def load(cls, folder: str) -> "Description":
        path = storage.join(folder, DESCRIPTION)
        if not tf.io.gfile.exists(path):
            raise InputError(f"{folder} is not a run: it has no {DESCRIPTION}")
        saved = storage.read_versioned(path, _FORMAT, _VERSION)
        try:
            return cls(
                architecture=Architecture(**saved["architecture"]),
                vocabulary=Vocabulary.load(folder, saved["vocabulary"]),
                encoder=saved["encoder"],
                feature_size=saved["feature_size"],
                max_length=saved["max_length"],
                training=saved["training"],
            )
        except (KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged ({error!r})") from None

    def save(self, folder: str) -> None:
        self.vocabulary.save(folder)
        saved = {"format": _FORMAT, "version": _VERSION, **asdict(self)}
        saved["vocabulary"] = self.vocabulary.digest
        storage.write_json(storage.join(folder, DESCRIPTION), saved)

    def build(self, dtype: str = "float32") -> CaptionModel:
        sizes = len(self.vocabulary), self.feature_size, self.max_length
        return build_model(self.architecture, *sizes, dtype)

    def check_features(self, encoder: str | None, feature_size: int, source: str) -> None:
        """Refuses features that this model was not trained to read."""
        if (encoder, feature_size) != (self.encoder, self.feature_size):
            raise InputError(
                f"{source} has features of {encoder or 'an unnamed encoder'} "
                f"({feature_size} wide), but the run reads those of "
                f"{self.encoder or 'an unnamed encoder'} ({self.feature_size} wide). "
                "Prepare the records with the run's --encoder."
            )


@dataclass(frozen=True)
class Run(Description):
    model: CaptionModel


def load_run(folder: str | None = None) -> Run:
    """Loads a run's best model. None, or "shipped", is the one that comes with lil-tf."""
    folder = SHIPPED if folder in (None, "shipped") else str(folder)
    description = Description.load(folder)
    path = storage.join(folder, WEIGHTS)
    if not tf.io.gfile.exists(path):
        raise InputError(f"{folder} has no model yet. Run the same `lil-tf fit` to continue it.")
    model, weights = description.build(), storage.read_arrays(path)
    shapes = {name: tuple(variable.shape) for name, variable in named_variables(model).items()}
    if shapes != {name: array.shape for name, array in weights.items()}:
        raise InputError(f"{path} does not hold the model that {DESCRIPTION} describes")
    set_weights(model, weights)
    return Run(**vars(description), model=model)


def save_weights(folder: str, weights: Weights) -> None:
    storage.write_arrays(storage.join(folder, WEIGHTS), weights)
