"""Beam search and sampling in the graph, with stock ops only (Sec. 3.4).

Every option holds for its own row, and no row affects another. A beam that ends keeps its place,
so the search narrows until all have ended. Only beams that still run go through the model.
"""

from dataclasses import asdict
from typing import Any, NamedTuple

import tensorflow as tf

from lil_tf.features import Features
from lil_tf.models.base import CaptionModel, State
from lil_tf.settings import LENGTHS, Decoding
from lil_tf.text.vocabulary import END, PAD, RESERVED, START

_IMPOSSIBLE = -1e30  # Not infinity, which would make NaN in sums and cannot cross JSON.
# Saying a thing twice is the cheapest way to be long, so a long caption may not repeat any of its
# latest words but the commonest: on Flickr8k, "a", "in", "the", "on", "is" and "and".
_LATEST_WORDS = 20
_FREE_TO_REPEAT = 6


class Options(NamedTuple):
    """The fields of `Decoding`, each a tensor [B]."""

    length: Any  # string
    beam_width: Any
    min_length: Any
    max_length: Any
    length_penalty: Any  # float32
    no_repeat_ngram: Any
    temperature: Any  # float32
    seed: Any

    @classmethod
    def of(cls, decoding: Decoding, batch_size: Any) -> "Options":
        kinds = {"length": str, "length_penalty": float, "temperature": float}
        values = {name: kinds.get(name, int)(value) for name, value in asdict(decoding).items()}
        return cls(**{name: tf.fill([batch_size], value) for name, value in values.items()})


class Hypotheses(NamedTuple):
    """Best first. A row with fewer than W captions ends in empty ones with log probability 0."""

    ids: tf.Tensor  # [B, W, T]: the words, then END, then PAD
    lengths: tf.Tensor  # [B, W]: words, without END
    log_probs: tf.Tensor  # [B, W]: under the model, END included
    count: tf.Tensor  # [B]: how many captions each row has


class _Beams(NamedTuple):
    ids: tf.Tensor  # [B, W, T], beginning with START
    log_probs: tf.Tensor  # [B, W]; _IMPOSSIBLE marks an empty place
    running: tf.Tensor  # [B, W] bool
    source: tf.Tensor  # [B, W]: the row of the model's state that a running beam continues


def length_class(names: tf.Tensor) -> tf.Tensor:
    """Names [B] -> positions in LENGTHS. The empty name means "any"."""
    return tf.argmax(tf.cast(names[:, None] == LENGTHS, tf.int32), axis=1, output_type=tf.int32)


def search(model: CaptionModel, features: Features, options: Options) -> Hypotheses:
    """Every caption has at least one word, and one that reaches the maximum length ends there."""
    memory, state = model.start(features, length_class(options.length))
    options = _with_length_limits(options, model)
    width = tf.reduce_max(tf.concat([options.beam_width, [1]], axis=0))
    open_places = tf.sequence_mask(options.beam_width, width)

    def extend(beams: _Beams, state: State) -> tuple[_Beams, State]:
        places = tf.cast(tf.where(beams.running), tf.int32)  # [N, 2]
        history, sources = tf.gather_nd(beams.ids, places), tf.gather_nd(beams.source, places)
        state = State(*(tf.gather(part, sources) for part in state))
        logits, state = model.step(history[:, -1], state, memory)
        own = Options(*(tf.gather(option, state.photo) for option in options))
        log_probs = _allowed(tf.nn.log_softmax(logits), history[:, 1:], own)
        gains, words = tf.math.top_k(log_probs, tf.minimum(width, model.vocabulary_size))
        gains, words = tf.cond(
            tf.reduce_any(own.temperature > 0),
            lambda: _sampled(gains, words, log_probs, own, places[:, 1], tf.shape(history)[1]),
            lambda: (gains, words),
        )
        return _keep_best(beams, places, gains, words, open_places), state

    # A search begins with one beam, or it would find the same caption W times.
    running = open_places & ((options.temperature[:, None] > 0) | (tf.range(width) == 0))
    beams = _Beams(
        ids=tf.fill([tf.size(state.photo), width, 1], START),
        log_probs=tf.where(running, 0.0, _IMPOSSIBLE),
        running=running,
        source=tf.broadcast_to(state.photo[:, None], tf.shape(running)),
    )
    beams, _ = tf.while_loop(
        lambda beams, _: tf.reduce_any(beams.running),
        extend,
        (beams, state),
        shape_invariants=(
            _Beams(*(tf.TensorShape([None] * rank) for rank in (3, 2, 2, 2))),
            State(*(tf.TensorShape([None, *part.shape[1:]]) for part in state)),
        ),
    )
    return _ranked(beams, options.length_penalty)


