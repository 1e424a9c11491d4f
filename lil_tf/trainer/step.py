"""One gradient step on a global batch, shared among workers, devices and lanes."""

from typing import Any, NamedTuple

import tensorflow as tf

from lil_tf.data.pipeline import Batch
from lil_tf.features import feature_specs
from lil_tf.graphs import lightly_optimised
from lil_tf.models.base import CaptionModel
from lil_tf.trainer.objectives import Objective
from lil_tf.trainer.optimizer import Optimizer


class Outcome(NamedTuple):
    loss: Any  # A word
    reward: Any  # A caption
    gradient_norm: Any


class TrainingStep:
    """Traced once, whatever the batch's shape."""

    def __init__(
        self,
        model: CaptionModel,
        optimizer: Optimizer,
        objective: Objective,
        strategy: tf.distribute.Strategy,
        lanes: int,
        seed: int,
    ) -> None:
        self._model, self._optimizer, self._objective = model, optimizer, objective
        self._strategy, self._lanes, self._seed = strategy, lanes, seed
        targets = tf.TensorSpec([None] * objective.target_rank, tf.int32)
        kinds = tf.TensorSpec(targets.shape[:-1], tf.int32)
        specs = (
            Batch(
                feature_specs(model.feature_size), targets, kinds, tf.TensorSpec([None], tf.bool)
            ),
            tf.TensorSpec([], tf.int32),
            tf.TensorSpec([]),
        )
        traced = tf.function(self._step, autograph=False).get_concrete_function(*specs)
        self._traced = lightly_optimised(traced)

    def __call__(self, batch: Batch, step: int, rate: float) -> Outcome:
        return Outcome(
            *map(float, self._traced(batch, tf.constant(step), tf.constant(rate, tf.float32)))
        )

    def _step(self, batch: Batch, step: tf.Tensor, rate: tf.Tensor) -> Outcome:
        strategy = self._strategy
        # The pipeline's seeds have a second number of 0 or more, so these never meet them.
        drawn = self._objective.draw(batch, tf.stack([self._seed, -1 - step]))
        totals, gradients = strategy.run(self._replica, (drawn,))
        loss, words, reward = tf.unstack(strategy.reduce("SUM", totals, axis=None))
        if strategy.num_replicas_in_sync > 1:
            gradients = [[strategy.reduce("SUM", part, axis=None)] for (part,) in gradients]
        norm = self._optimizer.apply(gradients, words, rate, step)
        rows = tf.shape(batch.targets)[0] * self._objective.rows_per_item
        return Outcome(loss / words, reward / tf.cast(rows, tf.float32), norm)

    def _replica(self, drawn: Any) -> tuple[tf.Tensor, list[list[tf.Tensor]]]:
        replicas = self._strategy.num_replicas_in_sync
        replica = tf.cast(tf.distribute.get_replica_context().replica_id_in_sync_group, tf.int32)
        # Every n-th row, so that all lanes get captions of the same lengths and end together.
        shares = [
            _every_nth(drawn, replica * self._lanes + lane, replicas * self._lanes)
            for lane in range(self._lanes)
        ]
        lane = tf.function(self._lane, autograph=False)
        totals, gradients = zip(*map(lane, shares), strict=True)
        by_variable = [list(parts) for parts in zip(*gradients, strict=True)]
        if replicas > 1:
            by_variable = [[tf.add_n([tf.cast(p, tf.float32) for p in ps])] for ps in by_variable]
        return tf.add_n(totals), by_variable

    def _lane(self, drawn: Any) -> tuple[tf.Tensor, list[tf.Tensor]]:
        minibatch, reward = self._objective.minibatch(drawn)
        with tf.GradientTape() as tape:
            loss, words = self._objective.loss(minibatch)
        variables = [variable.value for variable in self._optimizer.variables.values()]
        gradients = tape.gradient(loss, variables, unconnected_gradients="zero")
        return tf.stack([loss, words, reward]), list(map(tf.convert_to_tensor, gradients))


def _every_nth(rows: Any, first: tf.Tensor, stride: int) -> Any:
    count = tf.shape(tf.nest.flatten(rows)[0])[0]
    chosen = tf.range(tf.minimum(first, count), count, stride)
    return tf.nest.map_structure(lambda part: tf.gather(part, chosen), rows)
