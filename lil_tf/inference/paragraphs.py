"""A paragraph from a model that has only ever seen single sentences.

After the caption, each sentence is searched for anew, with the inner LSTM reading only the objects
that no sentence has named. Words that were said cost extra, and so do those that the model would
seldom use of this photo. The sentence that adds most is kept, until none adds enough.
"""

from typing import Any

import tensorflow as tf

from lil_tf.features import Features
from lil_tf.inference.object_names import as_sets
from lil_tf.inference.options import Options
from lil_tf.inference.rules import Steering
from lil_tf.inference.search import IMPOSSIBLE
from lil_tf.settings import Decoding
from lil_tf.text.vocabulary import END, PAD, START

_MOST_SENTENCES = 5
_MOST_WORDS = 60
_SAMPLES = 12
_BEAMS = 6
_CLOSE_UPS = 2  # How many of the objects left over are also looked at alone.
# These were chosen on coco-40k val.
_DESCRIBERS = 5.0  # A word's support is the chance that one of so many samples has it.
# In a search, in log probability. Higher costs drive it to strings of function words.
_REPEAT_COST = 1.5
_RENAMING_COST = 0.3  # With more, a sentence loses its subject: "A young playing with a ball."
_DOUBT_COST = 0.7
_UNSUPPORTED_COST = 5.0
# In choosing among its sentences, in support.
_LEAST_SUPPORT = 0.13  # A new word with less counts against its sentence.
_LEAST_PERSON_SUPPORT = 0.9  # The detector sees passers-by whom nobody would mention.
_REPEAT_LOSS = 0.04
_FLUENCY = 0.25
_FLUENCY_MARGIN = 0.3  # A beam so far behind the best is garbled, however much it names.
_LEAST_GAIN = -0.35  # Below 0, because fluency is a log probability.


