"""Ties words to objects: a phrase for each box, and the box behind each word of a caption.

The paper leaves both as future work. Neither needs training of its own.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lil_tf.features import Features, PhotoFeatures, stack, without_regions
from lil_tf.inference.decoder import Decoded, Decoder
from lil_tf.settings import Decoding
from lil_tf.text.object_words import mentions
from lil_tf.text.words import composed, tokenize
from lil_tf.vision.labels import LABELS

_PHRASE_BEAMS = 5
_EMPHASIS = 1.5  # A box's vector is stretched by this, or the usual caption would drown it out.
# A noun that names no detection is linked to a box if it is among that box's best words.
_BEST_WORDS, _LEAST_FIT = 3, 3.5
_LEAST_AREA = 0.1  # A smaller box takes on the words of the scene around it, such as "bathroom".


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
        self._decoder, self._ensemble, self._writer = decoder, decoder.ensemble, decoder.writer
        self._openings = [kind.opening for kind in decoder.ensemble.kinds]

    def objects(self, features: PhotoFeatures) -> tuple[DetectedObject, ...]:
        features = without_regions(features)
        if not len(features.objects):
            return ()

        def phrase(label: int, found: Decoded) -> str:
            """The scene shows through a box, so a caption must begin with its thing."""
            texts = [candidate.text for candidate in found.candidates]
            if not (label and self._ensemble.vocabulary.is_english):
                return found.best.text
            firsts = (next(iter(mentions(words)), None) for words in tokenize(texts))
            fitting = (
                text for text, own in zip(texts, firsts, strict=True) if own and label in own.labels
            )
            return next(fitting, LABELS[label])

        return tuple(
            DetectedObject(
                label=LABELS[features.labels[slot]],
                score=round(float(features.scores[slot]), 4),
                box=tuple(round(float(edge), 4) for edge in features.boxes[slot]),
                phrase=phrase(int(features.labels[slot]), found),
            )
            for slot, found in enumerate(self._decoder.decode(*self.close_ups(features)))
        )

    def close_ups(self, features: PhotoFeatures) -> tuple[Features, Decoding]:
        """Each object as a whole photo that holds nothing else, and how to caption those."""
        model = self._ensemble.models[0]
        mean, scale = model.feature_mean.numpy(), model.feature_scale.numpy()
        # Objects (row 1) are standardised, then given the mean and spread of photos (row 0).
        images = mean[0] + _EMPHASIS * (features.objects - mean[1]) * scale[1] / scale[0]
        alone = [
            PhotoFeatures(image, *(part[[slot]] for part in features[1:]))
            for slot, image in enumerate(images)
        ]
        length = "short" if "short" in self._writer.requests.lengths else "any"
        return stack(alone), Decoding(length, _PHRASE_BEAMS, ban=("two", "three"))

    def words(
        self, features: PhotoFeatures, found: Decoded, decoding: Decoding
    ) -> tuple[Word, ...]:
        """Those that the model chose, which a prefix's and a frame's are not."""
        text, ids, vocabulary = found.best.text, found.best.ids, self._ensemble.vocabulary
        features = without_regions(features)
        prefix = composed(decoding.prefix).strip()
        rest = text[len(decoding.prepend) :].lstrip()
        given = prefix or max(filter(rest.startswith, self._openings), key=len, default="")
        words, end = [], text.find(given, len(decoding.prepend)) + len(given)
        for token, box in list(zip(ids, self._boxes(features, ids), strict=True))[found.given :]:
            forms = self._writer.speller.forms[token]
            match = re.compile("|".join(map(re.escape, forms))).search(text, end)
            if match and vocabulary.is_word[token]:
                words.append(Word(match[0], box, match.start()))
                end = match.end()
        return tuple(words)

    def _boxes(self, features: PhotoFeatures, ids: list[int]) -> Sequence[int | None]:
        """An object's name goes to a detection of that object: the one that fits its words best."""
        boxes: list[int | None] = [None] * len(ids)
        if not len(features.objects):
            return boxes
        vocabulary, lexicon = self._ensemble.vocabulary, self._ensemble.lexicon
        fits = np.zeros([len(features.objects), len(vocabulary)])
        if lexicon:
            fits = lexicon.fit(features.objects, of_objects=True).numpy()

        # A caption is about what is large. The detector is as sure of a passer-by.
        areas = _areas(features)
        standing = np.log(areas.clip(1e-6) * features.scores.clip(1e-6) ** 4)
        owners: dict[str, int] = {}
        for found in mentions(vocabulary.words[token] for token in ids):
            places = slice(found.start, found.start + len(found.text.split()))
            detected = np.isin(features.labels, list(found.labels))
            if detected.any():
                taken = np.isin(np.arange(len(detected)), list(owners.values()))
                merit = fits[:, ids[places]].mean(axis=1) + standing - 1e3 * taken
                box = owners.setdefault(found.text, int(np.where(detected, merit, -1e9).argmax()))
                boxes[places] = [box] * len(ids[places])

        least = np.maximum(np.sort(fits)[:, -_BEST_WORDS:][:, :1], _LEAST_FIT)
        free = (areas >= _LEAST_AREA) & ~np.isin(np.arange(len(areas)), list(owners.values()))
        fitting = fits * (fits >= least) * free[:, None]
        for place, token in enumerate(ids):
            if boxes[place] is None and vocabulary.is_noun[token] and fitting[:, token].any():
                boxes[place] = int(fitting[:, token].argmax())
        return boxes


def _areas(features: PhotoFeatures) -> np.ndarray:
    return (features.boxes[:, 2:] - features.boxes[:, :2]).prod(axis=1)
