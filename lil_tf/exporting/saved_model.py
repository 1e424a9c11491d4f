"""A run as a SavedModel: built on local disk, checked there, and only then published."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import tensorflow as tf

from lil_tf.errors import InputError
from lil_tf.exporting import publishing, trial
from lil_tf.exporting.signatures import make_signatures
from lil_tf.inference.ensemble import Ensemble
from lil_tf.models.runs import Run
from lil_tf.settings import EXPORT_PRECISIONS

_log = logging.getLogger("lil_tf")


def write_saved_model(runs: Sequence[Run], folder: str, encoder_weights: str | None = None) -> None:
    """Leaves saved_model.pb directly in `folder`, replacing any that is there."""
    with _checked_export(runs, encoder_weights) as export:
        publishing.copy_saved_model(export, folder)


def write_next_version(
    runs: Sequence[Run],
    base: str,
    encoder_weights: str | None = None,
    precision: str = "float32",
    fast: bool = False,
) -> str:
    """Adds a numbered version to `base`, and returns its folder."""
    publishing.check_base(base)
    with _checked_export(runs, encoder_weights, precision, fast) as export:
        return publishing.publish_version(export, base)


@contextmanager
def _checked_export(
    runs: Sequence[Run], encoder_weights: str | None, precision: str = "float32", fast: bool = False
) -> Iterator[Path]:
    if precision not in EXPORT_PRECISIONS:  # int8 needs XLA, and ops of oneDNN's own.
        raise InputError(f"an export cannot be in {precision}: choose float32 or bfloat16")
    ensemble, run = Ensemble.of(runs), runs[0]
    if encoder_weights and not run.encoder:
        raise InputError("--encoder-weights has no use: the run's features have no known encoder")
    if not run.encoder:
        _log.info("The run's features have no known encoder, so the export takes features only.")
    _log.info("Export, step 1 of 4: building the graphs")
    encoder = run.make_encoder(encoder_weights, precision, fast).networks if run.encoder else None
    signatures = make_signatures(ensemble, encoder)

    # Only the bare variables are tracked. Tracking a Keras 3 model either stores its weights
    # twice, or gives a model that fails in TF Serving with "Could not find variable".
    root = tf.Module()
    root.weights = ensemble.variables
    root.encoder_weights = list(encoder.variables) if encoder else []
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    with TemporaryDirectory(prefix="lil-tf-export-") as folder:
        _log.info("Export, step 2 of 4: writing them")
        tf.saved_model.save(root, folder, signatures, options)
        trial.write_warmup_requests(Path(folder), signatures, run.feature_size)
        _log.info("Export, step 3 of 4: checking them against the run")
        trial.check_against_run(Path(folder), ensemble, encoder, precision)
        _log.info("Export, step 4 of 4: publishing")
        yield Path(folder)
