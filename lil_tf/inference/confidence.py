"""How far a caption may be trusted, from 0 to 1. docs/captioning.md says what the number means."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from lil_tf.features import Features
from lil_tf.inference.search import Hypotheses
from lil_tf.models.calibration import Calibration
from lil_tf.text.object_words import labels_named
from lil_tf.text.vocabulary import Vocabulary
from lil_tf.vision.labels import LABELS

SIGNALS = ("log_prob_a_token", "log_prob", "unsupported_nouns", "objects", "familiarity")


def confidence(
    calibrations: Sequence[Calibration | None],
    features: Features,
    found: Hypotheses,
    vocabulary: Vocabulary,
) -> tf.Tensor:
    """[B], in each photo's best caption. With no calibration, its tokens' mean probability."""

    def by(calibration: Calibration | None) -> tf.Tensor:
        if calibration is None:
            return tf.exp(_log_prob_a_token(found))
        values = signals(calibration, features, found, vocabulary)
        chance = tf.sigmoid(tf.linalg.matvec(values, calibration.weights) + calibration.bias)
        # Val has no drawings or screenshots, so a regression on it cannot learn to doubt them.
        none, whole = calibration.strange
        return chance * tf.clip_by_value((values[:, -1] - none) / (whole - none), 0, 1)

    return tf.reduce_mean(list(map(by, calibrations)), axis=0)


def signals(
    calibration: Calibration, features: Features, found: Hypotheses, vocabulary: Vocabulary
) -> tf.Tensor:
    """[B, S], in the order of SIGNALS."""
    direction = tf.math.l2_normalize(features.image - calibration.centre, axis=1)
    likeness = tf.matmul(direction, calibration.landmarks, transpose_b=True)
    values = [
        _log_prob_a_token(found),
        found.log_probs[:, 0],
        _unsupported_nouns(features, found.ids[:, 0], vocabulary),
        tf.math.log1p(tf.cast(features.object_count, tf.float32)),
        tf.reduce_max(likeness, axis=1),
    ]
    return tf.stack(values, axis=1)


def _log_prob_a_token(found: Hypotheses) -> tf.Tensor:
    chosen = tf.maximum(found.lengths[:, 0] - found.given, 0) + 1
    return found.log_probs[:, 0] / tf.cast(chosen, tf.float32)


def _unsupported_nouns(features: Features, ids: tf.Tensor, vocabulary: Vocabulary) -> tf.Tensor:
    """How many of the words [B, T] name an object that the detector knows, and did not see."""
    nouns = [word for word in vocabulary.words if labels_named([word])]
    supporters = np.zeros((1 + len(nouns), len(LABELS)), bool)
    for row, noun in zip(supporters[1:], nouns, strict=True):
        row[list(labels_named([noun]))] = True
        row |= [noun.removesuffix("s") in label.split() for label in LABELS]  # "hot dog"
    supporters[:, 0] = supporters[0] = True  # An object with no label might be anything.
    rows = np.zeros(len(vocabulary), np.int32)
    rows[vocabulary.ids(nouns)] = np.arange(1, len(supporters))

    present = tf.sequence_mask(features.object_count, tf.shape(features.labels)[1])
    seen = tf.reduce_any(
        present[..., None] & (features.labels[..., None] == tf.range(len(LABELS))), 1
    )
    named = tf.gather(rows, ids)
    supported = tf.reduce_any(tf.gather(supporters, named) & seen[:, None], axis=2)
    return tf.reduce_sum(tf.cast((named > 0) & ~supported, tf.float32), axis=1)
