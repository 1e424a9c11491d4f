"""Trains a captioning model on records. The same command again resumes an interrupted run."""

import argparse
import logging
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict

from lil_tf.command import Parser, run_command, whole_number
from lil_tf.errors import InputError
from lil_tf.settings import FINE_TUNING, PRESETS, Architecture, Training, add_flags, from_flags

_log = logging.getLogger("lil_tf")


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("fit", __doc__)
    parser.add_argument("--data", required=True, metavar="RECORDS", help="the output of prepare")
    parser.add_argument(
        "--out",
        metavar="RUN",
        default=os.environ.get("AIP_CHECKPOINT_DIR") or "run",
        help="the run's folder (default: run, or AIP_CHECKPOINT_DIR on Vertex AI)",
    )
    parser.add_argument("--preset", choices=PRESETS, help="a set of defaults; flags override it")
    parser.add_argument(
        "--init-from",
        metavar="RUN",
        help='fine-tune this run, or with "shipped" the model that comes with lil-tf',
    )
    parser.add_argument(
        "--checkpoint-every",
        type=whole_number,
        default=200,
        metavar="STEPS",
        help="(default: %(default)s)",
    )
    parser.add_argument(
        "--precision",
        choices=("auto", "bfloat16", "float32"),
        default="auto",
        help="(default: bfloat16 where the processor has it)",
    )
    parser.add_argument(
        "--encoder-weights", metavar="FILE", help="VGG16's weights, for an export to AIP_MODEL_DIR"
    )
    add_flags(parser, Architecture)
    add_flags(parser, Training)
    return run_command(parser, _fit, argv)


def _fit(flags: argparse.Namespace) -> int:
    from lil_tf import hardware, storage
    from lil_tf.data.records import Records
    from lil_tf.models.runs import load_run
    from lil_tf.trainer.beginning import begin
    from lil_tf.trainer.checkpoints import RunFolder
    from lil_tf.trainer.loop import Machine, Trainer
    from lil_tf.trainer.vertex import join_cluster

    if flags.checkpoint_every < 1:
        raise InputError(f"--checkpoint-every is {flags.checkpoint_every}; it must be at least 1")
    lanes = hardware.configure_lanes()
    cluster = join_cluster()
    records = Records.open(flags.data)
    parent = load_run(flags.init_from) if flags.init_from else None
    defaults = [PRESETS.get(flags.preset, {})]
    if parent:
        defaults += [asdict(parent.architecture), FINE_TUNING]
    settings = from_flags(Training, flags, *defaults)
    beginning = begin(records, from_flags(Architecture, flags, *defaults), settings, parent)

    folder = RunFolder(flags.out)
    folder.check(beginning.description)
    if folder.finished:
        _log.info("%s is already finished. To train again, choose another --out.", flags.out)
    else:
        machine = Machine(
            cluster=cluster,
            lanes=lanes,
            precision=hardware.choose_precision(flags.precision),
            checkpoint_every=flags.checkpoint_every,
            log_folder=os.environ.get("AIP_TENSORBOARD_LOG_DIR") or storage.join(flags.out, "logs"),
        )
        if stopped_by := Trainer(records, beginning, settings, folder, machine).train():
            return 128 + stopped_by  # Never 0: Vertex AI would take that for success.
        _log.info("The model is in %s", flags.out)
    if cluster.is_chief and (model_folder := os.environ.get("AIP_MODEL_DIR")):
        _publish(flags, model_folder)
    cluster.wait_for_all()
    return 0


def _publish(flags: argparse.Namespace, folder: str) -> None:
    import tensorflow as tf

    from lil_tf import storage
    from lil_tf.exporting.saved_model import write_saved_model
    from lil_tf.models.runs import load_run

    if tf.io.gfile.exists(storage.join(folder, "saved_model.pb")):
        _log.warning("%s already holds a SavedModel, which is left as it is.", folder)
    else:
        write_saved_model(load_run(flags.out), folder, flags.encoder_weights)
        _log.info("The SavedModel is in %s", folder)


if __name__ == "__main__":
    sys.exit(main())
