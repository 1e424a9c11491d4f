"""Rebuilds the general model, and puts it in the package.

If it is stopped, the same command goes on. experiments/described/README.md says what it needs.
"""

import json
from itertools import islice
from pathlib import Path

from experiments.commands import lil_tf
from experiments.described.finishing import verify, widen
from experiments.described.lexicon import extended
from experiments.described.passes import write_passes
from experiments.described.sources import Sources, add_source_flags
from experiments.ship import ship
from lil_tf.command import Parser
from lil_tf.data.records import Records
from lil_tf.models.runs import load_lexicon
from lil_tf.teaching.replay_buffer import save_buffer

PASSES = 4  # Each epoch has every photo so many times.
PREPARE = "--style sentence --min-count 4"
FIT = (
    "--hidden-size 384 --object-details --image-shortcut --object-dropout 0.08 --epochs 2 "
    "--learning-rate 0.004 --dropout 0.2 --input-dropout 0.2 --weight-decay 0.1 --averaging 0.998"
)
_REPLAYED = 1440


def prepare(sources: Sources, photos: Path, records: Path, precision: str) -> Records:
    captions = records.with_suffix(".jsonl")
    captions.write_text("".join(f"{json.dumps(row)}\n" for row in sources.rows()))
    where = "--captions", captions, "--images", photos, "--out", records
    lil_tf("prepare", *where, "--precision", precision, *PREPARE.split())
    return Records.open(str(records))


def main() -> None:
    parser = Parser("experiments.general", __doc__)
    add_source_flags(parser)
    add = parser.add_argument
    add("--out", type=Path, default=Path("runs/general"), help="(%(default)s)")
    add("--no-ship", action="store_true", help="leave the package's model as it is")
    flags = parser.parse_args()
    sources, out = Sources(flags.captions), flags.out
    out.mkdir(parents=True, exist_ok=True)
    lexicon, trained, run = out / "lexicon.npz", out / "trained", out / "run"
    if not lexicon.exists():  # A copy, as the package's own is replaced at the end.
        texts = [row["text"] for row in sources.rows() if row["split"] == "train"]
        extended(load_lexicon("general"), texts).write(str(lexicon))
    records = prepare(sources, flags.images, out / "records", flags.precision)
    data = write_passes(records, PASSES, out / "passes")
    lil_tf("fit", "--data", data, "--out", trained, "--lexicon", lexicon, *FIT.split())
    widen(trained, load_lexicon(str(lexicon)), run)
    verify(trained, run, flags.images, flags.precision)
    if not flags.no_ship:
        ship(str(run))
        replayed = [record.features for record in islice(records.read("train"), _REPLAYED)]
        save_buffer(replayed, records.encoder_digest or "")


if __name__ == "__main__":
    main()
