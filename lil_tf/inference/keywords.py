"""The nouns that say what is in a photo. docs/libraries.md says how well they do.

The lexicon knows what a word looks like, and the model which words people use.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from lil_tf.features import Features
from lil_tf.inference.ensemble import Ensemble
from lil_tf.inference.search import IMPOSSIBLE
from lil_tf.limits import MAX_KEYWORDS
from lil_tf.text.object_words import PERSON
from lil_tf.text.unfit_keywords import insults_a_person, is_unfit
from lil_tf.text.vocabulary import END, PAD, START, Vocabulary
from lil_tf.text.word_forms import one_spelling, singulars

NO_LEXICON = "needs a run with a lexicon, such as general or one that was trained from it"
_TOKENS = 24
# Chosen on val. Evidence is in the lexicon's deviations, and below 0 a word is a guess.
_OBJECT_WEIGHT, _USE_WEIGHT, _HEAD_START = 0.15, 1.5, 1.0
_EVEN_CHANCE, _SPREAD = 3.0, 2.5


class Keywords(NamedTuple):
    """Best first, and padded with "" and 0."""

    words: tf.Tensor  # [B, MAX_KEYWORDS]
    scores: tf.Tensor  # [B, MAX_KEYWORDS], from 0 to 1
    count: tf.Tensor  # [B]

    @classmethod
    def none(cls, wanted: tf.Tensor) -> "Keywords":
        shape = [tf.size(wanted), MAX_KEYWORDS]
        return cls(tf.fill(shape, ""), tf.zeros(shape), tf.zeros_like(wanted))


def expected_words(ensemble: Ensemble, features: Features) -> tf.Tensor:
    """[B, V]: each word's probability, summed along a greedy caption that no option steers.

    It is the mean over the run's first two kinds, as a cautious kind alone leaves much out.
    """
    codes = range(len(ensemble.kinds[:2]))
    return tf.reduce_mean([_expected_in(ensemble, features, code) for code in codes], 0)


def _expected_in(ensemble: Ensemble, features: Features, code: int) -> tf.Tensor:
    photos = tf.shape(features.image)[0]
    step, state, _ = ensemble.start(features, tf.fill([photos], code))

    def add(tokens: tf.Tensor, state: object, total: tf.Tensor) -> tuple[object, ...]:
        log_probs, state = step(tokens, state)
        ended = tf.equal(tokens, END)
        total += tf.where(ended[:, None], 0.0, tf.exp(log_probs))
        return tf.where(ended, END, tf.argmax(log_probs, 1, tf.int32)), state, total

    first = tf.fill([photos], START), state, tf.zeros([photos, len(ensemble.vocabulary)])
    return tf.while_loop(
        lambda tokens, *_: tf.reduce_any(tokens != END),
        add,
        first,
        shape_invariants=tf.nest.map_structure(
            lambda part: tf.TensorShape([None, *part.shape[1:]]), first
        ),
        maximum_iterations=_TOKENS,
    )[2]


def choose_keywords(
    ensemble: Ensemble, features: Features, wanted: tf.Tensor, banned: tf.Tensor
) -> Keywords:
    """At most `wanted` [B] for each photo, and no form of the `banned` ids [B, N]."""
    lexicon, forms = ensemble.lexicon, _forms(ensemble.vocabulary)
    assert lexicon
    evidence = lexicon.fit(features.image) + _OBJECT_WEIGHT * lexicon.best_object_fit(features)
    evidence += _USE_WEIGHT * tf.math.log(expected_words(ensemble, features) + 1e-6) + _HEAD_START
    of_forms = tf.where(forms != PAD, tf.gather(evidence, forms, axis=1), IMPOSSIBLE)
    is_banned = tf.reduce_any(banned[..., None] == tf.range(len(ensemble.vocabulary)), axis=1)
    is_banned |= _may_show_a_person(features) & list(
        map(insults_a_person, ensemble.vocabulary.words)
    )
    shunned = tf.reduce_any(tf.gather(is_banned, forms, axis=1) & (forms != PAD), axis=2)
    best = tf.where(shunned, IMPOSSIBLE, tf.reduce_max(of_forms, axis=2))
    best, nouns = tf.math.top_k(best, MAX_KEYWORDS)
    form = tf.argmax(tf.gather(of_forms, nouns, batch_dims=1), 2, tf.int32)
    words = tf.gather(ensemble.vocabulary.words, tf.gather_nd(forms, tf.stack([nouns, form], 2)))
    kept = (best > 0) & tf.sequence_mask(wanted, MAX_KEYWORDS)
    return Keywords(
        tf.where(kept, words, ""),
        tf.where(kept, tf.sigmoid((best - _EVEN_CHANCE) / _SPREAD), 0.0),
        tf.math.count_nonzero(kept, axis=1, dtype=tf.int32),
    )


def _may_show_a_person(features: Features) -> tf.Tensor:
    """[B, 1]. An object with no label might be anything."""
    used = tf.sequence_mask(features.object_count, tf.shape(features.labels)[1])
    return tf.reduce_any(used & ((features.labels == PERSON) | (features.labels == 0)), 1, True)


def _forms(vocabulary: Vocabulary) -> np.ndarray:
    """A row of ids for each noun, such as those of dog and dogs, padded with PAD."""
    usable = vocabulary.is_content & (vocabulary.is_noun if vocabulary.nouns else True)

    def root(word: str) -> str:
        return next((root(each) for each in singulars(word) if each in vocabulary), word)

    nouns = defaultdict(list)
    for index in np.flatnonzero(usable):
        if not is_unfit(word := vocabulary.words[index]):
            nouns[one_spelling(root(word))].append(index)
    width = max(map(len, nouns.values()), default=1)
    table = np.full([max(len(nouns), MAX_KEYWORDS), width], PAD, np.int32)
    for row, ids in zip(table, nouns.values(), strict=False):
        row[: len(ids)] = ids
    return table
