"""Teaches the general model your photos' captions, and says whether that made it better.

Run it again with more photos or corrections: only new photos are encoded.
"""

import argparse
import sys
from collections.abc import Sequence

import lil_tf
from lil_tf.command import Parser, given, run_command, whole_number
from lil_tf.settings import (
    DEFAULT_RUN,
    LENGTHS,
    SCOPES,
    add_encoder_weights_flag,
    add_precision_flag,
)
from lil_tf.teacher.options import TEACHER_PHOTOS, add_teacher_flags
from training.caption_flags import add_caption_flags


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("train", __doc__, common="--out --captions")
    add = parser.add_argument
    add("photos", metavar="PHOTOS", help="a folder")
    add("--out", required=True, metavar="DIR", help="the new model, for `caption --run DIR`")
    add(
        "--captions",
        metavar="FILE",
        help="(default: the folder's metadata.jsonl, or a .txt file beside each photo)",
    )
    add("--init-from", metavar="RUN", help=f"the model to start from (default: {DEFAULT_RUN})")
    add(
        "--scope",
        choices=SCOPES,
        help="whether it is for photos like these, or for all (default: by how they vary)",
    )
    add("--epochs", type=whole_number, metavar="N", help="(default: 4)")
    add("--learning-rate", type=float, metavar="X", help="(default: 0.001)")
    add_encoder_weights_flag(parser)
    add_precision_flag(parser)
    add = add_teacher_flags(parser).add_argument
    add(
        "--teacher-photos",
        type=whole_number,
        metavar="N",
        help=f"how many to ask about (default: {TEACHER_PHOTOS})",
    )
    add("--length", choices=LENGTHS, help="of the captions that the default prompt asks for")
    add_caption_flags(parser.add_argument_group("captions"))
    return run_command(parser, _train, argv)


def _train(flags: argparse.Namespace) -> int:
    from lil_tf.hardware import dedicate_process_to_lanes

    dedicate_process_to_lanes()
    try:
        outcome = lil_tf.train(**given(flags))
    except KeyboardInterrupt:
        print("To go on, run the same command. What is done so far is kept.", file=sys.stderr)
        raise
    print(outcome["summary"])
    return 1 if outcome["verdict"] == "worse" else 0


if __name__ == "__main__":
    sys.exit(main())