def _with_length_limits(options: Options, model: CaptionModel) -> Options:
    """Fills in the limits that were left at 0."""
    longest = tf.maximum(model.max_length, options.min_length)
    most = tf.where(options.max_length > 0, options.max_length, longest)
    fewest = tf.ones_like(most)
    if model.architecture.length_classes:
        # The class chooses what is said. Left alone, a search would still stop at its first chance.
        long = tf.clip_by_value(fewest * tf.cast(model.long_length, tf.int32), 1, most)
        fewest = tf.where(tf.equal(options.length, "long"), long, fewest)
    fewest = tf.where(options.min_length > 0, options.min_length, fewest)
    return options._replace(min_length=fewest, max_length=most)


def _allowed(log_probs: tf.Tensor, written: tf.Tensor, options: Options) -> tf.Tensor:
    """log_probs [N, V], with what may not follow `written` [N, T] made impossible."""
    length, long = tf.shape(written)[1], tf.equal(options.length, "long")
    words = tf.cond(
        tf.reduce_any((options.no_repeat_ngram > 0) | long),
        lambda: _without(log_probs, written, _repeats(written, options.no_repeat_ngram, long)),
        lambda: log_probs,
    )[:, len(RESERVED) :]
    words += tf.where(length >= options.max_length, _IMPOSSIBLE, 0.0)[:, None]
    no_word_left = tf.reduce_max(words, axis=1) < _IMPOSSIBLE / 2
    end = tf.where((length >= options.min_length) | no_word_left, log_probs[:, END], _IMPOSSIBLE)
    reserved = tf.where(tf.range(len(RESERVED)) == END, end[:, None], _IMPOSSIBLE)
    return tf.concat([reserved, words], axis=1)


def _repeats(written: tf.Tensor, size: tf.Tensor, long: tf.Tensor) -> tf.Tensor:
    """Which words of `written` [N, T] may not come next."""
    length = tf.shape(written)[1]
    # A word would repeat an n-gram if its `size - 1` predecessors equal the latest words.
    back = tf.range(1, tf.clip_by_value(tf.reduce_max(size), 1, length + 1))  # [S]
    earlier = tf.range(length)[:, None] - back  # [T, S]
    latest = tf.gather(written, length - back, axis=1)[:, None]
    same = (tf.gather(written, tf.maximum(earlier, 0), axis=1) == latest) & (earlier >= 0)
    in_ngram = tf.reduce_all(same | (back >= size[:, None, None]), axis=2) & (size[:, None] > 0)
    recent = tf.range(length) >= length - _LATEST_WORDS
    return in_ngram | (long[:, None] & recent & (written >= len(RESERVED) + _FREE_TO_REPEAT))


def _without(log_probs: tf.Tensor, written: tf.Tensor, banned: tf.Tensor) -> tf.Tensor:
    where = tf.cast(tf.where(banned), tf.int32)
    entries = tf.stack([where[:, 0], tf.gather_nd(written, where)], axis=1)
    return tf.tensor_scatter_nd_update(
        log_probs, entries, tf.fill([tf.shape(where)[0]], _IMPOSSIBLE)
    )


