"""Writes a run as the next version of a SavedModel, for TF Serving."""

import argparse
import sys
from collections.abc import Sequence

import lil_tf
from lil_tf.command import Parser, given, run_command
from lil_tf.settings import DEFAULT_RUN, EXPORT_PRECISIONS, add_run_flags, add_speed_flags


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("export", __doc__, common="--out --run")
    add_run_flags(parser, DEFAULT_RUN)
    parser.add_argument("--out", required=True, metavar="DIR", help="gets DIR/1, then DIR/2, ...")
    add_speed_flags(parser, EXPORT_PRECISIONS)
    return run_command(parser, _export, argv)


def _export(flags: argparse.Namespace) -> None:
    print(lil_tf.export(**given(flags)))


if __name__ == "__main__":
    sys.exit(main())
