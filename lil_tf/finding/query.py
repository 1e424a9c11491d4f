"""Scores photos by a query's words: by what the model sees, and by what people wrote."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lil_tf.finding.space import Sights, Space
from lil_tf.text.function_words import is_content
from lil_tf.text.word_forms import forms_of

# In the units of `Space.fits`. A person's word for a photo is surer than any that the model sees.
_WRITTEN, _EVEN_CHANCE, _SPREAD = 16.0, 6.0, 2.5
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")
_BETWEEN_WORDS = re.compile(r"'s\b|[\s.,;:!?\"“”()\[\]{}<>/|*_+&、。「」]+")


class Scored(NamedTuple):
    scores: np.ndarray  # [N], from 0 to 1. 0 is for a photo of which nothing can be said.
    unknown: list[str]  # Words that neither the model nor any caption has.


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().replace("’", "'")


def score_words(query: str, space: Space, sights: Sights, texts: Sequence[str]) -> Scored:
    """`texts` are `folded`, one for each photo."""
    ids = {word: index for index, word in enumerate(space.words.tolist()) if word}

    def id_of(word: str) -> int | None:
        return next((ids[form] for form in forms_of(word) if form in ids), None)

    words = [word.strip("'-") for word in _BETWEEN_WORDS.split(folded(query))]
    words = [part for word in words for part in ([word] if id_of(word) else word.split("-"))]
    words = list(filter(is_content, dict.fromkeys(words)))
    seen = {word: index for word in words if (index := id_of(word))}
    fits = dict(zip(seen, space.fits(sights, list(seen.values())).T, strict=True))
    written = {word: _written(word, texts) for word in words}
    usable = [word for word in words if word in seen or written[word].any()]
    total = np.zeros(len(texts))
    for word in usable:
        fit = fits.get(word, 0.0)
        total += np.where(written[word], _WRITTEN + fit / 4, fit) / len(usable)
    scores = 1 / (1 + np.exp((_EVEN_CHANCE - total) / _SPREAD))
    return Scored(scores if seen else scores * (total > 0), [w for w in words if w not in usable])


def _written(word: str, texts: Sequence[str]) -> np.ndarray:
    forms = "|".join(map(re.escape, forms_of(word)))
    edges = ("", "") if _UNSPACED.search(word) else (r"(?<!\w)", r"(?!\w)")
    anywhere, whole = re.compile(forms), re.compile(f"(?:{forms})".join(edges))
    # The first is several times quicker, and rules out nearly all.
    return np.array([bool(anywhere.search(text) and whole.search(text)) for text in texts], bool)
