"""The inner LSTM's trial on long text: models of `general`'s width learn its descriptions alone.

Finished runs and scores are kept, so the same command goes on after an interruption.
"""

import argparse
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import tensorflow as tf

from experiments.general import prepare
from experiments.paired import Scores, kept_scores, print_comparison, trained, word_f1
from experiments.world.finishing import SEARCHES
from experiments.world.judging import References, tokenised
from experiments.world.regions import Regions
from experiments.world.sources import Sources, add_source_flags
from lil_tf import Captioner
from lil_tf.command import Parser, whole_number
from lil_tf.data.derived import write_derived
from lil_tf.data.pipeline import read_targets
from lil_tf.data.records import MANIFEST, Record, Records
from lil_tf.evaluation.tally import Tally, ratio, resample
from lil_tf.features import PhotoFeatures, stack
from lil_tf.settings import DESCRIPTION_KIND, PLAIN_KIND
from lil_tf.vision.encoder import Encoder

_SHARED = (
    "--hidden-size 384 --image-shortcut --lexicon general --epochs 2 --batch-size 64 "
    "--learning-rate 0.003 --dropout 0.1 --weight-decay 0.1 --averaging 0.98"
)
# The first is the one that the others are compared with.
_RECIPES = {
    "lil": "--object-details",
    "no-objects": "--objects none",
    "attention": "--model attention --object-details",
    "regions": "--object-details",
}
_MANY_OBJECTS = 10
_BATCH = 64

Seen = Callable[[Record], PhotoFeatures]


def _prepared(flags: argparse.Namespace) -> Records:
    """All of val and test, and the descriptions of the teacher's last jobs."""
    sources = Sources(flags.captions, flags.jobs)
    photos = set(list(sources.taught)[-flags.taught :])
    rows = (
        row
        for row in sources.rows(0)
        if row["split"] != "train"
        or (row["file_name"] in photos and row["kind"] == DESCRIPTION_KIND)
    )
    flags.out.mkdir(parents=True, exist_ok=True)
    if not (flags.out / "records" / MANIFEST).exists():
        prepare(rows, flags.images, flags.out / "records", flags.precision)
    return Records.open(str(flags.out / "records"))


def _for_training(records: Records, seen: Seen, folder: Path) -> Path:
    """With no val split, so that every model is taken after its last step."""
    if not (folder / MANIFEST).exists():
        own = [record._replace(features=seen(record)) for record in records.read("train")]
        write_derived(records, {"train": own}, str(folder), folder.name)
    return folder


class _Judge:
    """On the photos with people's captions, of which the teacher has described some."""

    def __init__(self, records: Records, split: str) -> None:
        self._photos = [r for r in records.read(split) if r.of_kind(PLAIN_KIND).captions]
        self._people = References([r.of_kind(PLAIN_KIND).captions for r in self._photos])
        described = [r.of_kind(DESCRIPTION_KIND) for r in self._photos]
        self._described = {at: r for at, r in enumerate(described) if r.captions}
        self._teacher = References([r.captions for r in self._described.values()])
        self._crowded = np.array([len(r.features.objects) >= _MANY_OBJECTS for r in self._photos])
        counts = len(self._photos), self._crowded.sum(), len(self._described)
        print("{} photos: {} crowded, {} described by the teacher\n".format(*counts))

    def __call__(self, seen: Seen, run: Path) -> Scores:
        """The search has none of `general`'s costs, which would hide what a model itself sees."""
        captioner, features = Captioner.load(run), list(map(seen, self._photos))
        fewest = SEARCHES[DESCRIPTION_KIND]["min_length"]
        texts = captioner.caption(features, min_length=fewest, batch_size=_BATCH)
        every, described = (resample(np.ones(len(own), bool)) for own in (texts, self._described))
        perplexity = self._perplexity(captioner, [features[at] for at in self._described])
        cider = ratio(self._teacher.ciders([texts[at] for at in self._described]))
        of_people = word_f1(tokenised(texts), self._people.texts)
        return {
            "Perplexity": perplexity.scores(described),
            "CIDEr": cider.scores(described),
            "Word F1": of_people.scores(every),
            "Word F1, crowded": of_people.scores(resample(self._crowded)),
            "Invented people": self._people.of_descriptions(texts)["Invented people"].scores(every),
        }

    def _perplexity(self, captioner: Captioner, features: list[PhotoFeatures]) -> Tally:
        """Of each photo's first description. It is in hundreds, as the tables multiply by 100."""
        firsts = ((r.captions[0], " ".join(r.words[0])) for r in self._described.values())
        fields = map(tf.constant, zip(*firsts, strict=True))
        targets = read_targets(captioner.decoder.writer.speller, *fields).to_list()
        counts = []
        for at in range(0, len(targets), _BATCH):
            batch = targets[at : at + _BATCH]
            log_probs = captioner.decoder.log_probs(stack(features[at : at + _BATCH]), batch)
            for own, ids in zip(log_probs, batch, strict=True):
                counts.append([-own[range(len(ids)), ids].sum(), len(ids)])
        return Tally(np.array(counts), lambda totals: np.exp(totals[:, 0] / totals[:, 1]) / 100)


def main() -> None:
    parser = Parser("experiments.world.trial", __doc__)
    add = parser.add_argument
    add("--taught", type=whole_number, default=6000, help="of the teacher's jobs, the last so many")
    add("--out", type=Path, default=Path("runs/trial"), help="(%(default)s)")
    add("--split", default="test", help="(%(default)s)")
    add("--only", nargs="+", choices=_RECIPES, default=list(_RECIPES))
    add("--seeds", type=whole_number, default=1, help="of the first two models (%(default)s)")
    add_source_flags(parser)
    flags = parser.parse_args()
    records, out = _prepared(flags), flags.out
    regions = Regions(Encoder(str(records.encoder), precision=flags.precision), out / "regions")
    ways: dict[str, Seen] = {
        "objects": lambda record: record.features,
        "regions": lambda record: regions.added_to(record.features, flags.images / record.name),
    }
    judge = _Judge(records, flags.split)

    def scored(name: str, seed: int) -> Scores:
        way = name if name in ways else "objects"
        data = _for_training(records, ways[way], out / f"records-{way}")
        run = trained(data, out / f"{name}-{seed}", f"{_SHARED} {_RECIPES[name]} --seed {seed}")
        return kept_scores(run, flags.split, partial(judge, ways[way]))

    scores = {name: [scored(name, 0)] for name in flags.only}
    for seed, name in product(range(1, flags.seeds), flags.only[:2]):
        scores[name].append(scored(name, seed))
    print_comparison(scores, digits=2)


if __name__ == "__main__":
    main()
