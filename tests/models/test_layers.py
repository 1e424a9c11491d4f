import keras
import numpy as np
from numpy.testing import assert_allclose

from lil_tf import InnerLSTM, OuterLSTM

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