def continued(ensemble: Any, features: Features, options: Options, caption: tf.Tensor) -> tf.Tensor:
    """The captions' ids [B, T] -> their paragraphs', with START between sentences and no END."""
    vocabulary, names = ensemble.vocabulary, ensemble.object_names
    support, unsupported = _support(ensemble, features, options), names.unsupported(features)
    doubt = _DOUBT_COST * (1 - support) + _UNSUPPORTED_COST * tf.cast(unsupported, tf.float32)
    worth_if_new = support - tf.where(names.people, _LEAST_PERSON_SUPPORT, _LEAST_SUPPORT)
    most_words = tf.where(options.max_length > 0, options.max_length, _MOST_WORDS)

    def add_sentence(ids: tf.Tensor, going: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        either_number = tf.concat([ids, tf.gather(vocabulary.other_number, ids)], 1)
        said = as_sets(either_number, len(vocabulary))
        named = names.labels_of(said)
        their_names = names.words_for(named)
        old = said | their_names  # After "a man", "a person" is no news.
        costs = tf.where(their_names, _RENAMING_COST, tf.where(said, _REPEAT_COST, 0.0))
        costs += tf.where(said, 0.0, doubt)
        steering = Steering(costs * vocabulary.is_content, ids)
        sentences, fluency = _candidates(ensemble, features, options, named, steering)

        worth = tf.where(old, -_REPEAT_LOSS, worth_if_new) * vocabulary.is_content
        earlier = tf.linalg.band_part(sentences[..., None] == sentences[..., None, :], -1, 0)
        anew = tf.equal(tf.math.count_nonzero(earlier, 3), 1)
        gains = tf.where(anew, tf.gather(worth, sentences, batch_dims=1), -_REPEAT_LOSS)
        counted = tf.gather(vocabulary.is_content, sentences)
        news = tf.reduce_sum(tf.where(counted, gains, 0.0), 2)
        gains = news + _FLUENCY * fluency - tf.where(news > 0, 0.0, 1e3)
        before, added = ensemble.count_words(ids), ensemble.count_words(sentences)
        gains = tf.where(
            (added > 0) & ((before[:, None] + added) <= most_words[:, None]), gains, -1e9
        )

        least = tf.where(before < options.min_length, -1e8, _LEAST_GAIN)
        going &= tf.reduce_max(gains, 1) > least
        best = tf.gather(sentences, tf.argmax(gains, 1), batch_dims=1)
        best = tf.where(going[:, None], tf.pad(best, [[0, 0], [1, 0]], constant_values=START), PAD)
        return _packed(tf.concat([ids, best], 1)), going

    # A model that was trained on paragraphs has written one already.
    ids = _packed(caption)
    after = tf.pad(ids, [[0, 0], [0, 1]])[:, 1:]
    whole = tf.reduce_any(tf.gather(ensemble.speller.stops, ids) & (after != PAD), 1)
    whole &= tf.equal(options.prefix, "")
    return tf.while_loop(
        lambda _, going: tf.reduce_any(going),
        add_sentence,
        (ids, ~whole & (ensemble.count_words(ids) > 0)),
        shape_invariants=(tf.TensorShape([None, None]), tf.TensorShape([None])),
        maximum_iterations=_MOST_SENTENCES - 1,
    )[0]


def _support(ensemble: Any, features: Features, options: Options) -> tf.Tensor:
    """[B, V]. It sums probabilities along each sample, which is steadier than counting words."""
    photos, size = tf.size(options.seed), len(ensemble.vocabulary)
    sampling = Options.of(Decoding(beam_width=_SAMPLES, temperature=1.0), photos)
    free = Steering(tf.zeros([photos, size]), tf.zeros([photos, 0], tf.int32))
    samples = ensemble.steered_search(features, sampling._replace(seed=options.seed), free).ids

    def expected_counts(photo: tf.Tensor) -> tf.Tensor:
        ids, copies = samples[photo], tf.fill([_SAMPLES], photo)
        previous = tf.pad(ids, [[0, 0], [1, 0]], constant_values=START)[:, :-1]
        own = Features(*(tf.gather(part, copies) for part in features))
        chances = tf.exp(ensemble.follow(own, previous, tf.gather(sampling.length, copies)))
        return tf.reduce_sum(tf.where(ids[..., None] != PAD, chances, 0.0), [0, 1]) / _SAMPLES

    counts = tf.map_fn(
        expected_counts,
        tf.range(photos),
        fn_output_signature=tf.TensorSpec([size]),
        parallel_iterations=1,
    )
    return 1 - tf.exp(-_DESCRIBERS * counts)


def _candidates(
    ensemble: Any, features: Features, options: Options, named: tf.Tensor, steering: Steering
) -> tuple[tf.Tensor, tf.Tensor]:
    """Sentences [B, C, T] about what is not yet `named`, and their log probability a token."""
    present = tf.sequence_mask(features.object_count, tf.shape(features.labels)[1])
    left = present & ~tf.gather(named, features.labels, batch_dims=1)
    views = [_only(features, left)]
    for _ in range(_CLOSE_UPS):
        first = left & tf.equal(tf.cumsum(tf.cast(left, tf.int32), 1), 1)
        alone = _only(features, first)
        close_up = ensemble.as_photos(tf.reduce_sum(alone.objects[:, :1], 1))
        views.append(
            alone._replace(image=tf.where(alone.object_count[:, None] > 0, close_up, alone.image))
        )
        left &= alone.labels[:, :1] != features.labels

    def by_photo(*parts: tf.Tensor) -> tf.Tensor:
        stacked = tf.stack(parts, 1)
        flat = tf.reshape(stacked, tf.concat([[-1], tf.shape(stacked)[2:]], 0))
        return tf.ensure_shape(flat, parts[0].shape)

    asked = Options.of(Decoding(beam_width=_BEAMS, no_repeat_ngram=4), tf.size(options.seed))
    # "There is sitting on a table" would be the cheapest way not to name the subject again.
    inputs = [(view, asked._replace(ban=options.ban + " there"), steering) for view in views]
    found = ensemble.steered_search(*tf.nest.map_structure(by_photo, *inputs))
    shape = [tf.size(options.seed), len(views) * _BEAMS]
    fluency = found.log_probs / tf.cast(found.lengths + 1, tf.float32)
    fluency = tf.where(found.lengths > 0, fluency, IMPOSSIBLE)
    near = fluency > tf.reduce_max(fluency, 1, keepdims=True) - _FLUENCY_MARGIN
    ids = tf.where(near[..., None], found.ids, PAD)
    return tf.reshape(ids, [*shape, tf.shape(found.ids)[2]]), tf.reshape(fluency, shape)


def _only(features: Features, kept: tf.Tensor) -> Features:
    """The photos with those objects [B, K] alone."""
    order = tf.argsort(tf.cast(~kept, tf.int32), axis=1, stable=True)
    slotted = ("objects", "boxes", "scores", "labels")
    moved = {name: tf.gather(getattr(features, name), order, batch_dims=1) for name in slotted}
    return features._replace(object_count=tf.math.count_nonzero(kept, 1, dtype=tf.int32), **moved)


def _packed(ids: tf.Tensor) -> tf.Tensor:
    return tf.ragged.boolean_mask(ids, (ids != PAD) & (ids != END)).to_tensor(PAD)
