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

    def detected(self, features: Features) -> tf.Tensor:
        """[B, V]: the words that name something which the detector saw."""
        return tf.matmul(tf.cast(_labels_seen(features), tf.float32), self._names.T) > 0

    def unsupported(self, features: Features) -> tf.Tensor:
        """[B, V]: the words that name something which the detector knows, and did not see."""
        unlabelled = _labels_seen(features)[:, :1]  # An object with no label might be anything.
        return self._names.any(axis=1) & ~self.detected(features) & ~unlabelled


def _labels_seen(features: Features) -> tf.Tensor:
    present = tf.sequence_mask(features.object_count, tf.shape(features.labels)[1])
    return tf.reduce_any(
        present[..., None] & (features.labels[..., None] == tf.range(len(LABELS))), 1
    )
