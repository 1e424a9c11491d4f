"""Describes photos. Prints a line for each: its name, a tab, and its caption."""

import argparse
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from lil_tf.command import Parser, run_command
from lil_tf.settings import Decoding, add_decoding_flags, decoding_from_flags

if TYPE_CHECKING:
    from lil_tf.inference.grounding import Grounder
    from lil_tf.inference.prediction import Photo
    from lil_tf.inference.results import Result


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("caption", __doc__)
    parser.add_argument("photos", nargs="+", metavar="PHOTO_OR_FOLDER")
    parser.add_argument("--run", help="the output of fit (default: the shipped model)")
    parser.add_argument("--out", metavar="FILE", help="also write a results file")
    parser.add_argument(
        "--objects", action="store_true", help="also describe each detected object, on its own line"
    )
    parser.add_argument("--quiet", action="store_true", help="show no progress bar")
    parser.add_argument("--encoder-weights", metavar="FILE", help="VGG16's weights")
    add_decoding_flags(parser)
    return run_command(parser, _caption, argv)


def _caption(flags: argparse.Namespace) -> int:
    from tqdm import tqdm

    from lil_tf.inference.captioner import encoder_of
    from lil_tf.inference.decoder import Decoder
    from lil_tf.inference.grounding import Grounder
    from lil_tf.inference.prediction import PhotoFiles, predict, printable
    from lil_tf.inference.results import check_replaceable, write_results
    from lil_tf.models.runs import load_run

    decoding = decoding_from_flags(flags)
    if flags.out:
        check_replaceable(flags.out)
    files = PhotoFiles(flags.photos)
    run = load_run(flags.run)
    photos = files.encode(encoder_of(run, flags.encoder_weights), progress=not flags.quiet)
    decoder = Decoder(run.model, run.vocabulary)
    if flags.objects:
        found = _with_objects(Grounder(run, decoder), photos, decoding)
    else:
        found = predict(decoder, photos, decoding, 1, batch_size=1)
    results = []
    for result in found:
        results.append(result)
        lines = [f"{printable(result['image_id'])}\t{result['caption']}"]
        lines += [f"\t{each['label']}\t{each['phrase']}" for each in result.get("objects", [])]
        with tqdm.external_write_mode():
            print(*lines, sep="\n", flush=True)
    if flags.out and results:
        write_results(flags.out, results)
    return 1 if files.failures else 0


def _with_objects(
    grounder: "Grounder", photos: Iterable["Photo"], decoding: Decoding
) -> Iterator["Result"]:
    for name, features in photos:
        caption, words = grounder.caption(features, decoding)
        yield {
            "image_id": name,
            "caption": caption.text,
            "log_prob": round(caption.log_prob, 4),
            "objects": list(map(asdict, grounder.objects(features))),
            "words": list(map(asdict, words)),
        }


if __name__ == "__main__":
    sys.exit(main())
