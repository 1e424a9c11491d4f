import keras
import numpy as np
from numpy.testing import assert_allclose

from lil_tf import InnerLSTM, LSTMInLSTM, OuterLSTM

RANDOM = np.random.default_rng(0)


def normal(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


def keras_lstm(layer):
    """Keras's own LSTM with the same weights. Its gates are in the order i, f, candidate, o."""
    reference = keras.layers.LSTM(layer.units)
    reference.build((None, None, layer.kernel.shape[0]))
    gates = [np.split(weight, 4, axis=-1) for weight in layer.get_weights()]
    reference.set_weights([np.concatenate([i, f, c, o], axis=-1) for i, f, o, c in gates])
    return reference


def test_the_inner_lstm_is_an_lstm_over_the_unmasked_objects():
    objects, hidden = normal(3, 4, 5), normal(3, 6)
    mask = np.array([[1, 0, 1, 1], [0, 0, 0, 0], [1, 1, 1, 1]], bool)
    inner = InnerLSTM(6)
    context = inner(objects, mask, hidden)
    start = [keras.ops.array(hidden), keras.ops.zeros_like(hidden)]
    expected = keras_lstm(inner)(objects, mask=keras.ops.array(mask), initial_state=start)
    assert_allclose(context[::2], expected[::2], atol=1e-5)
    assert_allclose(context[1], hidden[1])


def test_a_model_of_ones_own_trains_and_survives_saving(tmp_path):
    inputs = [keras.Input((4, 5)), keras.Input((4,), dtype="bool"), keras.Input((3,))]
    inputs += [keras.Input((6,)), keras.Input((6,))]
    objects, mask, word, hidden, cell = inputs
    context = InnerLSTM(6)(objects, mask, hidden)
    output, _ = OuterLSTM(6)((word, context), (hidden, cell))
    model = keras.Model(inputs, output)
    values = [normal(2, 4, 5), normal(2, 4) > 0, normal(2, 3), normal(2, 6), normal(2, 6)]

    before = model.get_weights()
    model.compile("sgd", "mse")
    model.train_on_batch(values, normal(2, 6))
    assert all((old != new).any() for old, new in zip(before, model.get_weights(), strict=True))

    model.save(tmp_path / "own.keras")
    assert_allclose(keras.models.load_model(tmp_path / "own.keras")(values), model(values))


def test_the_outer_lstm_runs_inside_keras_rnn():
    words, cell = normal(2, 5, 3), OuterLSTM(6)
    outputs = keras.layers.RNN(cell)(words)
    assert_allclose(outputs, keras_lstm(cell)(words), atol=1e-5)


def test_the_sequence_layer_equals_its_cells_and_passes_over_what_is_masked():
    words, objects, image = normal(1, 4, 3), normal(1, 3, 5), normal(1, 6)
    masks = {"words_mask": np.array([[1, 0, 1, 1]]) > 0, "objects_mask": np.array([[1, 1, 0]]) > 0}
    layer = LSTMInLSTM(6, dropout=0.5)
    outputs = layer(words, objects, image, **masks)

    hidden = cell = np.zeros_like(image)
    context = image
    for time in (0, 2, 3):
        _, (hidden, cell) = layer.outer((words[:, time], context), (hidden, cell))
        context = layer.inner(objects[:, :2], np.ones((1, 2), bool), hidden)
        assert_allclose(outputs[:, time], hidden, atol=1e-5)
    assert not outputs[:, 1].numpy().any()
    assert not np.allclose(layer(words, objects, image, **masks, training=True), outputs)


@keras.saving.register_keras_serializable(package="tests")
class Halved(InnerLSTM):
    def update(self, gates, cell):
        hidden, cell = super().update(gates, cell)
        return hidden / 2, cell


def test_the_sequence_layer_takes_keras_masks_trains_under_fit_and_survives_saving(tmp_path):
    inputs = [keras.Input((None,), dtype="int32"), keras.Input((None, 5)), keras.Input((6,))]
    words = keras.layers.Embedding(4, 3, mask_zero=True)(inputs[0])
    layer = LSTMInLSTM(6, dropout=0.1, inner=Halved(6))
    outputs = layer(words, keras.layers.Masking()(inputs[1]), inputs[2])
    model = keras.Model(inputs, keras.layers.Dense(2, "softmax")(outputs))
    # Only the objects tell the second word.
    kinds = np.arange(32) % 2
    objects = np.float32(np.eye(5)[kinds][:, None] * [[1], [0]])
    values = [np.tile([1, 2, 0], (32, 1)), objects, np.zeros((32, 6), np.float32)]
    model.compile(keras.optimizers.Adam(0.05), "sparse_categorical_crossentropy")
    model.fit(values, np.outer(kinds, [0, 1, 0]), batch_size=8, epochs=15, verbose=0)
    found = model(values).numpy()
    assert (found[:, 1].argmax(axis=1) == kinds).all()

    model.save(tmp_path / "own.keras")
    unpadded = [values[0][:, :2], objects[:, :1], values[2]]
    assert_allclose(keras.models.load_model(tmp_path / "own.keras")(unpadded), found[:, :2], 1e-5)
