"""What every captioning model shares: the encoder layer, the step interface and the softmax."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from lil_tf.features import Features
from lil_tf.models.lexicon import REMEMBERED, Lexicon
from lil_tf.models.packing import Packing
from lil_tf.settings import Architecture

_LABELS = 92  # COCO's category ids, 0 for unknown, and that of a region.
_SHORTCUT_SHARE = 0.2  # This makes the image about as large as an LSTM's output.


class Memory(NamedTuple):
    """What is fixed for each of B photos. Their M objects lie end to end, without padding."""

    image: tf.Tensor  # [B, H]
    code: tf.Tensor  # [B, H]: the control code's vector, which is added to every word
    objects: tf.Tensor  # [M, H], or whatever `_remember` makes of them
    first_object: tf.Tensor  # [B]
    object_count: tf.Tensor  # [B]
    extra: Any = ()  # For a model's own use.
    reading: Any = ()  # The lexicon's, if there is one.


class State(NamedTuple):
    """What changes with each word, for N captions. A search may reorder and repeat the rows."""

    photo: tf.Tensor  # [N]: the row of the memory that each caption describes
    context: tf.Tensor  # [N, H]: what comes in beside the next word; at first, the image
    hidden: tf.Tensor  # [N, H]
    cell: tf.Tensor  # [N, H]
    said: Any = ()  # With a lexicon, the latest tokens [N, REMEMBERED]


class Dropout(NamedTuple):
    """Scaled masks, one row a caption. A caption keeps its masks from word to word."""

    image: tf.Tensor  # [B, D]
    objects: tf.Tensor  # [B, D]
    words: tf.Tensor  # [B, H]
    output: tf.Tensor  # [B, H]


class CaptionModel(keras.Model):
    """A subclass adds its layers in `_add_layers` and its recurrence in `_advance`."""

    def __init__(
        self,
        architecture: Architecture,
        vocabulary_size: int,
        feature_size: int,
        max_length: int,
        dtype: str = "float32",
        kinds: int = 1,
    ) -> None:
        super().__init__(name="model", dtype=dtype, autocast=False)
        self.architecture = architecture
        self.vocabulary_size = vocabulary_size
        self.feature_size = feature_size
        self.reads_objects = architecture.reads_objects
        self.max_length = max_length
        self.units = units = architecture.hidden_size

        # Row 0 is for the image and row 1 for objects. Training sets them, if it standardises.
        fixed = {"shape": (2, feature_size), "dtype": "float32", "trainable": False}
        self.feature_mean = self.add_weight(name="feature_mean", initializer="zeros", **fixed)
        self.feature_scale = self.add_weight(name="feature_scale", initializer="ones", **fixed)
        self.words = self._table("words", vocabulary_size)
        self.image = self._dense("image", feature_size, units)
        self.word_scores = self._dense("decoder", units, vocabulary_size)
        has_codes = architecture.length_classes or kinds > 1
        self.codes = self._table("codes", kinds) if has_codes else None
        self.lexicon = None
        if architecture.has_lexicon:
            sizes = vocabulary_size, feature_size, units
            self.lexicon = Lexicon(*sizes, name="lexicon", dtype=self.dtype_policy)
        if self.reads_objects:
            self.objects = self._dense("objects", feature_size, units)
            if architecture.object_details:
                self.places = self._dense("places", 6, units)
                self.labels = self._table("labels", _LABELS)
        self._add_layers()
        self.built = True

    def start(
        self,
        features: Features,
        codes: Any = None,
        dropout: Dropout | None = None,
        kernel: Any = None,
    ) -> tuple[Memory, State]:
        """Once for each photo. `codes` [B] are positions in the run's kinds.

        `kernel` is `output_kernel()`, where the caller has it already.
        """
        photos = tf.range(tf.shape(features.image)[0])
        image = (features.image - self.feature_mean[0]) * self.feature_scale[0]
        image = self.image(image * dropout.image if dropout else image)
        reading: Any = ()
        said: Any = ()
        if self.lexicon:
            own = self.words, self.output_kernel() if kernel is None else kernel
            reading, gist = self.lexicon.read(features, *own, self.reads_objects)
            image, said = image + gist, tf.zeros([tf.size(photos), REMEMBERED], tf.int32)
        zeros = tf.zeros_like(image)
        codes = tf.zeros_like(photos) if codes is None else codes
        count = tf.convert_to_tensor(features.object_count)
        memory = Memory(
            image=image,
            code=zeros if self.codes is None else tf.gather(self.codes, codes),
            objects=self._encode_objects(features, dropout) if self.reads_objects else zeros[:0],
            first_object=tf.cumsum(count, exclusive=True),
            object_count=count,
            reading=reading,
        )
        state = State(photos, image, zeros, zeros, said)
        return self._remember(memory), state

    def output_kernel(self) -> tf.Tensor:
        """[H, V], with a lexicon. It costs more than a photo's whole search."""
        assert self.lexicon
        return self.word_scores.kernel + self.lexicon.borrowed_kernel()

    def step(self, words: tf.Tensor, state: State, memory: Memory) -> tuple[tf.Tensor, State]:
        """Once for each word: words [N] -> float32 logits [N, V] of the next."""
        said = tf.concat([state.said[:, 1:], words[:, None]], 1) if self.lexicon else ()
        output, state = self._advance(self._embed(words, state.photo, memory), state, memory)
        output = self._with_shortcut(output, state.photo, memory)
        logits = self._logits(output, state.photo, said, memory, packed=False)
        return tf.cast(logits, tf.float32), state._replace(said=said)

    def call(self, inputs: tuple[Features, tf.Tensor], codes: Any = None) -> tf.Tensor:
        """features, words [B, T] -> logits [B, T, V], by the plain step."""
        features, words = inputs
        memory, state = self.start(features, codes)
        steps = tf.shape(words)[1]

        def take_column(time: tf.Tensor, state: State, logits: Any) -> tuple[Any, ...]:
            next_logits, state = self.step(words[:, time], state, memory)
            return time + 1, state, logits.write(time, next_logits)

        _, _, logits = tf.while_loop(
            lambda time, *_: time < steps,
            take_column,
            (tf.constant(0), state, tf.TensorArray(tf.float32, steps)),
        )
        return tf.transpose(logits.stack(), [1, 0, 2])

    def packed_logits(
        self,
        features: Features,
        words: tf.Tensor,
        packing: Packing,
        codes: Any = None,
        dropout: Dropout | None = None,
    ) -> tf.Tensor:
        """What `call` gives at the packed positions only, [N, V], by a faster route."""

        def masked(values: tf.Tensor, mask: tf.Tensor) -> tf.Tensor:
            return values * tf.gather(tf.cast(mask, values.dtype), packing.row)

        memory, state = self.start(features, codes, dropout)
        inputs = self._embed(packing.pack(words), packing.row, memory)
        inputs = masked(inputs, dropout.words) if dropout else inputs
        outputs = self._unroll(inputs, packing, state._replace(said=()), memory)
        outputs = self._with_shortcut(outputs, packing.row, memory)
        outputs = masked(outputs, dropout.output) if dropout else outputs
        said = packing.latest(words, REMEMBERED) if self.lexicon else ()
        return self._logits(outputs, packing.row, said, memory, packed=True)

    def _add_layers(self) -> None:
        raise NotImplementedError

    def _advance(self, word: tf.Tensor, state: State, memory: Memory) -> tuple[tf.Tensor, State]:
        """word [N, H] -> what the softmax reads [N, H], and the next state."""
        raise NotImplementedError

    def _remember(self, memory: Memory) -> Memory:
        """The place for work that need not be repeated for each word."""
        return memory

    def _unroll(
        self, inputs: tf.Tensor, packing: Packing, state: State, memory: Memory
    ) -> tf.Tensor:
        """Packed words [N, H] -> packed outputs [N, H]."""
        steps = tf.size(packing.sizes)
        words = tf.TensorArray(inputs.dtype, steps, infer_shape=False).split(inputs, packing.sizes)

        def take_column(time: tf.Tensor, state: State, outputs: Any) -> tuple[Any, ...]:
            state = tf.nest.map_structure(lambda part: part[: packing.sizes[time]], state)
            word = tf.ensure_shape(words.read(time), [None, self.units])
            output, state = self._advance(word, state, memory)
            return time + 1, state, outputs.write(time, output)

        any_rows = tf.nest.map_structure(lambda x: tf.TensorShape([None, *x.shape[1:]]), state)
        outputs = tf.TensorArray(
            inputs.dtype, steps, infer_shape=False, element_shape=[None, self.units]
        )
        _, _, outputs = tf.while_loop(
            lambda time, *_: time < steps,
            take_column,
            (tf.constant(0), state, outputs),
            shape_invariants=(tf.TensorShape([]), any_rows, tf.TensorShape(None)),
        )
        return outputs.concat()

    def _embed(self, words: tf.Tensor, photo: tf.Tensor, memory: Memory) -> tf.Tensor:
        vectors = tf.gather(self.words, words) + tf.gather(memory.code, photo)
        if self.lexicon:
            vectors += self.lexicon.embed(tf.gather(self.lexicon.vectors, words))
        return vectors

    def _logits(
        self, outputs: tf.Tensor, photo: tf.Tensor, said: Any, memory: Memory, packed: bool
    ) -> tf.Tensor:
        if not self.lexicon:
            return self.word_scores(outputs)
        logits = self.lexicon.logits(outputs, photo, said, memory.reading, packed)
        return tf.nn.bias_add(logits, self.word_scores.bias)

    def _with_shortcut(self, outputs: tf.Tensor, photo: tf.Tensor, memory: Memory) -> tf.Tensor:
        if not self.architecture.image_shortcut:
            return outputs
        return outputs + tf.gather(_SHORTCUT_SHARE * memory.image, photo)

    def _encode_objects(self, features: Features, dropout: Dropout | None) -> tf.Tensor:
        slots = tf.where(tf.sequence_mask(features.object_count, tf.shape(features.objects)[1]))
        objects = tf.gather_nd(features.objects, slots)
        objects = (objects - self.feature_mean[1]) * self.feature_scale[1]
        objects = self.objects(
            objects * tf.gather(dropout.objects, slots[:, 0]) if dropout else objects
        )
        if not self.architecture.object_details:
            return objects
        left, top, right, bottom = tf.unstack(tf.gather_nd(features.boxes, slots), 4, axis=1)
        size = tf.sqrt(tf.maximum((right - left) * (bottom - top), 0))
        score = tf.gather_nd(features.scores, slots)
        labels = tf.gather_nd(features.labels, slots)
        labels = tf.where((labels >= 0) & (labels < _LABELS), labels, 0)
        places = self.places(tf.stack([left, top, right, bottom, size, score], axis=1))
        return objects + places + tf.gather(self.labels, labels)

    def _table(self, name: str, rows: int) -> keras.Variable:
        initializer = keras.initializers.RandomNormal(stddev=0.1)
        return self.add_weight(name=name, shape=(rows, self.units), initializer=initializer)

    def _dense(self, name: str, inputs: int, outputs: int, bias: bool = True) -> Any:
        layer = keras.layers.Dense(outputs, use_bias=bias, name=name, dtype=self.dtype_policy)
        layer.build((None, inputs))
        return layer
