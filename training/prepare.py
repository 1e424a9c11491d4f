"""Turns captions and photos, or their features, into records for training.

If it is stopped, the same command goes on from the shards that it finished.
"""

import argparse
import sys
from collections.abc import Sequence

from lil_tf.command import Parser, run_command, whole_number
from lil_tf.errors import InputError
from lil_tf.vision.encoder import DEFAULT_ENCODER, ENCODERS, Encoder


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(_parser(), _prepare, argv)


def _parser() -> Parser:
    parser = Parser("prepare", __doc__)
    add = parser.add_argument
    add(
        "--captions",
        required=True,
        metavar="FILE",
        help="COCO or Karpathy JSON, JSON Lines, a CSV or token file, or a folder of .txt files",
    )
    add_source = parser.add_mutually_exclusive_group().add_argument
    add_source("--images", metavar="DIR", help="the photos (default: --captions, if a folder)")
    add_source("--features", metavar="FILE.npz", help="features of your own, in place of photos")
    add("--out", required=True, metavar="DIR", help="the folder of records to write")
    add("--overwrite", action="store_true", help="replace records that have other inputs")

    add = parser.add_argument_group("captions and splits").add_argument
    add(
        "--split",
        action="append",
        default=[],
        type=_split_flag,
        metavar="NAME=LIST",
        help="a file that lists the photos of train, val or test (default: the caption file's "
        "splits, or else a seeded draw)",
    )
    add("--seed", type=whole_number, default=0, metavar="N", help="of splits and shards (0)")
    add(
        "--min-count",
        type=whole_number,
        metavar="N",
        help="rarer words become unknown (5, or less if there are few captions)",
    )
    add("--encoding", default="utf-8", metavar="NAME", help="of captions and lists (utf-8)")
    add("--photo-column", metavar="COLUMN", help="a heading, a JSON key or a number from 1")
    add(
        "--caption-column",
        action="append",
        default=[],
        metavar="COLUMN",
        help="likewise; repeat it to use several columns",
    )

    add = parser.add_argument_group("encoder").add_argument
    add(
        "--encoder",
        choices=list(ENCODERS),
        help=f"({DEFAULT_ENCODER}); with --features, the encoder that made them, if it is ours",
    )
    add("--encoder-weights", metavar="FILE", help="a local file of VGG16's weights")
    add("--precision", choices=["float32", "bfloat16"], default="float32", help="(float32)")

    add = parser.add_argument_group("several machines").add_argument
    add("--workers", type=whole_number, default=1, metavar="N", help="how many share the work")
    add("--worker", type=whole_number, metavar="I", help="which one this is, from 0")
    return parser


def _split_flag(text: str) -> tuple[str, str]:
    name, _, path = text.partition("=")
    if not path:
        raise argparse.ArgumentTypeError(f"expected NAME=LIST, such as train=train.txt: {text}")
    return name, path


def _check(flags: argparse.Namespace) -> None:
    if flags.min_count is not None and flags.min_count < 1:
        raise InputError("--min-count must be 1 or more")
    if flags.workers < 1:
        raise InputError("--workers must be 1 or more")
    if flags.worker not in range(flags.workers) and (flags.worker, flags.workers) != (None, 1):
        raise InputError(f"--workers {flags.workers} needs --worker, from 0 to {flags.workers - 1}")
    if flags.features and (flags.encoder_weights or flags.precision != "float32"):
        raise InputError("--encoder-weights and --precision apply to --images, not to --features")
    if not flags.out:
        raise InputError("--out is empty")


def _prepare(flags: argparse.Namespace) -> None:
    import tensorflow as tf

    from lil_tf.data.captions import read_captions
    from lil_tf.data.columns import ColumnFlags
    from lil_tf.data.plan import SplitList, make_plan
    from lil_tf.data.preparation import prepare
    from lil_tf.data.sources import PhotoFolder, Source, StoredFeatures
    from lil_tf.data.splits import read_split_list, split_named

    _check(flags)
    if not (flags.images or flags.features or tf.io.gfile.isdir(flags.captions)):
        raise InputError("give the photos with --images DIR, or their features with --features")

    columns = ColumnFlags(flags.photo_column, flags.caption_column)
    captions, skipped = read_captions(flags.captions, flags.encoding, columns)
    lists = [
        SplitList(split_named(name, "--split"), path, read_split_list(path, flags.encoding))
        for name, path in flags.split
    ]
    source: Source
    if flags.features:
        source = StoredFeatures(flags.features, flags.encoder)
    else:
        encoder = Encoder(flags.encoder or DEFAULT_ENCODER, flags.encoder_weights, flags.precision)
        source = PhotoFolder(flags.images or flags.captions, encoder)
    report = prepare(
        make_plan(captions, skipped, source, lists, flags.seed),
        source,
        flags.out,
        min_count=flags.min_count,
        overwrite=flags.overwrite,
        worker=flags.worker or 0,
        workers=flags.workers,
    )
    print(report)


if __name__ == "__main__":
    sys.exit(main())
