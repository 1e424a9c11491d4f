"""Several sentences from a run that learnt no descriptions: its caption, then distinct beams."""

import tensorflow as tf

from lil_tf.inference.options import Options
from lil_tf.inference.search import Hypotheses
from lil_tf.limits import MAX_CAPTION_WORDS
from lil_tf.text.spelling import Speller
from lil_tf.text.vocabulary import END, PAD, START

BEAMS = 12
_MOST_ADDED = 3
_LEAST_NEWS = 2  # Content words, for any sentence after the second.
_MARGIN = 0.3  # In log probability a token. A beam so far behind the best is garbled.


def with_other_beams(
    found: Hypotheses, beams: Hypotheses, wanted: tf.Tensor, options: Options, speller: Speller
) -> Hypotheses:
    """Gives the `wanted` rows one text, with START between sentences, and its caption's log_prob.

    Each time it adds, of the likely `beams`, the one with most new content words.
    """
    vocabulary, ids = speller.vocabulary, found.ids[:, 0]
    others, fluency = beams.ids, beams.scores / tf.cast(beams.lengths + 1, tf.float32)
    likely = fluency > fluency[:, :1] - _MARGIN

    def count(marks: tf.Tensor) -> tf.Tensor:
        return tf.math.count_nonzero(marks, -1, dtype=tf.int32)

    # A caption of several sentences is a paragraph already.
    whole = tf.reduce_any(tf.gather(speller.stops, ids[:, :-1]) & (ids[:, 1:] > END), 1)
    going = ~(whole & tf.equal(options.prefix, "")) & (found.count > 0)
    most = tf.where(options.max_length > 0, options.max_length, MAX_CAPTION_WORDS)
    added = count(tf.gather(vocabulary.is_word, others))
    for number in range(_MOST_ADDED):
        said = tf.concat([ids, tf.gather(vocabulary.other_number, ids)], 1)
        old = tf.reduce_any(others[..., None] == said[:, None, None], 3)
        news = count(tf.gather(vocabulary.is_content, others) & ~old)
        before = count(tf.gather(vocabulary.is_word, ids))
        news = tf.where(likely, news, 0)
        news = tf.where((added > 0) & (before[:, None] + added <= most[:, None]), news, -1)
        least = tf.where(before < options.min_length, 0, _LEAST_NEWS if number else 1)
        going &= tf.reduce_max(news, 1) >= least
        best = tf.gather(others, tf.argmax(news, 1), batch_dims=1)
        best = tf.pad(best, [[0, 0], [1, 0]], constant_values=START)
        ids = tf.concat([ids, tf.where(going[:, None], best, PAD)], 1)

    kept = (ids != PAD) & (ids != END)
    order = tf.argsort(tf.cast(~kept, tf.int32), axis=1, stable=True)
    ids = tf.gather(tf.where(kept, ids, PAD), order, batch_dims=1)
    _, width, length = tf.unstack(tf.shape(found.ids), 3)
    new = tf.pad(ids[:, None], [[0, 0], [0, width - 1], [0, 0]])
    old = tf.pad(found.ids, [[0, 0], [0, 0], [0, tf.shape(ids)[1] - length]])
    lengths = count(new)
    return found._replace(
        ids=tf.where(wanted[:, None, None], new, old),
        lengths=tf.where(wanted[:, None], lengths, found.lengths),
        log_probs=tf.where(wanted[:, None] & (lengths == 0), 0.0, found.log_probs),
        count=tf.where(wanted, tf.minimum(found.count, 1), found.count),
    )
