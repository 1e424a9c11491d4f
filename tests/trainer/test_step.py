import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from pycocoevalcap.cider.cider import Cider

from lil_tf.data.pipeline import Batch
from lil_tf.models.catalog import get_weights
from lil_tf.models.kinds import Kind
from lil_tf.settings import Training
from lil_tf.text.style import Style
from lil_tf.text.vocabulary import END, RESERVED, Vocabulary
from lil_tf.trainer.objectives import CrossEntropy, LengthClasses
from lil_tf.trainer.optimizer import Optimizer
from lil_tf.trainer.self_critical import SelfCritical
from lil_tf.trainer.step import TrainingStep
from tests.captioning import letters

WIDE = Vocabulary((*RESERVED, *map(str, range(4, 22)), ",", "<Aa>"), Style())
BOUNDS = LengthClasses(short=2, long=5, short_code=1, long_code=2)


def plain_batch(features, targets):
    kinds = np.zeros(targets.shape[:-1], np.int32)
    replayed = np.zeros(len(targets), bool)
    return tf.nest.map_structure(tf.constant, Batch(features, targets, kinds, replayed))


def batch_of(random_features, counts, words):
    targets = [[4 + (row + n) % 5 for n in range(words)] + [END] for row in range(len(counts))]
    return plain_batch(random_features(counts), np.int32(targets))


def test_lanes_and_new_shapes_change_neither_the_step_nor_the_graph(random_model, random_features):
    settings, results = Training(optimizer="sgd"), []
    for lanes in (1, 3):
        model = random_model()
        objective, traces = CrossEntropy(model, letters(9), settings, BOUNDS), []
        draw = objective.draw
        objective.draw = lambda *args, draw=draw, traces=traces: traces.append(1) or draw(*args)
        optimizer = Optimizer(model, get_weights(model), settings)
        step = TrainingStep(model, optimizer, objective, tf.distribute.get_strategy(), lanes, 0)
        for number, (counts, words) in enumerate([([2, 0, 3, 1, 1], 4), ([0], 1), ([16, 2], 7)]):
            step(batch_of(random_features, counts, words), number, 0.1)
        assert len(traces) == 1
        results.append(get_weights(model))
    assert not np.allclose(results[0]["inner.kernel"], get_weights(random_model())["inner.kernel"])
    for name, weights in results[0].items():
        assert_allclose(results[1][name], weights, atol=1e-5)


def test_a_replayed_caption_pulls_towards_the_parent_only(random_model, random_features):
    model, parent = random_model(model="neuraltalk"), random_model(model="neuraltalk")
    objective = CrossEntropy(model, letters(9), Training(), BOUNDS, parent)
    batch = batch_of(random_features, [2, 1], 3)

    def pull(replayed):
        drawn = objective.draw(batch._replace(replayed=tf.constant(replayed)), tf.constant([0, 0]))
        with tf.GradientTape() as tape:
            loss, _ = objective.loss(drawn)
        return np.abs(tape.gradient(loss, model.word_scores.bias.value)).max()

    assert pull([True, True]) < 1e-5 < 0.1 < pull([True, False])
    parent.word_scores.bias.assign(np.arange(model.vocabulary_size, dtype=np.float32))
    assert pull([True, True]) > 0.1


@pytest.mark.parametrize("name", ["adam", "sgd"])
def test_the_optimizer_equals_that_of_keras(random_model, name):
    ours, theirs = random_model(model="neuraltalk"), random_model(model="neuraltalk")
    optimizer = Optimizer(ours, get_weights(ours), Training(optimizer=name, weight_decay=0))
    reference = {
        "adam": keras.optimizers.Adam(0.01, beta_2=0.99, epsilon=1e-9, global_clipnorm=5),
        "sgd": keras.optimizers.SGD(0.01, momentum=0.9, global_clipnorm=5),
    }[name]
    for step, size in enumerate([0.1, 3.0, 0.1]):  # The second is clipped.
        gradients = [
            tf.random.stateless_normal(variable.shape, [step, 0], stddev=size)
            for variable in optimizer.variables.values()
        ]
        optimizer.apply([[g * 3, g] for g in gradients], tf.constant(4.0), tf.constant(0.01), step)
        reference.apply(gradients, theirs.trainable_variables)
    for key, expected in get_weights(theirs).items():
        assert_allclose(get_weights(ours)[key], expected, atol=1e-5)


