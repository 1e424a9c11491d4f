"""How good the model is on photos that it does not train on."""

from itertools import islice
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from lil_tf.data.pipeline import read_targets
from lil_tf.data.records import Record, Records
from lil_tf.errors import InputError
from lil_tf.features import Features, feature_specs, stack
from lil_tf.graphs import traced
from lil_tf.inference.decoder import Candidate, Decoder
from lil_tf.inference.ensemble import Ensemble
from lil_tf.models.base import CaptionModel
from lil_tf.models.calibration import Calibration
from lil_tf.models.runs import Description, load_run, save_calibration
from lil_tf.settings import Decoding
from lil_tf.trainer.calibrating import Trial, calibrate, ciders
from lil_tf.trainer.objectives import Minibatch, total_loss

_MOST_PHOTOS = 2000
_FEWEST_TO_JUDGE = 20
_BATCH = 64


class Verdict(NamedTuple):
    loss: float  # A word, on each photo's first caption
    cider: float | None  # Undefined for one photo
    distinct: float  # The share of captions that differ
    samples: list[tuple[str, str]]  # Photo name and caption
    captions: dict[str, list[Candidate]]  # By kind

    @property
    def numbers(self) -> dict[str, float | None]:
        return {"loss": self.loss, "cider": self.cider, "distinct": self.distinct}


class Validation:
    """Judges each kind of caption that the split has.

    Without a val split it looks at a few training photos, and does not choose the model.
    """

    def __init__(
        self,
        model: CaptionModel,
        description: Description,
        records: Records,
        lanes: int,
        split: str = "val",
    ) -> None:
        self.split = split if split in records.splits else "train"
        most = _MOST_PHOTOS if self.split == split else _BATCH
        photos = list(islice(records.read(self.split), most))
        photos.sort(key=lambda photo: len(photo.features.objects))
        self._by_kind = {
            kind.name: [own for photo in photos if (own := photo.of_kind(kind.name)).captions]
            for kind in description.kinds
        }
        if not any(self._by_kind.values()):
            raise InputError(f"the {split} split has no caption of a kind that train has")
        self._kind = next(name for name, own in self._by_kind.items() if own)
        self.photo_count = max(map(len, self._by_kind.values()))
        self.chooses_model = self.split == split and self.photo_count >= _FEWEST_TO_JUDGE
        self._model, self._records, self._size = model, records, _BATCH * lanes
        ensemble = Ensemble([model], description.vocabulary, kinds=description.kinds)
        self._decoder = Decoder(ensemble, lanes)
        texts = tf.TensorSpec([None], tf.string)
        specs = [feature_specs(model.feature_size), texts, texts, tf.TensorSpec([], tf.int32)]
        self._loss = traced(self._total_loss, specs, fuse=True)

    def run(self) -> Verdict:
        losses, scores, samples = [], [], []
        captions = {kind: self._captions(kind) for kind in self._by_kind}
        for code, (kind, photos) in enumerate(self._by_kind.items()):
            losses += [self._loss_of(batch, code) for batch in self._batches(photos)]
            texts = [caption.text for caption in captions[kind]]
            scores += ciders(texts, photos) if len(texts) > 1 else []
            samples += [(photo.name, text) for photo, text in zip(photos, texts, strict=True)]
        loss, tokens = np.sum(losses, 0)
        return Verdict(
            loss=float(loss / tokens),
            cider=float(np.mean(scores)) if scores else None,
            distinct=len({text for _, text in samples}) / len(samples),
            samples=samples[:: -(-len(samples) // 3)],
            captions=captions,
        )

    def calibrate(self, parent: Calibration | None, known: Verdict | None = None) -> Calibration:
        """For the weights that the model now has. A kind with few photos borrows another's.

        `known` is the verdict on those weights, if there is one at hand.
        """
        trials = {}
        for kind, photos in self._by_kind.items():
            if len(photos) >= _FEWEST_TO_JUDGE or kind == self._kind:
                captions = known.captions[kind] if known else self._captions(kind)
                trials[kind] = Trial.of(kind, photos, captions)
        of_kinds = [trials.get(kind, trials[self._kind]) for kind in self._by_kind]
        return calibrate(self._records, self._decoder.writer.evidence, of_kinds, parent)

    def _captions(self, kind: str) -> list[Candidate]:
        batches = (stack([p.features for p in own]) for own in self._batches(self._by_kind[kind]))
        decoding = Decoding(kind=kind)
        return [row.best for batch in batches for row in self._decoder.decode(batch, decoding)]

    def _batches(self, photos: list[Record]) -> list[list[Record]]:
        return [photos[at : at + self._size] for at in range(0, len(photos), self._size)]

    def _loss_of(self, photos: list[Record], code: int) -> tuple[float, ...]:
        photos = sorted(photos, key=lambda photo: -len(photo.words[0]))
        captions, words = zip(*((p.captions[0], " ".join(p.words[0])) for p in photos), strict=True)
        features = stack([photo.features for photo in photos])
        totals = self._loss(features, tf.constant(captions), tf.constant(words), code)
        return tuple(map(float, totals))

    def _total_loss(
        self, features: Features, captions: tf.Tensor, words: tf.Tensor, code: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        targets = read_targets(self._decoder.writer.speller, captions, words).to_tensor()
        rows = tf.shape(targets)[:1]
        minibatch = Minibatch(features, targets, tf.fill(rows, code), tf.ones(rows))
        return total_loss(self._model, minibatch)


def calibrate_on_test(folder: str, records: Records, parent: Calibration | None) -> None:
    """For a run that had too few val photos. It changes no caption, so test stays a fair judge."""
    run = load_run(folder)
    validation = Validation(run.model, run, records, lanes=1, split="test")
    if run.calibration is None and validation.chooses_model:
        save_calibration(folder, validation.calibrate(parent))
