"""What the encoder's text half knows of each word, and how a model uses it.

A word's vector lies in the space of photos and objects, so their product says how well it fits.
The LSTM then decides when a noun is due, and the encoder which. A word with no vector has zeros,
and learns as it would without a lexicon. docs/model.md has the equations.
"""

from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from lil_tf.features import Features
from lil_tf.text.vocabulary import UNKNOWN

REMEMBERED = 64  # How many of its latest tokens a caption is reminded of.
STANDS_OUT = 2.5  # In deviations. Of thousands of words, a few dozen fit a photo this well.
_FITS, _KEY_SIZE = 3, 8
_INPUT_GAIN = 10.0  # A unit vector's entries are far smaller than the features'.
_GATE_GAIN = 0.25  # A gate moves every word at once, so it must learn more slowly than they.


class Reading(NamedTuple):
    """What is fixed while B photos are described."""

    fits: tf.Tensor  # [B, 3, V]: to the photo, how far that stands out, and to the best object
    kernel: tf.Tensor  # [H, V]: each word's output vector, its own and the borrowed part
    keys: tf.Tensor  # [V, key size]: how each word fares once it has been said


class Lexicon(keras.layers.Layer):
    def __init__(self, words: int, feature_size: int, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)

        def weight(name: str, *shape: int, first: Any = "zeros", **options: Any) -> Any:
            return self.add_weight(name=name, shape=shape, initializer=first, **options)

        self.vectors = weight("vectors", words, feature_size, trainable=False)
        # The mean direction of photos, and of objects.
        self.centres = weight("centres", 2, feature_size, dtype="float32", trainable=False)
        self.to_input = weight("to_input", feature_size, units, first="glorot_uniform")
        self.to_output = weight("to_output", units, feature_size)
        self.to_context = weight("to_context", units, units, first="glorot_uniform")
        self.to_key = weight("to_key", feature_size, _KEY_SIZE, first="glorot_uniform")
        self.keys = weight("keys", words, _KEY_SIZE)
        self.recency = weight("recency", 1, REMEMBERED)
        gates = _FITS + _KEY_SIZE + 2
        self.gate_kernel = weight("gate_kernel", units, gates)
        first_gates = keras.initializers.Constant(0.3 * np.eye(gates)[0])
        self.gate_bias = weight("gate_bias", gates, first=first_gates)
        self.built = True

    def fit(self, vectors: tf.Tensor, of_objects: bool = False) -> tf.Tensor:
        """[N, D] -> float32 [N, V], with a deviation of 1 in each row."""
        directions = tf.math.l2_normalize(vectors, axis=1) - self.centres[int(of_objects)]
        directions = tf.cast(directions, self.compute_dtype)
        fit = tf.cast(tf.matmul(directions, self.vectors, transpose_b=True), tf.float32)
        # Words with no vector, such as a new language's, must not make the others' fits larger.
        known = tf.math.count_nonzero(self.vectors[:, 0], dtype=tf.float32)
        return fit * tf.math.rsqrt(
            tf.reduce_sum(tf.square(fit), 1, True) / tf.maximum(known, 1) + 1e-12
        )

    def best_object_fit(self, features: Features) -> tf.Tensor:
        """[B, V], and 0 at the least."""
        slots = tf.where(tf.sequence_mask(features.object_count, tf.shape(features.objects)[1]))
        fits = self.fit(tf.gather_nd(features.objects, slots), of_objects=True)
        photos = tf.shape(features.image)[0]
        return tf.nn.relu(tf.math.unsorted_segment_max(fits, slots[:, 0], photos))

    def embed(self, vectors: tf.Tensor) -> tf.Tensor:
        """Lexicon vectors [N, D] -> the part of their words' input vectors that is borrowed."""
        return tf.matmul(vectors, self.to_input) * _INPUT_GAIN

    def borrowed_kernel(self) -> tf.Tensor:
        """[H, V]: the part of each word's output vector that is borrowed."""
        return tf.matmul(self.to_output, self.vectors, transpose_b=True)

    def read(
        self, features: Features, words: Any, kernel: Any, with_objects: bool
    ) -> tuple[Reading, tf.Tensor]:
        """Given the words' own input vectors, and the output kernel. Also returns a gist."""
        fit = self.fit(features.image)
        of_objects = self.best_object_fit(features) if with_objects else tf.zeros_like(fit)
        peaks = [tf.nn.relu(each - STANDS_OUT) for each in (fit, of_objects)]
        shares = tf.cast(tf.nn.softmax(2 * fit), self.compute_dtype)
        gist = tf.matmul(shares, words) + self.embed(tf.matmul(shares, self.vectors))
        reading = Reading(
            fits=tf.cast(tf.stack([fit, *peaks], axis=1), self.compute_dtype),
            kernel=kernel,
            keys=tf.cast(self.keys + tf.matmul(self.vectors, self.to_key) * _INPUT_GAIN, "float32"),
        )
        return reading, tf.matmul(gist, self.to_context)

    def logits(
        self, outputs: tf.Tensor, photo: tf.Tensor, said: tf.Tensor, reading: Reading, packed: bool
    ) -> tf.Tensor:
        """outputs [N, H], their photos [N], and their latest tokens [N, REMEMBERED] -> [N, V]

        With many rows to a photo, `packed` adds the fits inside the one large product. That is
        faster, but a NaN would cross from one photo to another.
        """
        gates = tf.matmul(outputs, self.gate_kernel) * _GATE_GAIN + self.gate_bias
        of_fits, of_said = gates[:, :_FITS], tf.cast(gates[:, _FITS:], tf.float32)
        if packed:
            own = tf.one_hot(photo, tf.shape(reading.fits)[0], dtype=outputs.dtype)
            spread = tf.reshape(own[:, :, None] * of_fits[:, None], [tf.size(photo), -1])
            fits = tf.reshape(reading.fits, [-1, self.vectors.shape[0]])
            logits = tf.matmul(
                tf.concat([outputs, spread], 1), tf.concat([reading.kernel, fits], 0)
            )
        else:
            fitting = tf.matmul(of_fits[:, None], tf.gather(reading.fits, photo))[:, 0]
            logits = tf.matmul(outputs, reading.kernel) + fitting
        return self._reminded(logits, of_said, photo, said, reading)

    def _reminded(
        self, logits: tf.Tensor, gates: tf.Tensor, photo: tf.Tensor, said: tf.Tensor, known: Reading
    ) -> tf.Tensor:
        """Each mention changes its word's logit. Otherwise the best fit would come up forever."""
        places = tf.cast(tf.where(said > UNKNOWN), tf.int32)
        row, slot, word = places[:, 0], places[:, 1], tf.gather_nd(said, places)
        fit = tf.gather_nd(known.fits, tf.stack([tf.gather(photo, row), 0 * row, word], 1))
        traits = [tf.gather(known.keys, word), tf.cast(fit, tf.float32)[:, None] / STANDS_OUT]
        traits = tf.concat([*traits, tf.ones_like(traits[1])], axis=1)
        changes = tf.reduce_sum(tf.gather(gates, row) * traits, axis=1)
        changes += tf.gather(tf.cast(self.recency[0], tf.float32), slot)
        changes = tf.cast(changes, logits.dtype)
        return tf.tensor_scatter_nd_add(logits, tf.stack([row, word], 1), changes)
