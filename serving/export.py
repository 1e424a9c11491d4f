"""Writes a run as the next version of a SavedModel, for TF Serving."""

import argparse
import sys
from collections.abc import Sequence

from lil_tf.command import Parser, run_command


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("export", __doc__)
    parser.add_argument("--run", help="a folder that fit wrote; default: the shipped model")
    parser.add_argument("--out", required=True, metavar="DIR", help="gets DIR/1, then DIR/2, ...")
    parser.add_argument("--encoder-weights", metavar="FILE", help="a local file of VGG16's weights")
    return run_command(parser, _export, argv)


def _export(flags: argparse.Namespace) -> None:
    from lil_tf.exporting.saved_model import write_next_version
    from lil_tf.models.runs import load_run

    print(write_next_version(load_run(flags.run), flags.out, flags.encoder_weights))


if __name__ == "__main__":
    sys.exit(main())
