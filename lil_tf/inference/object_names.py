"""Which of a vocabulary's words name which of the detector's objects, as tensors."""

import numpy as np
import tensorflow as tf

from lil_tf.features import Features
from lil_tf.text.object_words import PERSON, labels_named
from lil_tf.text.vocabulary import Vocabulary
from lil_tf.vision.labels import LABELS


class ObjectNames:
    """It knows English names only. To it, the words of other languages name nothing."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._names = np.zeros((len(vocabulary), len(LABELS)), np.float32)
        for row, word in zip(self._names, vocabulary.words, strict=True):
            if labels := labels_named([word]):
                row += [word.removesuffix("s") in label.split() for label in LABELS]  # "hot dog"
                row[list(labels)] = 1
        self.people = self._names[:, PERSON] > 0

    def labels_of(self, words: tf.Tensor) -> tf.Tensor:
        """Sets of words [B, V] -> the sets of labels that they name [B, L]. Both are bool."""
        return tf.matmul(tf.cast(words, tf.float32), self._names) > 0

    def words_for(self, labels: tf.Tensor) -> tf.Tensor:
        return tf.matmul(tf.cast(labels, tf.float32), self._names, transpose_b=True) > 0

    def detected(self, features: Features) -> tf.Tensor:
        """[B, V]: the words that name something which the detector saw."""
        return self.words_for(_labels_seen(features))

    def unsupported(self, features: Features) -> tf.Tensor:
        """[B, V]: the words that name something which the detector knows, and did not see."""
        unlabelled = _labels_seen(features)[:, :1]  # An object with no label might be anything.
        return self._names.any(axis=1) & ~self.detected(features) & ~unlabelled


def as_sets(ids: tf.Tensor, size: int) -> tf.Tensor:
    """[N, T] -> [N, size] bool: which ids each row holds."""
    rows = tf.broadcast_to(tf.range(tf.shape(ids)[0])[:, None], tf.shape(ids))
    counts = tf.scatter_nd(tf.stack([rows, ids], 2), tf.ones_like(ids), [tf.shape(ids)[0], size])
    return counts > 0


def _labels_seen(features: Features) -> tf.Tensor:
    present = tf.sequence_mask(features.object_count, tf.shape(features.labels)[1])
    return tf.reduce_any(
        present[..., None] & (features.labels[..., None] == tf.range(len(LABELS))), 1
    )
