"""The paper's model (Sec. 3), our additions to it, and its ablations."""

import keras
import tensorflow as tf

from lil_tf.errors import InputError
from lil_tf.hardware import has_gpu
from lil_tf.models.base import CaptionModel, Memory, State
from lil_tf.models.fixed_recurrence import unroll_fixed
from lil_tf.models.layers import InnerLSTM, OuterLSTM, in_slots
from lil_tf.models.packing import Packing
from lil_tf.models.recurrence import unroll


class LSTMInLSTMModel(CaptionModel):
    """Its memory holds the objects' gates [M, 4H], and in `extra` what is added to each context."""

    def _add_layers(self) -> None:
        self.outer = OuterLSTM(self.units, name="outer", dtype=self.dtype_policy)
        self.outer.build([(None, self.units)] * 2)
        if self.reads_objects:
            inner_class = _inner_class(self.architecture.inner_cell)
            self.inner = inner_class(self.units, name="inner", dtype=self.dtype_policy)
            self.inner.build((None, None, self.units))

    def _remember(self, memory: Memory) -> Memory:
        zeros = tf.zeros_like(memory.image)
        addition = memory.image if self.architecture.image_every_word else zeros
        if not self.reads_objects:
            return memory._replace(extra=addition)
        gates = self.inner.project(memory.objects)
        if self.architecture.objects == "once":
            addition += self.inner.read(gates, memory.first_object, memory.object_count, zeros)
        if self.architecture.objects == "shuffled":
            gates = tf.gather(gates, _shuffled_within_photos(memory.object_count))
        return memory._replace(objects=gates, extra=addition)

    @property
    def _rereads(self) -> bool:
        return self.architecture.objects in ("reread", "shuffled")

    def _advance(self, word: tf.Tensor, state: State, memory: Memory) -> tuple[tf.Tensor, State]:
        output, (hidden, cell) = self.outer((word, state.context), (state.hidden, state.cell))
        # The next reading does not need the next word, so it can run while a search chooses that.
        context = hidden
        if self._rereads:
            count = tf.gather(memory.object_count, state.photo)
            first = tf.gather(memory.first_object, state.photo)
            context = self.inner.read(memory.objects, first, count, hidden)
        context += tf.gather(memory.extra, state.photo)
        return output, State(state.photo, context, hidden, cell)

    def _unroll(
        self, inputs: tf.Tensor, packing: Packing, state: State, memory: Memory
    ) -> tf.Tensor:
        if self._rereads and type(self.inner) is not InnerLSTM:
            return self._unroll_all_rows(inputs, packing, state, memory)
        if self._rereads:
            gates, present = in_slots(memory.objects, memory.first_object, memory.object_count)
            inner_kernel = tf.convert_to_tensor(self.inner.recurrent_kernel)
        else:
            present = tf.zeros([0, tf.size(state.photo)], tf.bool)
            gates = tf.zeros([0, tf.size(state.photo), 4 * self.units], inputs.dtype)
            inner_kernel = tf.zeros([self.units, 4 * self.units], inputs.dtype)
        return (unroll_fixed if has_gpu() else unroll)(
            word_gates=self.outer.project(inputs),
            additions=_added_to_context(state.context, memory.extra, packing),
            object_gates=gates,
            inner_kernel=inner_kernel,
            outer_kernel=tf.convert_to_tensor(self.outer.recurrent_kernel),
            present=present,
            sizes=packing.sizes,
        )

    def _unroll_all_rows(
        self, inputs: tf.Tensor, packing: Packing, state: State, memory: Memory
    ) -> tf.Tensor:
        """By the plain step. TensorFlow's gradient fails on nested loops that both lose rows."""
        places = tf.stack([packing.time, packing.row], axis=1)
        shape = [tf.size(packing.sizes), tf.size(state.photo), self.units]
        outputs, _ = tf.scan(
            lambda before, word: self._advance(word, before[1], memory),
            tf.ensure_shape(tf.scatter_nd(places, inputs, shape), [None, None, self.units]),
            (state.hidden, state),
        )
        return tf.gather_nd(outputs, places)


def _inner_class(name: str) -> type[InnerLSTM]:
    """From Keras's registry, so that opening a run never imports code."""
    found = keras.saving.get_registered_object(name) if name else InnerLSTM
    if not (isinstance(found, type) and issubclass(found, InnerLSTM)):
        raise InputError(
            f"the inner cell {name} is unknown. Define it first, as a subclass of InnerLSTM with "
            "@keras.saving.register_keras_serializable()."
        )
    return found


def _added_to_context(first: tf.Tensor, later: tf.Tensor, packing: Packing) -> tf.Tensor:
    """[B, H] each -> [N, H]"""
    rows = packing.row + tf.minimum(packing.time, 1) * tf.shape(first)[0]
    return tf.gather(tf.concat([first, later], axis=0), rows)


def _shuffled_within_photos(count: tf.Tensor) -> tf.Tensor:
    """A fixed scramble for each object count, so that a photo's caption stays repeatable."""
    slots = tf.ragged.range(count)
    photo = tf.cast(slots.value_rowids(), tf.int32)
    keys = tf.strings.as_string(slots.values + 1000 * tf.gather(count, photo))
    scramble = tf.cast(tf.strings.to_hash_bucket_fast(keys, 1024), tf.int32)
    return tf.argsort(1024 * photo + scramble, stable=True)
