"""Captions a split of the records, or photo files, and writes a results file."""

import argparse
import logging
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from lil_tf.command import Parser, run_command, whole_number
from lil_tf.errors import InputError
from lil_tf.limits import MAX_BEAM_WIDTH
from lil_tf.settings import add_decoding_flags, decoding_from_flags

if TYPE_CHECKING:
    from lil_tf.data.records import Record
    from lil_tf.inference.decoder import Decoder
    from lil_tf.text.vocabulary import Vocabulary

_log = logging.getLogger("lil_tf")
_BATCH = 64


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("predict", __doc__)
    parser.add_argument("photos", nargs="*", metavar="PHOTO_OR_FOLDER")
    parser.add_argument("--run", required=True, help='the output of fit, or "shipped"')
    parser.add_argument("--data", metavar="RECORDS", help="caption these in place of photos")
    parser.add_argument("--split", default="test", help="(default: %(default)s)")
    parser.add_argument("--out", default="results.json", help="(default: %(default)s)")
    parser.add_argument(
        "--n-best", type=whole_number, default=1, metavar="N", help="keep N captions a photo"
    )
    parser.add_argument(
        "--triplets",
        action="store_true",
        help="also rank the objects of the references' triplets, for evaluate; needs spaCy",
    )
    parser.add_argument("--encoder-weights", metavar="FILE", help="VGG16's weights")
    add_decoding_flags(parser)
    return run_command(parser, _predict, argv)


def _predict(flags: argparse.Namespace) -> int:
    from tqdm import tqdm

    from lil_tf.data.records import Records
    from lil_tf.hardware import configure_lanes
    from lil_tf.inference.captioner import encoder_of
    from lil_tf.inference.decoder import Decoder
    from lil_tf.inference.prediction import Photo, PhotoFiles, predict
    from lil_tf.inference.results import check_replaceable, write_results
    from lil_tf.models.runs import load_run

    if bool(flags.photos) == bool(flags.data):
        raise InputError("give either photos or --data")
    if flags.triplets and not flags.data:
        raise InputError("--triplets needs the reference captions of --data")
    decoding = decoding_from_flags(flags)
    widest = flags.beam_width or MAX_BEAM_WIDTH
    if not 1 <= flags.n_best <= widest:
        raise InputError(
            f"--n-best is {flags.n_best}; it must be from 1 to the beam width, {widest}"
        )
    if flags.beam_width is None:
        decoding = replace(decoding, beam_width=max(decoding.beam_width, flags.n_best))
    check_replaceable(flags.out)
    lanes = configure_lanes() if flags.data else 1  # The encoder needs its threads more.
    run = load_run(flags.run)
    decoder = Decoder(run.model, run.vocabulary, lanes)

    files = PhotoFiles(flags.photos) if flags.photos else None
    if files:
        photos = files.encode(encoder_of(run, flags.encoder_weights))
    else:
        records = Records.open(flags.data)
        run.check_features(records.encoder, records.feature_size, flags.data)
        count = sum(shard.photos for shard in records.shards(flags.split))
        bar = tqdm(records.read(flags.split), total=count, unit="photo", disable=None)
        photos = (Photo(record.image_id, record.features) for record in bar)
    results = list(predict(decoder, photos, decoding, flags.n_best, _BATCH))
    if not results:
        raise InputError("none of the photos could be read")
    if flags.triplets:
        ranked = _rank_triplets(decoder, run.vocabulary, list(records.read(flags.split)))
        for result, triplets in zip(results, ranked, strict=True):
            result["triplets"] = triplets
    write_results(flags.out, results)
    _log.info("Wrote %d captions to %s", len(results), flags.out)
    return 1 if files and files.failures else 0


def _rank_triplets(decoder: "Decoder", vocabulary: "Vocabulary", records: list["Record"]) -> Any:
    from lil_tf.evaluation.triplets import rank_objects
    from lil_tf.features import stack

    def next_word(photos: Sequence[int], prefixes: Sequence[Sequence[int]]) -> Any:
        log_probs = decoder.log_probs(
            stack([records[photo].features for photo in photos]), prefixes
        )
        return log_probs[range(len(prefixes)), list(map(len, prefixes))]

    return rank_objects([record.words for record in records], next_word, vocabulary)


if __name__ == "__main__":
    sys.exit(main())
