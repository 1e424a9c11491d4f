"""Features to captions with a live model."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from lil_tf.errors import InputError
from lil_tf.features import Features
from lil_tf.inference.search import Options, length_class, search
from lil_tf.models.base import CaptionModel
from lil_tf.settings import Decoding
from lil_tf.text.vocabulary import START, Vocabulary


class Caption(NamedTuple):
    text: str
    log_prob: float
    ids: list[int]


class Decoder:
    """Traces each graph once, on first use, for any batch and any options.

    A batch is shared among `lanes` threads; see `hardware.configure_lanes`.
    """

    def __init__(self, model: CaptionModel, vocabulary: Vocabulary, lanes: int = 1) -> None:
        self._model, self._vocabulary, self._lanes = model, vocabulary, lanes
        features = feature_specs(model.feature_size)
        example = Options.of(Decoding(), 1)
        options = Options(*(tf.TensorSpec([None], option.dtype) for option in example))
        words, length = tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([], tf.string)
        self._search = tf.function(
            self._spelled, input_signature=[features, options], autograph=False
        )
        self._read = tf.function(
            self._teacher_forced, input_signature=[features, words, length], autograph=False
        )

    def captions(self, features: Features, decoding: Decoding) -> list[list[Caption]]:
        """For each photo, all of its beams or samples, best first."""
        if decoding.length != "any" and not self._model.architecture.length_classes:
            raise InputError(
                f"--length {decoding.length} needs a run that was trained with --length-classes"
            )
        shares = self._in_lanes(lambda share, _: self._captions(share, decoding), features)
        return [row for share in shares for row in share]

    def log_probs(
        self, features: Features, prefixes: Sequence[Sequence[int]], length: str = "any"
    ) -> np.ndarray:
        """[B, T + 1, V]: position t is the distribution of the word after t words of the prefix."""
        words = np.zeros([len(prefixes), 1 + max(map(len, prefixes))], np.int32)
        for row, prefix in zip(words, prefixes, strict=True):
            row[: len(prefix) + 1] = [START, *prefix]
        return np.concatenate(
            self._in_lanes(lambda share, rows: self._read(share, words[rows], length), features)
        )

    def _in_lanes(self, work: Callable[[Features, slice], Any], features: Features) -> list[Any]:
        count = len(features.image)
        if self._lanes == 1 or count < 2:
            return [work(features, slice(None))]
        size = -(-count // self._lanes)
        shares = [slice(first, first + size) for first in range(0, count, size)]
        parts = [Features(*(part[rows] for part in features)) for rows in shares]
        with ThreadPoolExecutor(self._lanes) as pool:
            return list(pool.map(work, parts, shares))

    def _captions(self, features: Features, decoding: Decoding) -> list[list[Caption]]:
        texts, found = self._search(features, Options.of(decoding, len(features.image)))
        texts, ids, lengths, log_probs, counts = (part.numpy() for part in (texts, *found))
        return [
            [
                Caption(
                    texts[row, beam].decode(),
                    float(log_probs[row, beam]),
                    ids[row, beam, : lengths[row, beam]].tolist(),
                )
                for beam in range(count)
            ]
            for row, count in enumerate(counts)
        ]

    def _spelled(self, features: Features, options: Options) -> tuple[tf.Tensor, ...]:
        found = search(self._model, features, options)
        return self._vocabulary.spell(found.ids), found

    def _teacher_forced(self, features: Features, words: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
        classes = length_class(tf.fill(tf.shape(words)[:1], length))
        return tf.nn.log_softmax(self._model((features, words), length=classes))


def feature_specs(size: int) -> Features:
    return Features(
        image=tf.TensorSpec([None, size]),
        objects=tf.TensorSpec([None, None, size]),
        object_count=tf.TensorSpec([None], tf.int32),
        boxes=tf.TensorSpec([None, None, 4]),
        scores=tf.TensorSpec([None, None]),
        labels=tf.TensorSpec([None, None], tf.int32),
    )
