"""Teaches a run's verifier from judged sentences of photos that the run never learnt.

The sentences may be any model's: the run reads each as if it had written it.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from lil_tf import PhotoFeatures
from lil_tf.features import Features, feature_specs, stack
from lil_tf.graphs import traced
from lil_tf.models.runs import Run
from lil_tf.models.verifier import Verifier
from lil_tf.text.spelling import Speller
from lil_tf.text.vocabulary import END, START

_TRAITS, _STATE = 24, 16
_MEMBERS, _UNITS = 6, 32
_STEPS, _SENTENCES, _RATE, _DECAY = 2500, 256, 0.005, 6e-5
_BATCH = 128


class Judged(NamedTuple):
    """S sentences, whose N tokens lie end to end."""

    signals: np.ndarray  # [N, signals]
    lengths: np.ndarray  # [S]
    true: np.ndarray  # [S]
    rows: np.ndarray  # [S]: which text each is from

    def only(self, sentences: np.ndarray) -> "Judged":
        """By a mask."""
        return Judged(
            self.signals[sentences.repeat(self.lengths)], *(p[sentences] for p in self[1:])
        )


def untrained(run: Run) -> Verifier:
    """It sees the main directions of the words' vectors, and of what the state says of them."""
    model, vocabulary, none = run.model, run.vocabulary, np.zeros(0, np.float32)
    assert model.lexicon
    shares = tf.nn.softmax(model.word_scores.bias / 2).numpy()[:, None]

    def directions(vectors: np.ndarray, count: int) -> np.ndarray:
        weighted = (vectors - shares.T @ vectors) * np.sqrt(shares)
        return np.linalg.eigh(weighted.T @ weighted)[1][:, -count:]

    outputs = model.output_kernel().numpy().T
    traits = (outputs - shares.T @ outputs) @ directions(outputs, _TRAITS)
    traits /= np.sqrt(shares.T @ traits**2)
    stops = Speller(vocabulary).stops
    ends = stops | (np.arange(len(vocabulary)) == END)
    sorts = vocabulary.is_content, vocabulary.is_noun, ends, np.log(shares / shares.mean())
    arrays = np.column_stack([traits, *sorts]), stops, directions(outputs, _STATE)
    return Verifier(*(own.astype(np.float32) for own in (*arrays, *[none] * 4)))


def read(
    run: Run,
    verifier: Verifier,
    rows: Sequence[dict[str, Any]],
    photos: Mapping[str, PhotoFeatures],
) -> Judged:
    """Each row has a photo's `file_name`, a `kind`, a `text` and a mark for each sentence."""
    speller, names = Speller(run.vocabulary), [kind.name for kind in run.kinds]
    texts = [[*own, END] for own in speller.read(tf.constant([r["text"] for r in rows])).to_list()]

    def follow(features: Features, codes: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        memory, first = run.model.start(features, codes)

        def step(before: Any, target: tf.Tensor) -> Any:
            logits, state = run.model.step(before[0], before[1], memory)
            signals = verifier.signals(tf.nn.log_softmax(logits), target[:, None], state, memory)
            return target, state, signals[:, 0]

        start = tf.fill(tf.shape(codes), START)
        begun = start, first, step((start, first), start)[2]
        return tf.scan(step, tf.transpose(targets), begun)[2]

    specs = [tf.TensorSpec([_BATCH], tf.int32), tf.TensorSpec([_BATCH, None], tf.int32)]
    sized = [
        tf.TensorSpec([_BATCH, *own.shape[1:]], own.dtype)
        for own in feature_specs(run.feature_size)
    ]
    run_batch = traced(follow, [Features(*sized), *specs])
    found: list[tuple[np.ndarray, bool, int]] = []
    order = np.argsort(list(map(len, texts)), kind="stable")
    for at in range(0, len(order), _BATCH):
        batch = np.resize(own := order[at : at + _BATCH], _BATCH).tolist()
        signals = run_batch(
            stack([photos[rows[row]["file_name"]] for row in batch]),
            np.array([names.index(rows[row]["kind"]) for row in batch], np.int32),
            keras.utils.pad_sequences([texts[row] for row in batch], padding="post"),
        ).numpy()
        for column, row in enumerate(own):
            starts = np.flatnonzero(verifier.stops[texts[row]]) + 1
            sentences, marks = (
                np.split(signals[: len(texts[row]), column], starts),
                rows[row]["marks"],
            )
            if len(sentences) == len(marks):
                found += [
                    (one, mark == "T", row) for one, mark in zip(sentences, marks, strict=True)
                ]
    tokens, true, of_rows = zip(*found, strict=True)
    return Judged(np.concatenate(tokens), *map(np.array, (list(map(len, tokens)), true, of_rows)))


def trained(verifier: Verifier, judged: Judged) -> Verifier:
    """Each member is fitted apart, by the likelihood of the marks."""
    random, signals = np.random.default_rng(0), judged.signals.shape[1]
    mean, spread = judged.signals.mean(axis=0), judged.signals.std(axis=0) + 1e-3
    tokens = tf.RaggedTensor.from_row_lengths((judged.signals - mean) / spread, judged.lengths)
    first = (
        random.normal(0, 0.5 / np.sqrt(signals), (signals, _MEMBERS * _UNITS)),
        np.zeros(_MEMBERS * _UNITS),
        random.normal(0, 0.3, (_MEMBERS, _UNITS)),
        np.full(_MEMBERS, -3),
    )
    weights = [tf.Variable(own, dtype=tf.float32) for own in first]
    learning = Verifier(*verifier[:3], *weights)
    optimizer = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(_RATE, _STEPS))

    @tf.function(autograph=False)
    def step(rows: tf.Tensor) -> None:
        own = tf.gather(tokens, rows)
        with tf.GradientTape() as tape:
            risks = tf.math.segment_sum(learning.risks(own.values), own.value_rowids())
            false = -tf.math.log(1e-6 - tf.math.expm1(-risks))
            loss = tf.reduce_mean(tf.where(tf.gather(judged.true, rows)[:, None], risks, false))
            loss += _DECAY * (tf.nn.l2_loss(weights[0]) * 4 + tf.nn.l2_loss(weights[2]) / 4)
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))

    for rows in random.integers(len(judged.true), size=(_STEPS, _SENTENCES)):
        step(rows)
    kernel, bias, *output = (weight.numpy() for weight in weights)
    kernel = kernel / spread[:, None]
    return Verifier(*verifier[:3], kernel, bias - mean @ kernel, *output)


def chances(verifier: Verifier, judged: Judged) -> np.ndarray:
    risks = verifier.risks(judged.signals).numpy().mean(axis=1)
    return np.exp(-np.add.reduceat(risks, np.cumsum(judged.lengths) - judged.lengths))
