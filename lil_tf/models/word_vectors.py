"""Lexicons as data: a file of words with vectors, or a run's."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from lil_tf import storage
from lil_tf.errors import InputError


class WordVectors(NamedTuple):
    words: list[str]
    vectors: np.ndarray  # [words, D]: less the mean word, and of unit length
    nouns: frozenset[str] = frozenset()

    @classmethod
    def read(cls, path: str) -> "WordVectors":
        arrays = storage.read_arrays(path)
        words, vectors = arrays.get("words", np.zeros(())), arrays.get("vectors", np.zeros(()))
        fits = words.dtype.kind == "U" and vectors.dtype.kind == "f" and vectors.ndim == 2
        if not (fits and words.shape == vectors.shape[:1] and np.isfinite(vectors).all()):
            raise InputError(f"{path} must hold `words` [N] and their finite `vectors` [N, D]")
        nouns = frozenset(map(str, arrays.get("nouns", np.zeros(0)).ravel()))
        return cls(words.tolist(), vectors.astype(np.float32), nouns)

    def write(self, path: str) -> None:
        storage.write_arrays(path, self._asdict() | {"nouns": sorted(self.nouns)})

    def of(self, words: Iterable[str]) -> np.ndarray:
        """[N, D], with zeros for a word that has no vector."""
        rows = {word: row for row, word in enumerate(self.words)}
        return np.pad(self.vectors, [(0, 1), (0, 0)])[[rows.get(word, -1) for word in words]]
