"""The paper's model (Sec. 3), our additions to it, and its ablations."""

import tensorflow as tf

from lil_tf.models.base import CaptionModel, Memory, State
from lil_tf.models.layers import InnerLSTM, OuterLSTM
from lil_tf.models.packing import Packing
from lil_tf.models.recurrence import unroll


class LSTMInLSTM(CaptionModel):
    """Its memory holds the objects' gates [M, 4H], and in `extra` what is added to each context."""

    def _add_layers(self) -> None:
        self.outer = OuterLSTM(self.units, name="outer", dtype=self.dtype_policy)
        self.outer.build([(None, self.units)] * 2)
        if self.reads_objects:
            self.inner = InnerLSTM(self.units, name="inner", dtype=self.dtype_policy)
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
        if self._rereads:
            slots = tf.range(tf.reduce_max(memory.object_count))[:, None]
            present = slots < memory.object_count
            gates = tf.gather(memory.objects, tf.where(present, memory.first_object + slots, 0))
            inner_kernel = tf.convert_to_tensor(self.inner.recurrent_kernel)
        else:
            present = tf.zeros([0, tf.size(state.photo)], tf.bool)
            gates = tf.zeros([0, tf.size(state.photo), 4 * self.units], inputs.dtype)
            inner_kernel = tf.zeros([self.units, 4 * self.units], inputs.dtype)
        return unroll(
            word_gates=self.outer.project(inputs),
            additions=_added_to_context(memory, packing.row, packing.time > 0),
            object_gates=gates,
            inner_kernel=inner_kernel,
            outer_kernel=tf.convert_to_tensor(self.outer.recurrent_kernel),
            present=present,
            sizes=packing.sizes,
        )


def _added_to_context(memory: Memory, photo: tf.Tensor, started: tf.Tensor) -> tf.Tensor:
    """Before the first word the hidden state is zero, so this puts the image in the context."""
    choices = tf.concat([memory.image, memory.extra], axis=0)
    return tf.gather(choices, tf.where(started, photo + tf.shape(memory.image)[0], photo))


def _shuffled_within_photos(count: tf.Tensor) -> tf.Tensor:
    """A fixed scramble for each object count, so that a photo's caption stays repeatable."""
    slots = tf.ragged.range(count)
    photo = tf.cast(slots.value_rowids(), tf.int32)
    keys = tf.strings.as_string(slots.values + 1000 * tf.gather(count, photo))
    scramble = tf.cast(tf.strings.to_hash_bucket_fast(keys, 1024), tf.int32)
    return tf.argsort(1024 * photo + scramble, stable=True)
