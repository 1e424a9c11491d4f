"""Scores results files against a split's references, and writes a report."""

import argparse
import logging
import math
import sys
from collections.abc import Sequence

from lil_tf.command import Parser, run_command
from lil_tf.errors import InputError

_LOG = logging.getLogger("lil_tf")


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("evaluate", __doc__)
    parser.add_argument(
        "--results",
        required=True,
        nargs="+",
        action="extend",
        metavar="FILE",
        help="results in COCO's layout; later files are compared with the first",
    )
    parser.add_argument("--data", required=True, metavar="DIR", help="the folder of records")
    parser.add_argument("--split", default="test", help="default: %(default)s")
    parser.add_argument("--out", default="report", metavar="DIR", help="default: %(default)s")
    parser.add_argument("--images", metavar="DIR", help="the photos, to show some in the report")
    parser.add_argument(
        "--long-above",
        type=_words_or_median,
        default=8.0,
        metavar="WORDS|median",
        help="a photo is long if its references average more words than this (default: 8)",
    )
    parser.add_argument("--no-meteor", action="store_true", help="skip the slowest metric")
    return run_command(parser, _evaluate, argv)


def _words_or_median(text: str) -> float | None:
    if text == "median":
        return None
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a number of words or 'median', not {text!r}")


def _evaluate(flags: argparse.Namespace) -> None:
    import tensorflow as tf

    from lil_tf import storage
    from lil_tf.data.records import Records
    from lil_tf.evaluation.comparison import compare
    from lil_tf.evaluation.matching import match
    from lil_tf.evaluation.report import write_report
    from lil_tf.evaluation.tables import score_table
    from lil_tf.inference.results import read_results

    if flags.images and not tf.io.gfile.isdir(flags.images):
        raise InputError(f"--images {flags.images} is not a folder")
    files = {path: read_results(path) for path in flags.results}
    matched = match(files, Records.open(flags.data).read(flags.split), flags.split)
    for warning in matched.warnings:
        _LOG.warning("%s", warning)

    _LOG.info("Scoring %s on %d photo(s).", ", ".join(matched.systems), len(matched.photos))
    comparison = compare(matched, long_above=flags.long_above, with_meteor=not flags.no_meteor)
    for what, reason in comparison.missing.items():
        _LOG.warning("%s missing: %s.", what, reason)
    _LOG.info(
        "Tokenizer: %s. Long: references average more than %g words. Scores are times 100.",
        comparison.texts.tokenizer,
        comparison.long_above,
    )
    print(score_table(comparison))

    subject = f"The {flags.split} split of {flags.data}"
    write_report(comparison, flags.out, subject=subject, images=flags.images)
    _LOG.info("Wrote %s", storage.join(flags.out, "index.html"))


if __name__ == "__main__":
    sys.exit(main())
