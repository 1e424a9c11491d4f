"""Finds photos by what they show. Prints a line for each, best first: its path, a tab, a score."""

import argparse
import sys
from collections.abc import Sequence

from lil_tf.command import Parser, given, load_tensorflow, printable, run_command, whole_number
from lil_tf.settings import DEFAULT_RUN, FOUND_PHOTOS, add_run_flags, add_speed_flags


class _Parser(Parser):
    parse_args = Parser.parse_intermixed_args  # Words may come after flags.


def main(argv: Sequence[str] | None = None) -> int:
    parser = _Parser("find", __doc__)
    add = parser.add_argument
    add("folder", metavar="FOLDER")
    add("words", nargs="*", default=[], metavar="WORD")
    add("--like", metavar="PHOTO", help="find photos that are like this one")
    add("--top", type=whole_number, metavar="N", help=f"how many (default: {FOUND_PHOTOS})")
    add_run_flags(parser, DEFAULT_RUN)
    add_speed_flags(parser)
    return run_command(parser, _find, argv, tensorflow=False)


def _find(flags: argparse.Namespace) -> int:
    from lil_tf.api.finding import find

    matches = find(**given(flags), before_loading=_before_loading)
    for path, score in matches:
        print(f"{printable(path)}\t{score:.3f}", flush=True)
    return 1 if matches.skipped else 0


def _before_loading() -> None:
    load_tensorflow()
    from lil_tf.hardware import give_each_op_one_core

    give_each_op_one_core()


if __name__ == "__main__":
    sys.exit(main())
