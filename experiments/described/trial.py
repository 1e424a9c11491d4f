"""Small models of `general`'s recipe: the inner LSTM's trial, and the curve against photos.

Finished runs and scores are kept, so the same command goes on after an interruption.
"""

import random
from pathlib import Path

import numpy as np
import tensorflow as tf

from experiments.described.overlap import References, tokenised
from experiments.general import FIT
from experiments.paired import Scores, kept_scores, print_comparison, trained, word_f1
from lil_tf import Captioner
from lil_tf.command import Parser, whole_number
from lil_tf.data.derived import write_derived
from lil_tf.data.pipeline import read_targets
from lil_tf.data.records import MANIFEST, Record, Records
from lil_tf.evaluation.tally import Tally, ratio, resample
from lil_tf.features import stack
from lil_tf.settings import DESCRIPTION_KIND, PLAIN_KIND

_SMALL = f"{FIT} --hidden-size 256 --epochs 1 --no-length-classes --averaging 0.99"
# Photos and flags. The first is the one that the others are compared with.
_MODELS = {
    "lil": (12_000, ""),
    "no-objects": (12_000, "--objects none --no-object-details"),
    "5000-photos": (5_000, ""),
    "attention": (12_000, "--model attention"),
}
_VAL_PHOTOS = 500
_BATCH = 64


class _Judge:
    """Against the val photos' descriptions, with no verifier to hide what a model itself sees."""

    def __init__(self, records: Records) -> None:
        self._photos = [record.of_kind(DESCRIPTION_KIND) for record in records.read("val")]
        self._references = References([photo.captions for photo in self._photos])

    def __call__(self, run: Path) -> Scores:
        captioner, draws = Captioner.load(run), resample(np.ones(len(self._photos), bool))
        features = [photo.features for photo in self._photos]
        texts = captioner.caption(features, kind=DESCRIPTION_KIND, batch_size=_BATCH)
        tallies = {
            "Perplexity": self._perplexity(captioner),
            "CIDEr": ratio(self._references.ciders(texts)),
            "Word F1": word_f1(tokenised(texts), self._references.texts),
        }
        return {name: tally.scores(draws) for name, tally in tallies.items()}

    def _perplexity(self, captioner: Captioner) -> Tally:
        """It is in hundreds, as the tables multiply by 100."""
        firsts = ((photo.captions[0], " ".join(photo.words[0])) for photo in self._photos)
        fields = map(tf.constant, zip(*firsts, strict=True))
        targets = read_targets(captioner.decoder.writer.speller, *fields).to_list()
        counts = []
        for at in range(0, len(targets), _BATCH):
            features = stack([photo.features for photo in self._photos[at : at + _BATCH]])
            batch = targets[at : at + _BATCH]
            log_probs = captioner.decoder.log_probs(features, batch, DESCRIPTION_KIND)
            for own, ids in zip(log_probs, batch, strict=True):
                counts.append([-own[range(len(ids)), ids].sum(), len(ids)])
        return Tally(np.array(counts), lambda totals: np.exp(totals[:, 0] / totals[:, 1]) / 100)


def _sample(passes: Records, photos: int, folder: Path) -> Records:
    """Captions and descriptions of so many photos. Each sample holds the smaller ones."""
    if (folder / MANIFEST).exists():
        return Records.open(str(folder))
    splits = {}
    for split, count in ("train", photos), ("val", _VAL_PHOTOS):
        records = list(passes.read(split))
        names = sorted({record.name for record in records})
        random.Random(0).shuffle(names)
        chosen = set(names[:count])
        splits[split] = [_plain_and_description(own) for own in records if own.name in chosen]
    return write_derived(passes, splits, str(folder), photos)


def _plain_and_description(record: Record) -> Record:
    rows = [record.kinds.index(kind) for kind in (PLAIN_KIND, DESCRIPTION_KIND)]
    return record._replace(
        captions=[record.captions[row] for row in rows],
        words=[record.words[row] for row in rows],
        kinds=(PLAIN_KIND, DESCRIPTION_KIND),
    )


def main() -> None:
    parser = Parser("experiments.described.trial", __doc__)
    add = parser.add_argument
    add("--general", type=Path, default=Path("runs/general"), help="its folder (%(default)s)")
    add("--out", type=Path, default=Path("runs/trial"), help="(%(default)s)")
    add("--seeds", type=whole_number, default=1, help="of the first two models (%(default)s)")
    flags = parser.parse_args()
    passes, lexicon = Records.open(str(flags.general / "passes")), flags.general / "lexicon.npz"
    scores: dict[str, list[Scores]] = {name: [] for name in _MODELS}
    for seed in range(flags.seeds):
        for place, (name, (photos, own)) in enumerate(_MODELS.items()):
            if not seed or place < 2:
                data = _sample(passes, photos, flags.out / f"records-{photos}")
                recipe = f"{_SMALL} --lexicon {lexicon} {own} --seed {seed}"
                run = trained(data.folder, flags.out / f"{name}-{seed}", recipe)
                scores[name].append(kept_scores(run, "val", _Judge(data)))
    print_comparison(scores, digits=2)


if __name__ == "__main__":
    main()