def _sampled(
    gains: tf.Tensor,
    words: tf.Tensor,
    log_probs: tf.Tensor,
    options: Options,
    place: tf.Tensor,
    time: tf.Tensor,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Replaces the candidates [N, C] of rows with a temperature by one drawn word."""
    # A random op fills a whole batch from one seed, so neighbours would change a row's draw.
    key = tf.strings.join(list(map(tf.strings.as_string, (options.seed, place, time))), "/")
    uniform = (tf.cast(tf.strings.to_hash_bucket_fast(key, 2**20), tf.float32) + 0.5) / 2**20
    temperature = tf.maximum(options.temperature, 1e-3)[:, None]
    totals = tf.cumsum(tf.nn.softmax(log_probs / temperature), axis=1)
    drawn = tf.searchsorted(totals, uniform[:, None] * totals[:, -1:])
    first = tf.range(tf.shape(gains)[1]) == 0
    only_drawn = tf.where(first, tf.gather(log_probs, drawn, batch_dims=1), _IMPOSSIBLE)
    sampling = options.temperature[:, None] > 0
    return tf.where(sampling, only_drawn, gains), tf.where(sampling, drawn, words)


def _keep_best(
    beams: _Beams, places: tf.Tensor, gains: tf.Tensor, words: tf.Tensor, open_places: tf.Tensor
) -> _Beams:
    """Fills each photo's places from its ended beams, then from the best candidates [N, C]."""
    photos, width, choices = tf.shape(beams.ids)[0], tf.shape(beams.ids)[1], tf.shape(gains)[1]
    shape, flat = [photos, width, choices], [photos, width * choices]
    # An ended beam has one candidate: itself, with PAD added at no cost.
    staying = tf.broadcast_to(tf.where(tf.range(choices) == 0, 0.0, _IMPOSSIBLE), shape)
    totals = beams.log_probs[..., None] + tf.tensor_scatter_nd_update(staying, places, gains)
    ended = ~beams.running[..., None] & (totals > _IMPOSSIBLE / 2)
    _, chosen = tf.math.top_k(tf.reshape(tf.where(ended, 1.0, totals), flat), width)

    log_probs = tf.gather(tf.reshape(totals, flat), chosen, batch_dims=1)
    filled = open_places & (log_probs > _IMPOSSIBLE / 2)
    word = tf.gather(tf.reshape(tf.scatter_nd(places, words, shape), flat), chosen, batch_dims=1)
    parent = chosen // choices
    rows = tf.scatter_nd(places, tf.range(tf.shape(places)[0]), [photos, width])
    return _Beams(
        ids=tf.concat([tf.gather(beams.ids, parent, batch_dims=1), word[..., None]], axis=2),
        log_probs=tf.where(filled, log_probs, _IMPOSSIBLE),
        running=filled & (word != END) & (word != PAD),
        source=tf.gather(rows, parent, batch_dims=1),
    )


def _ranked(beams: _Beams, length_penalty: tf.Tensor) -> Hypotheses:
    filled = beams.log_probs > _IMPOSSIBLE / 2
    ids = tf.where(filled[..., None], beams.ids[..., 1:], PAD)
    lengths = tf.reduce_sum(tf.cast(ids >= len(RESERVED), tf.int32), axis=2)
    log_probs = tf.where(filled, beams.log_probs, 0.0)
    scores = log_probs / tf.cast(lengths + 1, tf.float32) ** length_penalty[:, None]
    _, order = tf.math.top_k(tf.where(filled, scores, tf.float32.min), tf.shape(scores)[1])
    ids, lengths, log_probs = (
        tf.gather(part, order, batch_dims=1) for part in (ids, lengths, log_probs)
    )
    return Hypotheses(ids, lengths, log_probs, tf.reduce_sum(tf.cast(filled, tf.int32), axis=1))
