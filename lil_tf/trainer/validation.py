"""How good the model is on photos that it does not train on."""

from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from lil_tf.data.records import Record, Records
from lil_tf.evaluation.cider import Cider
from lil_tf.features import Features, stack
from lil_tf.inference.decoder import Decoder, feature_specs
from lil_tf.models.base import CaptionModel
from lil_tf.settings import Decoding
from lil_tf.text.vocabulary import END, Vocabulary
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
        self, model: CaptionModel, vocabulary: Vocabulary, records: Records, lanes: int
    ) -> None:
        self.split = "val" if "val" in records.splits else "train"
        most = _MOST_PHOTOS if self.split == "val" else _BATCH
        photos = list(islice(records.read(self.split), most))
        self._photos = sorted(photos, key=lambda photo: len(photo.features.objects))
        self.photo_count = len(photos)
        self.chooses_model = self.split == "val" and len(photos) >= _FEWEST_TO_JUDGE
        self._cider = Cider(photo.words for photo in photos)
        self._model, self._vocabulary, self._lanes = model, vocabulary, lanes
        self._decoder = Decoder(model, vocabulary)
        specs = [feature_specs(model.feature_size), tf.TensorSpec([None, None], tf.int32)]
        self._loss = tf.function(self._total_loss, input_signature=specs, autograph=False)

    def run(self) -> Verdict:
        photos = self._photos
        batches = [photos[start : start + _BATCH] for start in range(0, len(photos), _BATCH)]
        with ThreadPoolExecutor(self._lanes) as pool:
            losses, words, found = zip(*pool.map(self._judge, batches), strict=True)
        rows = [row for batch in found for row in batch]
        names, texts, scores = zip(*rows, strict=True)
        return Verdict(
            loss=sum(losses) / sum(words),
            cider=float(np.mean(scores)) if len(rows) > 1 else None,
            distinct=len(set(texts)) / len(texts),
            samples=list(zip(names, texts, strict=True))[:: -(-len(rows) // 3)],
        )

    def _judge(self, photos: list[Record]) -> tuple[float, float, list[tuple[str, str, float]]]:
        photos = sorted(photos, key=lambda photo: -len(photo.words[0]))
        features = stack([photo.features for photo in photos])
        targets = np.zeros([len(photos), len(photos[0].words[0]) + 1], np.int32)
        for row, photo in zip(targets, photos, strict=True):
            row[: len(photo.words[0]) + 1] = [*self._vocabulary.ids(photo.words[0]), END]
        loss, words = self._loss(features, targets)
        rows = []
        for photo, beams in zip(photos, self._decoder.captions(features, Decoding()), strict=True):
            text, ids = (beams[0].text, beams[0].ids) if beams else ("", [])
            written = [self._vocabulary.words[index] for index in ids]
            rows.append((photo.name, text, self._cider.score([written], photo.words)[0]))
        return float(loss), float(words), rows

    def _total_loss(self, features: Features, targets: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        rows = tf.shape(targets)[:1]
        lesson = Lesson(features, targets, tf.zeros(rows, tf.int32), tf.ones(rows))
        return total_loss(self._model, lesson)
