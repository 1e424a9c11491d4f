"""Describes photos. Prints a line for each: its name, a tab, and its caption."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import asdict

from lil_tf.command import Parser, run_command
from lil_tf.settings import DEFAULT_RUN, add_decoding_flags, add_run_flags, decoding_from_flags


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("caption", __doc__)
    parser.add_argument("photos", nargs="+", metavar="PHOTO_OR_FOLDER")
    add_run_flags(parser, DEFAULT_RUN)
    parser.add_argument("--out", metavar="FILE", help="also write a results file")
    parser.add_argument(
        "--objects", action="store_true", help="also describe each detected object, on its own line"
    )
    parser.add_argument("--quiet", action="store_true", help="show no progress bar")
    add_decoding_flags(parser)
    return run_command(parser, _caption, argv)


def _caption(flags: argparse.Namespace) -> int:
    from tqdm import tqdm

    from lil_tf.inference.captioner import Captioner
    from lil_tf.inference.photo_files import caption_files, name_photos, printable
    from lil_tf.inference.results import check_replaceable, write_results

    options = asdict(decoding_from_flags(flags))
    if flags.out:
        check_replaceable(flags.out)
    photos = name_photos(flags.photos)
    captioner = Captioner.load(flags.run, encoder_weights=flags.encoder_weights)
    results = []
    for _, result in caption_files(
        captioner, photos, progress=not flags.quiet, objects=flags.objects, **options
    ):
        results.append(result)
        lines = [f"{printable(result['image_id'])}\t{result['caption']}"]
        lines += [f"\t{each['label']}\t{each['phrase']}" for each in result.get("objects", [])]
        with tqdm.external_write_mode():
            print(*lines, sep="\n", flush=True)
    if flags.out and results:
        write_results(flags.out, results)
    return 1 if len(results) < len(photos) else 0


if __name__ == "__main__":
    sys.exit(main())
