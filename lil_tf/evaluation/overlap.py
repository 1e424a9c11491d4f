"""BLEU, ROUGE-L and CIDEr. Each takes every system's tokenised captions, photo by photo."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test
from pycocoevalcap.rouge.rouge import Rouge

from lil_tf.evaluation.cider import Cider
from lil_tf.evaluation.tally import Tally, ratio

_Texts = Sequence[Sequence[str]]


def bleu(systems: _Texts, references: _Texts) -> list[dict[str, Tally]]:
    cooked = [cook_refs(texts) for texts in references]
    tallies = []
    for captions in systems:
        photos = map(partial(cook_test, eff="closest"), captions, cooked)
        counts = np.array([[p["testlen"], p["reflen"], *p["correct"], *p["guess"]] for p in photos])
        tallies.append({f"Bleu_{n}": Tally(counts, partial(_bleu, n)) for n in (1, 2, 3, 4)})
    return tallies


def rouge(systems: _Texts, references: _Texts) -> list[Tally]:
    score = Rouge().calc_score
    return [
        ratio([score([caption], texts) for caption, texts in zip(system, references, strict=True)])
        for system in systems
    ]


def cider(systems: _Texts, references: _Texts, chosen: np.ndarray) -> np.ndarray:
    """Scores [systems, N] of the chosen photos, as if there were no others. The others get 0."""
    photos = np.flatnonzero(chosen).tolist()
    words = {photo: [text.split() for text in references[photo]] for photo in photos}
    scorer = Cider(words.values())
    scores = np.zeros((len(systems), len(references)))
    for photo, truths in words.items():
        scores[:, photo] = scorer.score([system[photo].split() for system in systems], truths)
    return scores


def _bleu(order: int, totals: np.ndarray) -> np.ndarray:
    def share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
        return (part + 1e-15) / (whole + 1e-9)  # pycocoevalcap's smoothing.

    precisions = share(totals[:, 2:6], totals[:, 6:10])[:, :order]
    brevity = np.exp(np.minimum(0, 1 - 1 / share(totals[:, 0], totals[:, 1])))
    return brevity * precisions.prod(axis=1) ** (1 / order)
