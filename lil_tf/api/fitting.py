"""lil_tf.fit"""

import logging
import os
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any

import keras
import tensorflow as tf

from lil_tf import hardware, storage
from lil_tf.data.records import Records
from lil_tf.errors import InputError
from lil_tf.locks import exclusive
from lil_tf.models.runs import load_lexicon, load_run
from lil_tf.settings import (
    CHECKPOINT_EVERY,
    FINE_TUNING,
    PRESETS,
    Architecture,
    PathLike,
    Training,
    from_keywords,
)
from lil_tf.trainer.beginning import begin
from lil_tf.trainer.checkpoints import RunFolder
from lil_tf.trainer.loop import Machine, Trainer
from lil_tf.trainer.vertex import join_cluster

_log = logging.getLogger("lil_tf")


def fit(
    *,
    data: PathLike,
    out: PathLike | None = None,
    preset: str | None = None,
    init_from: PathLike | None = None,
    lexicon: PathLike | None = None,
    checkpoint_every: int = CHECKPOINT_EVERY,
    precision: str = "auto",
    encoder_weights: PathLike | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Trains a model on records, or goes on with the run in `out`.

    `settings` are the flags of the architecture and of training, such as hidden_size=256, and
    `inner_cell`, a registered subclass of InnerLSTM. Returns the run's folder as "run", and its
    history: "step", "best_cider" and "validations". Ctrl-C and SIGTERM save a checkpoint, then
    raise KeyboardInterrupt.
    """
    out = os.fspath(out or os.environ.get("AIP_CHECKPOINT_DIR") or "run")
    weights = os.fspath(encoder_weights) if encoder_weights else None
    if checkpoint_every < 1:
        raise InputError(f"--checkpoint-every is {checkpoint_every}; it must be at least 1")
    if preset not in (None, *PRESETS):
        raise InputError(f"--preset is {preset!r}; it must be one of {', '.join(PRESETS)}")
    cluster = join_cluster()
    records = Records.open(os.fspath(data))
    parent = load_run(os.fspath(init_from)) if init_from else None
    defaults = (FINE_TUNING | asdict(parent.architecture) if parent else {}) | PRESETS.get(
        preset or "", {}
    )
    vectors = load_lexicon(os.fspath(lexicon)) if lexicon else None
    settings["has_lexicon"] = True if vectors else None
    if isinstance(cell := settings.get("inner_cell"), type):
        settings["inner_cell"] = keras.saving.get_registered_name(cell)
    architecture, training = from_keywords(settings, Architecture, Training, defaults=defaults)
    beginning = begin(records, architecture, training, parent, vectors)
    model_folder = os.environ.get("AIP_MODEL_DIR") if cluster.is_chief else None
    if model_folder and (weights or records.encoder):
        beginning.description.make_encoder(weights)  # Fail now, and not when training is over.

    folder = RunFolder(out)
    with cluster.watching_peers(), exclusive(out, "fit") if cluster.is_chief else nullcontext():
        folder.check(beginning.description)
        if all(cluster.gather(folder.finished)):
            _log.info("%s is already finished. To train again, choose another --out.", out)
            progress = folder.history()
        else:
            machine = Machine(
                cluster=cluster,
                lanes=cluster.common_lanes(hardware.count_lanes()),
                precision=cluster.common_precision(hardware.choose_precision(precision)),
                checkpoint_every=checkpoint_every,
                log_folder=os.environ.get("AIP_TENSORBOARD_LOG_DIR") or storage.join(out, "logs"),
            )
            progress = Trainer(records, beginning, training, folder, machine).train()
            _log.info("The model is in %s", out)
        if model_folder:
            _publish(out, model_folder, weights)
        cluster.wait_for_all()
    return {"run": out, **asdict(progress)}


def _publish(run: str, folder: str, encoder_weights: str | None) -> None:
    from lil_tf.exporting.saved_model import write_saved_model

    if tf.io.gfile.exists(storage.join(folder, "saved_model.pb")):
        _log.warning("%s already holds a SavedModel, which is left as it is.", folder)
    else:
        write_saved_model([load_run(run)], folder, encoder_weights)
        _log.info("The SavedModel is in %s", folder)