REFERENCES = [[[4, 5, 6, 7], [4, 5, 8]], [[8, 8, 7]], [[6, 4, 4]]]


def rewards(model, beams, length=0):
    def padded(rows):
        return np.array([[[*row, END] + [0] * (7 - len(row)) for row in rows]])

    objective = SelfCritical(model, WIDE, [Kind()], Training(), BOUNDS, REFERENCES)
    return objective.rewards(padded(beams), padded(REFERENCES[0]), np.array([length]))[0]


def test_the_reward_is_cider_with_the_end_token_as_a_word(random_model):
    def text(words):
        return " ".join(map(str, [*words, "end"]))

    references = {n: list(map(text, photo)) for n, photo in enumerate(REFERENCES)}
    beams = [[4, 5, 6, 7], [4, 5, 6]]
    expected = [
        Cider().compute_score(references, {n: [text(sample)] for n in references})[1][0]
        for sample in beams
    ]
    assert_allclose(rewards(random_model(), beams), expected, rtol=1e-5)


def test_punctuation_and_case_change_no_reward(random_model):
    for length in range(3):
        plain, styled = rewards(random_model(), [[4, 5, 6], [23, 4, 22, 5, 6, 22]], length)
        assert plain == styled > 0


def test_weight_decay_and_averaging_follow_their_formulas(random_model):
    model = random_model(model="neuraltalk")
    first = get_weights(model)["words"]
    optimizer = Optimizer(model, get_weights(model), Training(weight_decay=0.5, averaging=0.15))
    weights = average = first
    for step, kept in enumerate([1 / 11, 0.15, 0.15]):  # The average forgets faster at first.
        still = [[tf.zeros(variable.shape)] for variable in optimizer.variables.values()]
        optimizer.apply(still, tf.constant(1.0), tf.constant(0.2), step)
        weights = 0.9 * weights
        average = kept * average + (1 - kept) * weights
    with optimizer.trying_kept_weights() as tried:
        assert_allclose(tried["words"], average, rtol=1e-5)
        assert_allclose(model.words, average, rtol=1e-5)
    assert_allclose(model.words, weights, rtol=1e-5)


def test_the_reward_of_a_short_caption_halves_for_each_word_too_many(random_model):
    model, beams = random_model(), [[4, 5], [4, 5, 6, 7], [4, 5, 6, 7, 8]]
    plain = rewards(model, beams)
    assert_allclose(rewards(model, beams, length=1) / plain, [1, 1 / 4, 1 / 8])


def test_a_long_caption_pays_for_each_word_that_no_reference_has(random_model):
    model, beams = random_model(), [[4, 5, 8, 7], [4, 5, 20], [20, 4, 21, 5, 20]]
    costs = rewards(model, beams) - rewards(model, beams, length=2)
    assert_allclose(costs, [0, 0.1, 0.3], atol=1e-6)


def test_self_critical_steps_work_with_fewer_captions_than_beams(random_model, random_features):
    model = random_model(words=5, max_length=2, length_classes=False)
    references = np.int32([[[4, END, 0]], [[4, 4, END]]])
    batch = plain_batch(random_features([1, 0]), references)
    objective = SelfCritical(
        model,
        letters(model.vocabulary_size),
        [Kind()],
        Training(),
        LengthClasses(2, 5),
        [[[4]], [[4, 4]]],
    )
    optimizer = Optimizer(model, get_weights(model), Training())
    outcome = TrainingStep(model, optimizer, objective, tf.distribute.get_strategy(), 1, 0)(
        batch, 0, 0.02
    )
    assert np.isfinite(outcome).all() and outcome.gradient_norm > 0


def test_self_critical_steps_raise_the_reward(random_model, random_features):
    model = random_model(length_classes=False)
    references = np.int32([[[4, 5, 8, END]], [[8, 8, 7, END]], [[6, 4, 4, END]]])
    batch = plain_batch(random_features([1, 2, 0]), references)
    objective = SelfCritical(
        model,
        letters(model.vocabulary_size),
        [Kind()],
        Training(),
        LengthClasses(2, 5),
        references[..., :3].tolist(),
    )
    optimizer = Optimizer(model, get_weights(model), Training())
    step = TrainingStep(model, optimizer, objective, tf.distribute.get_strategy(), 1, 0)
    earned = [step(batch, number, 0.02).reward for number in range(120)]
    assert np.mean(earned[-10:]) > 2 * np.mean(earned[:10])
