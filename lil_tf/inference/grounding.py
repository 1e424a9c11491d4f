"""Ties words to objects: a phrase for each box, and the box behind each word of a caption.

The paper leaves both as future work. Neither needs training of its own.
"""

from dataclasses import dataclass

import numpy as np

from lil_tf.features import PhotoFeatures, stack
from lil_tf.inference.decoder import Caption, Decoder
from lil_tf.models.runs import Run
from lil_tf.settings import Decoding
from lil_tf.vision.labels import LABELS

# Both were chosen on Flickr8k val.
_EMPHASIS = 1.5  # A box's vector is stretched by this, or the usual caption would drown it out.
_LEAST_DROP = 0.1  # In log probability.


@dataclass(frozen=True)
class DetectedObject:
    label: str  # One of COCO's categories.
    score: float
    box: tuple[float, ...]  # Left, top, right, bottom, in 0..1 of the upright photo.
    phrase: str


@dataclass(frozen=True)
class Word:
    text: str
    object: int | None  # A position in the photo's objects.


@dataclass(frozen=True)
class PhotoDescription:
    path: str
    caption: str
    objects: tuple[DetectedObject, ...]  # Best score first.
    words: tuple[Word, ...]


class Grounder:
    def __init__(self, run: Run, decoder: Decoder) -> None:
        self._run, self._decoder = run, decoder

    def objects(self, features: PhotoFeatures) -> tuple[DetectedObject, ...]:
        """Captions each object as if it were a whole photo that holds nothing else."""
        if not len(features.objects):
            return ()
        mean, scale = self._run.model.feature_mean.numpy(), self._run.model.feature_scale.numpy()
        # Objects (row 1) are standardised, then given the mean and spread of photos (row 0).
        images = mean[0] + _EMPHASIS * (features.objects - mean[1]) * scale[1] / scale[0]
        alone = [_keep(features, [slot])._replace(image=image) for slot, image in enumerate(images)]
        length = "short" if self._run.architecture.length_classes else "any"
        phrases = self._decoder.captions(stack(alone), Decoding(length=length, beam_width=1))
        return tuple(
            DetectedObject(
                label=LABELS[features.labels[slot]],
                score=round(float(features.scores[slot]), 4),
                box=tuple(round(float(edge), 4) for edge in features.boxes[slot]),
                phrase=phrase.text,
            )
            for slot, (phrase,) in enumerate(phrases)
        )

    def caption(
        self, features: PhotoFeatures, decoding: Decoding
    ) -> tuple[Caption, tuple[Word, ...]]:
        caption = self._decoder.captions(stack([features]), decoding)[0][0]
        sources = self._sources(features, caption.ids, decoding.length)
        spellings = (self._run.vocabulary.words[word] for word in caption.ids)
        return caption, tuple(map(Word, spellings, sources))

    def _sources(self, features: PhotoFeatures, ids: list[int], length: str) -> list[int | None]:
        """For each word, the object without which it loses most probability, if that is much."""
        slots = np.arange(len(features.objects))
        if not (len(slots) and self._run.model.reads_objects):
            return [None] * len(ids)
        photos = [features, *(_keep(features, slots != slot) for slot in slots)]
        log_probs = self._decoder.log_probs(stack(photos), [ids] * len(photos), length)
        written = log_probs[:, range(len(ids)), ids]  # [1 + K, T]
        drops = (written[0] - written[1:]).T
        return [int(drop.argmax()) if drop.max() >= _LEAST_DROP else None for drop in drops]


def _keep(features: PhotoFeatures, slots: np.ndarray | list[int]) -> PhotoFeatures:
    image, *of_objects = features
    return PhotoFeatures(image, *(part[slots] for part in of_objects))
