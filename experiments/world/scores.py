"""The model card's figures: captions, naming, descriptions beside the teacher's, and confidence."""

import argparse
from collections.abc import Sequence

import numpy as np

from experiments.commands import print_table, shown
from experiments.world.finishing import encoded
from experiments.world.judging import References, by_quarter, names
from experiments.world.sources import Sources, add_source_flags
from lil_tf import Captioner, PhotoFeatures
from lil_tf.command import Parser
from lil_tf.evaluation.tally import Tally, ratio, resample
from lil_tf.settings import DESCRIPTION_KIND

_BATCH = 64


def _draws(tally: Tally) -> np.ndarray:
    return tally.scores(resample(np.ones(len(tally.counts), bool)))


def _shown(draws: np.ndarray, sign: str = "") -> str:
    return shown(draws, True, sign)


class _Scorer:
    def __init__(self, flags: argparse.Namespace) -> None:
        self._sources, self._images = Sources(flags.captions, flags.jobs), flags.images
        self._captioner, self._fast = (
            Captioner.load(flags.run, precision=flags.precision, fast=fast)
            for fast in (False, True)
        )
        self._coco = [n for n in self._sources.people if self._sources.splits[n] == flags.split]

    def captions(self) -> None:
        sources, labelled = self._sources, self._sources.labelled("val")
        references = References([sources.people[name] for name in self._coco])
        rows = []
        for mode, captioner in ("No flags", self._captioner), ("--fast", self._fast):
            said, of_wide = (
                list(captioner.stream(self._features(own, captioner), batch_size=_BATCH))
                for own in (self._coco, labelled)
            )
            texts = [found.caption for found in said]
            pairs = zip(of_wide, labelled, strict=True)
            named = [names(found.caption, sources.classes[name]) for found, name in pairs]
            tallies = references.of_captions(texts) | {"Names the class": ratio(named)}
            # The other half of these photos was calibrated on.
            quarters = [
                by_quarter([found.confidence for found in said], references.ciders(texts)),
                by_quarter([found.confidence for found in of_wide[1::2]], named[1::2]),
            ]
            ends = [f"{100 * own[0]:.0f} to {100 * own[-1]:.0f}" for own in quarters]
            rows.append([mode, *(_shown(_draws(tally)) for tally in tallies.values()), *ends])
        print_table(["", *tallies, "CIDEr by confidence", "Naming by confidence"], rows)

    def descriptions(self) -> None:
        """Against the teacher's first description that cleaning keeps, which is mostly greedy."""
        taught = {n: own for n in self._coco if (own := self._sources.taught.get(n, ([], []))[1])}
        references = References([self._sources.people[name] for name in taught])
        features = self._features(list(taught), self._captioner)
        texts = self._captioner.caption(features, length="paragraph", batch_size=_BATCH)
        ours, theirs = (
            {name: _draws(tally) for name, tally in references.of_descriptions(own).items()}
            for own in (texts, [own[0] for own in taught.values()])
        )
        rows = [
            [name, _shown(own), _shown(theirs[name]), _shown(own - theirs[name], "+")]
            for name, own in ours.items()
        ]
        print_table([f"{len(taught)} {DESCRIPTION_KIND}s", "Ours", "Teacher", "Difference"], rows)

    def _features(self, photos: Sequence[str], captioner: Captioner) -> list[PhotoFeatures]:
        return encoded(captioner, [self._images / name for name in photos])


def main() -> None:
    parser = Parser("experiments.world.scores", __doc__)
    add_source_flags(parser)
    parser.add_argument("--run", default="general", help="(default: general)")
    parser.add_argument("--split", default="test", help="of coco-40k (default: test)")
    scorer = _Scorer(parser.parse_args())
    scorer.captions()
    scorer.descriptions()


if __name__ == "__main__":
    main()
