"""How well a word fits a photo, from a few arrays that an index can keep.

Two things count: how near the photo is to the word's vector in the lexicon, and how inclined the
model is to use that word of it. The numbers here were chosen on val.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_WHITENING = 0.25  # Or the few directions that many words share would decide.
_NEAREST_WORDS, _CROWDING = 10, 0.15  # A photo that is near many words would come up for anything.
_LIKELY_WORDS, _RARE, _LIKELY_WEIGHT = 160, 3e-4, 0.6


class Sights(NamedTuple):
    """What is kept of N photos."""

    vectors: np.ndarray  # [N, D] float16, scaled so that the words' fits have a deviation of 1
    offsets: np.ndarray  # [N]
    likely: np.ndarray  # [N, L]: ids of the words that the model would most likely use
    gains: np.ndarray  # [N, L]: what each gains by that

    def rows(self, chosen: Sequence[int]) -> "Sights":
        return Sights(*(part[np.array(chosen, int)] for part in self))

    @classmethod
    def joined(cls, several: Sequence["Sights"]) -> "Sights":
        return cls(*map(np.concatenate, zip(*several, strict=True)))


class Space(NamedTuple):
    words: np.ndarray  # [V] text: "" for one that is no use in a search
    vectors: np.ndarray  # [V, D] float16
    centre: np.ndarray  # [D]
    whitening: np.ndarray  # [D, D]

    @classmethod
    def of(cls, words: Sequence[str], vectors: np.ndarray, centre: np.ndarray) -> "Space":
        spread, axes = np.linalg.eigh(vectors.T @ vectors)
        whitening = (axes * (spread / (spread.mean() or 1) + 1) ** -_WHITENING) @ axes.T
        return cls(np.array(words), unit(vectors @ whitening).astype(np.float16), centre, whitening)

    def see(self, images: np.ndarray, expected: np.ndarray) -> Sights:
        """From photos' vectors [N, D], and the model's `expected_words` [N, V]."""
        vectors = (unit(images) - self.centre) @ self.whitening
        fits = vectors @ self.vectors[self.vectors.any(axis=1)].astype(np.float32).T
        scale = 1 / (fits.std(axis=1, keepdims=True) + 1e-9)
        crowding = np.sort(fits * scale, axis=1)[:, -_NEAREST_WORDS:].mean(axis=1)
        expected = expected * (self.words != "")
        likely = np.argsort(-expected, axis=1)[:, :_LIKELY_WORDS]
        gains = _LIKELY_WEIGHT * np.log1p(np.take_along_axis(expected, likely, 1) / _RARE)
        return Sights(
            (vectors * scale).astype(np.float16),
            -_CROWDING * crowding,
            likely.astype(np.min_scalar_type(len(self.words))),
            gains.astype(np.float16),
        )

    def fits(self, sights: Sights, ids: Sequence[int]) -> np.ndarray:
        """[N, len(ids)], in deviations."""
        words = self.vectors[list(ids)].astype(np.float32)
        fits = sights.vectors.astype(np.float32, copy=False) @ words.T + sights.offsets[:, None]
        for column, word in enumerate(ids):
            photos, places = divmod(np.flatnonzero(sights.likely == word), sights.likely.shape[1])
            fits[photos, column] += sights.gains[photos, places]
        return fits


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)
