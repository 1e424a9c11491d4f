"""Ties words to objects: a phrase for each box, and the box behind each word of a caption.

The paper leaves both as future work. Neither needs training of its own.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from lil_tf.features import Features, PhotoFeatures, stack
from lil_tf.inference.decoder import Decoded, Decoder
from lil_tf.inference.phrases import phrase_for
from lil_tf.settings import Decoding
from lil_tf.text.vocabulary import START
from lil_tf.text.words import composed
from lil_tf.vision.labels import LABELS

_LEAST_DROP = 0.1  # In log probability. Chosen on val.
_PHRASE_BEAMS = 5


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
    start: int  # Where it begins in the caption, in characters.


class Grounder:
    def __init__(self, decoder: Decoder) -> None:
        self._decoder, self._ensemble = decoder, decoder.ensemble

    def objects(self, features: PhotoFeatures) -> tuple[DetectedObject, ...]:
        if not len(features.objects):
            return ()
        return tuple(
            DetectedObject(
                label=LABELS[features.labels[slot]],
                score=round(float(features.scores[slot]), 4),
                box=tuple(round(float(edge), 4) for edge in features.boxes[slot]),
                phrase=phrase_for(int(features.labels[slot]), captions),
            )
            for slot, captions in enumerate(self._decoder.about_objects(*self.close_ups(features)))
        )

    def close_ups(self, features: PhotoFeatures) -> tuple[Features, Decoding]:
        """Each object as a whole photo that holds nothing else, and how to caption those."""
        images = np.asarray(self._ensemble.as_photos(features.objects))
        alone = [_keep(features, [slot])._replace(image=image) for slot, image in enumerate(images)]
        length = "short" if "short" in self._ensemble.lengths else "any"
        return stack(alone), Decoding(length, _PHRASE_BEAMS, ban=("two", "three"))

    def words(
        self, features: PhotoFeatures, found: Decoded, decoding: Decoding
    ) -> tuple[Word, ...]:
        """Those that the model chose, which a prefix's are not."""
        (text, _, ids), vocabulary = found.best, self._ensemble.vocabulary
        sentences = [list(own) for breaks, own in groupby(ids, START.__eq__) if not breaks]
        pairs = [
            pair
            for own in sentences
            for pair in zip(own, self._sources(features, own, decoding.length), strict=True)
        ]
        words, end = [], len(composed(decoding.prefix).strip())
        for token, source in pairs[found.given :]:
            forms = self._ensemble.speller.forms[token]
            match = re.compile("|".join(map(re.escape, forms))).search(text, end)
            if match and vocabulary.is_word[token]:
                source = source if vocabulary.is_content[token] else None
                words.append(Word(match[0], source, match.start()))
                end = match.end()
        return tuple(words)

    def _sources(
        self, features: PhotoFeatures, ids: list[int], length: str
    ) -> Sequence[int | None]:
        """For each word, the object without which it loses most probability, if that is much."""
        slots = np.arange(len(features.objects))
        if not (len(slots) and any(m.reads_objects for m in self._ensemble.models)):
            return [None] * len(ids)
        photos = [features, *(_keep(features, slots != slot) for slot in slots)]
        log_probs = self._decoder.log_probs(stack(photos), [ids] * len(photos), length)
        written = log_probs[:, range(len(ids)), ids]  # [1 + K, T]
        drops = (written[0] - written[1:]).T
        return [int(drop.argmax()) if drop.max() >= _LEAST_DROP else None for drop in drops]


def _keep(features: PhotoFeatures, slots: np.ndarray | list[int]) -> PhotoFeatures:
    image, *of_objects = features
    return PhotoFeatures(image, *(part[slots] for part in of_objects))
