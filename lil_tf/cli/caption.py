"""Describes photos. Prints a line for each: its name, a tab, and its caption."""

import argparse
import logging
import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict

from lil_tf.command import Parser, run_command
from lil_tf.settings import (
    DEFAULT_RUN,
    SIDECARS,
    add_decoding_flags,
    add_run_flags,
    add_speed_flags,
    decoding_from_flags,
)


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("caption", __doc__)
    add = parser.add_argument
    add("photos", nargs="+", metavar="PHOTO_OR_FOLDER")
    add_run_flags(parser, DEFAULT_RUN)
    add_speed_flags(parser)
    add(
        "--objects", action="store_true", help="also describe each detected object, on its own line"
    )
    add("--quiet", action="store_true", help="show no progress bar")

    group = parser.add_argument_group("saving")
    group.add_argument(
        "--out",
        metavar="FILE",
        help=".json, .jsonl or .csv; metadata.jsonl is a Hugging Face image folder's",
    )
    group.add_argument(
        "--sidecar",
        type=lambda text: "." + text.lower().removeprefix("."),
        choices=SIDECARS,
        help="write a file beside each photo",
    )
    add = group.add_mutually_exclusive_group().add_argument
    add("--skip-existing", action="store_true", help="caption only the photos that have none saved")
    add("--overwrite", action="store_true", help="replace the files of --sidecar")
    add_decoding_flags(parser)
    return run_command(parser, _caption, argv)


def _caption(flags: argparse.Namespace) -> int:
    from tqdm import tqdm

    from lil_tf.collection.destinations import Destinations
    from lil_tf.inference.captioner import Captioner
    from lil_tf.inference.photo_files import caption_files, printable
    from lil_tf.vision.files import name_photos

    options = asdict(decoding_from_flags(flags))
    photos = name_photos(flags.photos)
    saving = Destinations(
        flags.photos, photos, flags.out, flags.sidecar, flags.skip_existing, flags.overwrite
    )
    if known := len(photos) - len(saving.waiting):
        logging.getLogger("lil_tf").info(f"{known:,} of {len(photos):,} photos have a caption.")
    captioner = Captioner.load(
        flags.run, encoder_weights=flags.encoder_weights, precision=flags.precision, fast=flags.fast
    )
    done = 0
    with closing(saving):
        for photo, result in caption_files(
            captioner, saving.waiting, progress=not flags.quiet, objects=flags.objects, **options
        ):
            done += saving.save(photo, result)
            lines = [f"{printable(photo.name)}\t{result['caption']}"]
            lines += [f"\t{each['label']}\t{each['phrase']}" for each in result.get("objects", [])]
            with tqdm.external_write_mode():
                print(*lines, sep="\n", flush=True)
    return 1 if done < len(saving.waiting) else 0


if __name__ == "__main__":
    sys.exit(main())
