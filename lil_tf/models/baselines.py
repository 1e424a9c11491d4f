"""The models that the paper compares with (Sec. 4.1)."""

import tensorflow as tf

from lil_tf.models.base import CaptionModel, Memory, State
from lil_tf.models.layers import lstm_update


class _LSTMBaseline(CaptionModel):
    def _add_lstm(self, inputs: int) -> None:
        self.gates = self._dense("gates", (inputs + 1) * self.units, 4 * self.units)
        self.gates.bias.assign(tf.cast(tf.repeat([0, 1, 0, 0], self.units), self.variable_dtype))

    def _run_lstm(self, inputs: list[tf.Tensor], state: State) -> State:
        gates = self.gates(tf.concat([*inputs, state.hidden], axis=1))
        hidden, cell = lstm_update(gates, state.cell)
        return State(state.photo, tf.zeros_like(hidden), hidden, cell)


class NIC(_LSTMBaseline):
    """An LSTM that is given the image with the start token only (Vinyals et al. 2015)."""

    def _add_layers(self) -> None:
        self._add_lstm(inputs=1)

    def _advance(self, word: tf.Tensor, state: State, memory: Memory) -> tuple[tf.Tensor, State]:
        state = self._run_lstm([word + state.context], state)
        return state.hidden, state


class NeuralTalk(CaptionModel):
    """A plain RNN that is given the image at the first step (Karpathy and Fei-Fei 2015)."""

    def _add_layers(self) -> None:
        self.recurrent = self._dense("recurrent", 2 * self.units, self.units)

    def _advance(self, word: tf.Tensor, state: State, memory: Memory) -> tuple[tf.Tensor, State]:
        total = self.recurrent(tf.concat([word, state.hidden], axis=1))
        hidden = tf.nn.relu(total + state.context)
        return hidden, state._replace(hidden=hidden, context=tf.zeros_like(word))


class MultimodalRNN(_LSTMBaseline):
    """A language model whose multimodal layer sees the image at every word (Mao et al. 2014)."""

    def _add_layers(self) -> None:
        self._add_lstm(inputs=1)
        self.multimodal = self._dense("multimodal", 2 * self.units, self.units)

    def _advance(self, word: tf.Tensor, state: State, memory: Memory) -> tuple[tf.Tensor, State]:
        state = self._run_lstm([word], state)
        language = self.multimodal(tf.concat([word, state.hidden], axis=1))
        return 1.7159 * tf.tanh(2 / 3 * (language + tf.gather(memory.image, state.photo))), state


class SoftAttention(_LSTMBaseline):
    """An LSTM that weighs the objects anew for each word (Xu et al. 2015).

    The whole image is always added to the attended objects, as it is to LSTM-in-LSTM's context.
    """

    def _add_layers(self) -> None:
        self._add_lstm(inputs=2)
        self.query = self._dense("query", self.units, self.units)

    def _remember(self, memory: Memory) -> Memory:
        slots = tf.maximum(tf.reduce_max(memory.object_count), 1)
        present = tf.sequence_mask(memory.object_count, slots)
        shape = tf.stack([tf.shape(present)[0], slots, self.units])
        padded = tf.scatter_nd(tf.cast(tf.where(present), tf.int32), memory.objects, shape)
        return memory._replace(
            objects=tf.ensure_shape(padded, [None, None, self.units]), extra=present
        )

    def _advance(self, word: tf.Tensor, state: State, memory: Memory) -> tuple[tf.Tensor, State]:
        objects = tf.gather(memory.objects, state.photo)
        scores = tf.matmul(objects, self.query(state.hidden)[:, :, None])[:, :, 0]
        scores = tf.cast(scores, tf.float32) * self.units**-0.5
        weights = tf.nn.softmax(tf.where(tf.gather(memory.extra, state.photo), scores, -1e9))
        attended = tf.matmul(tf.cast(weights, objects.dtype)[:, None], objects)[:, 0]
        state = self._run_lstm([word, attended + tf.gather(memory.image, state.photo)], state)
        return state.hidden, state
