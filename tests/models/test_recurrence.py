"""The packed training path against the plain step and automatic differentiation."""

from functools import partial

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from lil_tf import InnerLSTM
from lil_tf.features import feature_specs
from lil_tf.text.vocabulary import END, START
from lil_tf.trainer.objectives import Minibatch, total_loss

SMOOTHING = 0.1


def minibatch_of(random_features, counts, lengths):
    random = np.random.default_rng(2)
    targets = np.zeros([len(lengths), max(lengths) + 1], np.int32)
    for row, length in zip(targets, lengths, strict=True):
        row[: length + 1] = [*random.integers(4, 9, length), END]
    classes = random.integers(0, 3, len(lengths)).astype(np.int32)
    weights = random.normal(size=len(lengths)).astype(np.float32)
    minibatch = Minibatch(random_features(counts), targets, classes, weights)
    return Minibatch(*tf.nest.map_structure(tf.constant, minibatch[:4]))


def plain_loss(model, minibatch):
    previous = tf.pad(minibatch.targets[:, :-1], [[0, 0], [1, 0]], constant_values=START)
    logits = model((minibatch.features, previous), codes=minibatch.codes)
    wanted = tf.one_hot(minibatch.targets, 9) * (1 - SMOOTHING) + SMOOTHING / 9
    losses = tf.nn.softmax_cross_entropy_with_logits(wanted, logits)
    return tf.reduce_sum(
        losses * tf.cast(minibatch.targets > 0, tf.float32) * minibatch.weight[:, None]
    )


def packed_loss(model, minibatch):
    return total_loss(model, minibatch, SMOOTHING)[0]


def loss_and_gradients(loss_of, model, minibatch):
    with tf.GradientTape() as tape:
        loss = loss_of(model, minibatch)
    variables = [variable.value for variable in model.trainable_variables]
    gradients = tape.gradient(loss, variables, unconnected_gradients="zero")
    return [tf.cast(tf.convert_to_tensor(value), tf.float32) for value in (loss, *gradients)]


@keras.saving.register_keras_serializable(package="tests")
class Forgetful(InnerLSTM):
    def update(self, gates, cell):
        return super().update(gates, cell / 2)


MANY = [3, 0, 5, 1] * 5, [6] * 3 + [4] * 10 + [1] * 7  # Rows leave the loops part of the way.


@pytest.mark.parametrize(
    ("architecture", "counts", "lengths"),
    [
        ({"object_details": True, "image_shortcut": True}, *MANY),
        ({"image_every_word": False, "length_classes": False}, MANY[0], MANY[1][::-1]),
        ({}, [0, 0], [3, 2]),
        ({"has_lexicon": True, "image_shortcut": True}, *MANY),
        ({"has_lexicon": True, "model": "nic"}, [0, 0], [70, 2]),
        ({"inner_cell": "tests>Forgetful"}, *MANY),
        *[({"objects": kind}, *MANY) for kind in ("once", "shuffled", "none")],
        *[({"model": name}, *MANY) for name in ("nic", "neuraltalk", "mrnn", "attention")],
        ({"model": "attention"}, [0, 0], [3, 2]),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else str(len(value)),
)
def test_loss_and_gradients_equal_the_plain_step(
    random_model, random_features, architecture, counts, lengths
):
    model, minibatch = random_model(**architecture), minibatch_of(random_features, counts, lengths)
    packed = tf.function(loss_and_gradients, autograph=False)(packed_loss, model, minibatch)
    for found, expected in zip(
        packed, loss_and_gradients(plain_loss, model, minibatch), strict=True
    ):
        assert_allclose(found, expected, atol=1e-4 * (1 + np.abs(expected).max()))


@pytest.mark.parametrize(
    ("architecture", "counts", "lengths"),
    [
        ({"has_lexicon": True, "image_shortcut": True}, MANY[0], MANY[1][::-1]),
        ({}, [0, 0], [3, 2]),
    ],
    ids=["objects", "none"],
)
def test_a_gpus_fixed_shapes_compile_and_equal_the_plain_step(
    random_model, random_features, monkeypatch, architecture, counts, lengths
):
    model, minibatch = random_model(**architecture), minibatch_of(random_features, counts, lengths)
    expected = loss_and_gradients(plain_loss, model, minibatch)
    for module in "layers", "lstm_in_lstm":
        monkeypatch.setattr(f"lil_tf.models.{module}.has_gpu", lambda: True)
    # As in training, the batch's sizes are unknown while it is traced.
    specs = Minibatch(
        feature_specs(6), *(tf.TensorSpec([None] * x.ndim, x.dtype) for x in minibatch[1:4])
    )
    fixed = tf.function(partial(loss_and_gradients, packed_loss, model), autograph=False)
    fixed = fixed.get_concrete_function(specs)
    functions = fixed.graph.as_graph_def().library.function
    compiled = [own.signature.name for own in functions if own.attr["_XlaMustCompile"].b]
    assert any("backward" in name for name in compiled)
    for found, wanted in zip(fixed(minibatch), expected, strict=True):
        assert_allclose(found, wanted, atol=1e-4 * (1 + np.abs(wanted).max()))
    searching = tf.function(partial(plain_loss, model), autograph=False)
    assert_allclose(searching.get_concrete_function(specs)(minibatch), expected[0], rtol=1e-4)


def test_bfloat16_gradients_point_the_same_way(random_model, random_features):
    minibatch = minibatch_of(random_features, *MANY)
    exact = loss_and_gradients(plain_loss, random_model(), minibatch)
    rough = tf.function(loss_and_gradients, autograph=False)(
        packed_loss, random_model(dtype="bfloat16"), minibatch
    )
    for found, expected in zip(rough, exact, strict=True):
        assert np.linalg.norm(found - expected) < 0.05 * np.linalg.norm(expected)
