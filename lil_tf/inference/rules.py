"""What a caption may say next. A rule is one function, listed in RULES.

It takes the log probabilities [N, V] of the next token and the N unfinished captions, and returns
them changed: IMPOSSIBLE for what it forbids. It uses stock ops, and treats each row by itself.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from lil_tf.inference.options import Options
from lil_tf.inference.search import IMPOSSIBLE
from lil_tf.text.vocabulary import END, PAD, START, UNKNOWN, Vocabulary


class Drafts(NamedTuple):
    """N unfinished captions, and what was asked of each."""

    vocabulary: Vocabulary
    tokens: tf.Tensor  # [N, T], beginning with START
    word_count: tf.Tensor  # [N]
    options: Options  # With the kind's defaults filled in.
    prefix: tf.Tensor  # [N, P]: ids, then at least one PAD
    banned: tf.Tensor  # [N, W]: ids, then PAD
    sure_end: tf.Tensor  # [N]: see `Kind`


Rule = Callable[[tf.Tensor, Drafts], tf.Tensor]


def keep_to_the_grammar(log_probs: tf.Tensor, drafts: Drafts) -> tf.Tensor:
    """Never the unknown word. Between two words stand at most one gap, and then one mark."""
    vocabulary = drafts.vocabulary
    ids = np.arange(len(vocabulary))
    word, end = vocabulary.is_word & (ids != UNKNOWN), ids == END
    if vocabulary.style is None:
        return log_probs + _costs(word | end)
    faithful = vocabulary.style.faithful
    gap, mark = vocabulary.is_gap, vocabulary.is_mark & faithful
    after = [
        word | end | gap | mark,
        word | mark | (end & faithful),
        word,
        word | mark | (gap & faithful),
    ]
    kinds = np.select([gap, vocabulary.is_mark, ids == START], [1, 2, 3], 0)
    return log_probs + tf.gather(_costs(np.array(after)), tf.gather(kinds, drafts.tokens[:, -1]))


def leave_out_banned_words(log_probs: tf.Tensor, drafts: Drafts) -> tf.Tensor:
    real = drafts.banned > UNKNOWN
    return tf.cond(
        tf.reduce_any(real), lambda: _without(log_probs, drafts.banned, real), lambda: log_probs
    )


def penalise_repeats(log_probs: tf.Tensor, drafts: Drafts) -> tf.Tensor:
    """Having said a word, an LSTM is apt to say it again: "a desk with a desk"."""
    vocabulary = drafts.vocabulary
    said = tf.concat([drafts.tokens, tf.gather(vocabulary.other_number, drafts.tokens)], 1)
    entries = _entries(said, tf.gather(vocabulary.is_content, said))
    costs = tf.gather(tf.math.log(drafts.options.repetition_penalty), entries[:, 0])
    return tf.tensor_scatter_nd_sub(log_probs, entries, costs)


def forbid_repeated_ngrams(log_probs: tf.Tensor, drafts: Drafts) -> tf.Tensor:
    size = drafts.options.no_repeat_ngram

    def avoid() -> tf.Tensor:
        words = _words_only(drafts)
        length = tf.shape(words)[1]
        # A word would repeat an n-gram if its `size - 1` predecessors equal the latest words.
        back = tf.range(1, tf.clip_by_value(tf.reduce_max(size), 1, length + 1))  # [S]
        earlier = tf.range(length)[:, None] - back  # [T, S]
        before = tf.gather(words, tf.maximum(earlier, 0), axis=1)
        same = (before == tf.gather(words, length - back, axis=1)[:, None]) & (before != PAD)
        in_ngram = tf.reduce_all(same | (back >= size[:, None, None]), axis=2) & (size[:, None] > 0)
        return _without(log_probs, words, in_ngram)

    return tf.cond(tf.reduce_any(size > 0), avoid, lambda: log_probs)


def keep_to_the_length(log_probs: tf.Tensor, drafts: Drafts) -> tf.Tensor:
    """A caption that is too short may still end, if the other rules have left it no word."""
    vocabulary, options = drafts.vocabulary, drafts.options
    going_on = vocabulary.is_word | vocabulary.is_mark
    if vocabulary.style and not vocabulary.style.faithful:  # It has no gap at the end.
        going_on = going_on | vocabulary.is_gap
    # Whole rows are gathered and added: a `tf.where` that broadcasts is many times slower.
    full = tf.cast(drafts.word_count >= options.max_length, tf.int32)
    log_probs += tf.gather(_costs(np.array([np.ones_like(going_on), ~going_on])), full)
    word_left = tf.reduce_max(log_probs + _costs(vocabulary.is_word), axis=1) > IMPOSSIBLE / 2
    sure = (tf.exp(log_probs[:, END]) > drafts.sure_end) & (drafts.word_count > 0)
    short = (drafts.word_count < options.min_length) & word_left & ~sure
    return _without(log_probs, tf.fill([tf.size(short), 1], END), short[:, None])


def begin_with_the_prefix(log_probs: tf.Tensor, drafts: Drafts) -> tf.Tensor:
    """Its tokens cost nothing, and overrule every rule before this one."""
    time = tf.minimum(tf.shape(drafts.tokens)[1], tf.shape(drafts.prefix)[1]) - 1
    given = drafts.prefix[:, time]

    def force() -> tf.Tensor:
        forced = tf.one_hot(given, len(drafts.vocabulary), 0.0, IMPOSSIBLE)
        return tf.where(given[:, None] != PAD, forced, log_probs)

    return tf.cond(tf.reduce_any(given != PAD), force, lambda: log_probs)


RULES: list[Rule] = [
    keep_to_the_grammar,
    leave_out_banned_words,
    penalise_repeats,
    forbid_repeated_ngrams,
    keep_to_the_length,
    begin_with_the_prefix,
]


def _costs(allowed: np.ndarray) -> np.ndarray:
    return np.where(allowed, 0, IMPOSSIBLE).astype(np.float32)


def _words_only(drafts: Drafts) -> tf.Tensor:
    """[N, T]: PAD, at least once, then the words."""
    words = tf.where(tf.gather(drafts.vocabulary.is_word, drafts.tokens), drafts.tokens, PAD)
    order = tf.argsort(tf.minimum(words, 1), axis=1, stable=True)
    return tf.gather(words, order, batch_dims=1)


def _without(log_probs: tf.Tensor, ids: tf.Tensor, forbidden: tf.Tensor) -> tf.Tensor:
    """Forbids, in each row, those of ids [N, W] that are marked."""
    entries = _entries(ids, forbidden)
    impossible = tf.fill(tf.shape(entries)[:1], IMPOSSIBLE)
    return tf.tensor_scatter_nd_update(log_probs, entries, impossible)


def _entries(ids: tf.Tensor, marked: tf.Tensor) -> tf.Tensor:
    """[M, 2]: the row and the id of each marked one of ids [N, W]."""
    where = tf.cast(tf.where(marked), tf.int32)
    return tf.stack([where[:, 0], tf.gather_nd(ids, where)], axis=1)
