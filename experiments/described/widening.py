"""Gives a trained model the lexicon's nouns that it never saw in a caption.

Training on them would only teach it not to say them. Each begins as the mean of the rare nouns that
are most like it, and its lexicon vector does the rest.
"""

from dataclasses import replace

import numpy as np

from lil_tf.models.catalog import Weights
from lil_tf.models.runs import Description
from lil_tf.models.word_vectors import WordVectors
from lil_tf.trainer.beginning import WORD_AXES

_NEIGHBOURS = 16
_COMMON_WORDS = 1500  # These have habits of their own, which a neighbour must not take on.


def widened(
    run: Description, weights: Weights, lexicon: WordVectors
) -> tuple[Description, Weights]:
    old = run.vocabulary
    new = tuple(sorted(word for word in lexicon.nouns if word not in old))
    vectors, rare = lexicon.of(new), np.flatnonzero(old.is_noun[_COMMON_WORDS:]) + _COMMON_WORDS
    likeness = vectors @ weights["lexicon.vectors"][rare].T
    nearest = rare[np.argsort(-likeness, axis=1)[:, :_NEIGHBOURS]]
    added = {
        name: weights[name].take(nearest, axis).mean(axis + 1) for name, axis in WORD_AXES.items()
    }
    added["lexicon.vectors"] = vectors
    grown = {name: np.concatenate([weights[name], added[name]], WORD_AXES[name]) for name in added}
    vocabulary = replace(old, words=old.words + new, nouns=lexicon.nouns)
    return replace(run, vocabulary=vocabulary), weights | grown
