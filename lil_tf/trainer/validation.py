"""How good the model is on photos that it does not train on."""

from itertools import islice
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from lil_tf.data.pipeline import read_targets
from lil_tf.data.records import Record, Records
from lil_tf.evaluation.cider import Cider
from lil_tf.features import Features, feature_specs, stack
from lil_tf.graphs import traced
from lil_tf.inference.decoder import Candidate, Decoder
from lil_tf.inference.ensemble import Ensemble
from lil_tf.models.base import CaptionModel
from lil_tf.models.calibration import Calibration
from lil_tf.models.runs import load_run, save_calibration
from lil_tf.settings import Decoding
from lil_tf.text.vocabulary import Vocabulary
from lil_tf.text.words import tokenize
from lil_tf.trainer.calibrating import calibrate
from lil_tf.trainer.objectives import Lesson, total_loss

_MOST_PHOTOS = 2000
_FEWEST_TO_JUDGE = 20
_BATCH = 64


class Verdict(NamedTuple):
    loss: float  # A word, on each photo's first caption
    cider: float | None  # Undefined for one photo
    distinct: float  # The share of captions that differ
    samples: list[tuple[str, str]]  # Photo name and caption

    @property
    def numbers(self) -> dict[str, float | None]:
        return {"loss": self.loss, "cider": self.cider, "distinct": self.distinct}


class Validation:
    """Without a val split it looks at a few training photos, and does not choose the model."""

    def __init__(
        self,
        model: CaptionModel,
        vocabulary: Vocabulary,
        records: Records,
        lanes: int,
        split: str = "val",
    ) -> None:
        self.split = split if split in records.splits else "train"
        most = _MOST_PHOTOS if self.split == split else _BATCH
        photos = list(islice(records.read(self.split), most))
        self._photos = sorted(photos, key=lambda photo: len(photo.features.objects))
        self.photo_count = len(photos)
        self.chooses_model = self.split == split and len(photos) >= _FEWEST_TO_JUDGE
        self._cider = Cider(photo.words for photo in photos)
        self._model, self._vocabulary, self._records = model, vocabulary, records
        self._decoder = Decoder(Ensemble([model], vocabulary), lanes)
        size = _BATCH * lanes
        self._batches = [self._photos[at : at + size] for at in range(0, len(photos), size)]
        texts = tf.TensorSpec([None], tf.string)
        specs = [feature_specs(model.feature_size), texts, texts]
        self._loss = traced(self._total_loss, specs)

    def run(self) -> Verdict:
        loss, tokens = np.sum([self._loss_of(batch) for batch in self._batches], axis=0)
        captions, scores = self._caption()
        texts = [caption.text for caption in captions]
        samples = [(photo.name, text) for photo, text in zip(self._photos, texts, strict=True)]
        return Verdict(
            loss=float(loss / tokens),
            cider=float(np.mean(scores)) if len(texts) > 1 else None,
            distinct=len(set(texts)) / len(texts),
            samples=samples[:: -(-len(texts) // 3)],
        )

    def calibrate(self, parent: Calibration | None) -> Calibration:
        """For the weights that the model now has."""
        captions, scores = self._caption()
        found = [(caption.ids, caption.log_prob) for caption in captions]
        return calibrate(self._records, self._vocabulary, self._photos, found, scores, parent)

    def _caption(self) -> tuple[list[Candidate], list[float]]:
        """Each photo's caption, and its CIDEr."""
        batches = (stack([photo.features for photo in batch]) for batch in self._batches)
        captions = [
            row.best for batch in batches for row in self._decoder.decode(batch, Decoding())
        ]
        pairs = zip(tokenize([caption.text for caption in captions]), self._photos, strict=True)
        return captions, [self._cider.score([words], photo.words)[0] for words, photo in pairs]

    def _loss_of(self, photos: list[Record]) -> tuple[float, ...]:
        photos = sorted(photos, key=lambda photo: -len(photo.words[0]))
        captions, words = zip(*((p.captions[0], " ".join(p.words[0])) for p in photos), strict=True)
        features = stack([photo.features for photo in photos])
        return tuple(map(float, self._loss(features, tf.constant(captions), tf.constant(words))))

    def _total_loss(
        self, features: Features, captions: tf.Tensor, words: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        targets = read_targets(self._decoder.ensemble.speller, captions, words).to_tensor()
        rows = tf.shape(targets)[:1]
        lesson = Lesson(features, targets, tf.zeros(rows, tf.int32), tf.ones(rows))
        return total_loss(self._model, lesson)


def calibrate_on_test(folder: str, records: Records, parent: Calibration | None) -> None:
    """For a run that had too few val photos. It changes no caption, so test stays a fair judge."""
    run = load_run(folder)
    validation = Validation(run.model, run.vocabulary, records, lanes=1, split="test")
    if run.calibration is None and validation.chooses_model:
        save_calibration(folder, validation.calibrate(parent))
