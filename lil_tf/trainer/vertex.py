"""What a Vertex AI job tells us through its environment, and what we report back."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property

import hypertune
import tensorflow as tf

from lil_tf.errors import InputError, PeerLost

METRIC = "val_cider"

_BROKEN_COLLECTIVE = (
    tf.errors.UnavailableError,
    tf.errors.AbortedError,
    tf.errors.CancelledError,
    tf.errors.DeadlineExceededError,
)


@dataclass(frozen=True)
class Cluster:
    strategy: tf.distribute.Strategy
    is_chief: bool

    @property
    def _has_peers(self) -> bool:
        return isinstance(self.strategy, tf.distribute.MultiWorkerMirroredStrategy)

    def variable_scope(self, dtype: str) -> AbstractContextManager[object]:
        # Workers broadcast a mirrored variable's first value, and that op lacks bfloat16. Plain
        # variables do as well, since every worker loads the same weights and takes the same steps.
        return nullcontext() if self._has_peers and dtype == "bfloat16" else self.strategy.scope()

    def describe(self) -> str:
        """The devices that train, as in "2 GPUs"."""
        count = self.strategy.num_replicas_in_sync
        kind = "GPU" if tf.config.list_logical_devices("GPU") else "CPU"
        return f"the {kind}" if count == 1 else f"{count} {kind}s"

    def gather(self, number: int) -> list[int]:
        """Every worker's number. All workers must call this at the same point."""
        if not self._has_peers:
            return [number]
        return [int(each) for each in self._gather(tf.constant(number, tf.float64)).numpy()]

    @cached_property
    def _gather(self) -> Callable[[tf.Tensor], tf.Tensor]:
        strategy = self.strategy

        def in_own_place(number: tf.Tensor) -> tf.Tensor:
            place = tf.distribute.get_replica_context().replica_id_in_sync_group
            return number * tf.one_hot(place, strategy.num_replicas_in_sync, dtype=tf.float64)

        def gather(number: tf.Tensor) -> tf.Tensor:
            return strategy.reduce("SUM", strategy.run(in_own_place, (number,)), axis=None)

        return tf.function(gather, autograph=False)

    def common_precision(self, own: str) -> str:
        return "bfloat16" if all(self.gather(int(own == "bfloat16"))) else "float32"

    def common_lanes(self, own: int) -> int:
        """Workers with unequal lanes would skip some rows of a batch, and repeat others."""
        return min(self.gather(own))

    def wait_for_all(self) -> None:
        """A worker that left early would look, to the others, like one that had failed."""
        self.gather(0)

    @contextmanager
    def watching_peers(self) -> Iterator[None]:
        try:
            yield
        except _BROKEN_COLLECTIVE as error:
            if not self._has_peers:
                raise
            raise PeerLost(
                f"another worker was lost ({type(error).__name__}). Start every worker again, "
                "and the run resumes from its last checkpoint."
            ) from error


def join_cluster() -> Cluster:
    """Several machines if TF_CONFIG lists them, else this machine's devices. Call before any op."""
    try:
        config = json.loads(os.environ.get("TF_CONFIG") or "{}")
        roles = {
            _role(role): list(hosts) for role, hosts in config.get("cluster", {}).items() if hosts
        }
        task = config.get("task", {})
        role, index = _role(task.get("type", "chief")), int(task.get("index", 0))
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"TF_CONFIG cannot be read: {error}") from None
    if others := {role, *roles} - {"chief", "worker"}:
        raise InputError(
            f"TF_CONFIG has a task of type {min(others)}. Use only the first two worker pools: "
            "lil-tf needs no parameter server or evaluator."
        )
    if sum(map(len, roles.values())) <= 1:
        several = len(tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices()) > 1
        return Cluster(_mirrored() if several else tf.distribute.get_strategy(), is_chief=True)
    if not 0 <= index < len(roles.get(role, [])):
        raise InputError(f"TF_CONFIG names this task {role} {index}, which its cluster lacks")
    resolver = tf.distribute.cluster_resolver.SimpleClusterResolver(
        tf.train.ClusterSpec(roles),
        task_type=role,
        task_id=index,
        num_accelerators={"GPU": len(tf.config.list_physical_devices("GPU"))},
        rpc_layer="grpc",
    )
    is_chief = role == "chief" or ("chief" not in roles and index == 0)
    return Cluster(tf.distribute.MultiWorkerMirroredStrategy(resolver), is_chief)


def _role(name: str) -> str:
    return "chief" if name == "master" else name


def _mirrored() -> tf.distribute.Strategy:
    devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices()
    return tf.distribute.MirroredStrategy([device.name for device in devices])


class Tuning:
    """Reports to hyperparameter tuning, if this is one of its trials."""

    def __init__(self) -> None:
        is_trial = {"CLOUD_ML_TRIAL_ID", "CLOUD_ML_HP_METRIC_FILE"} & os.environ.keys()
        self._reporter = hypertune.HyperTune() if is_trial else None

    def report(self, value: float, step: int) -> None:
        if self._reporter:
            self._reporter.report_hyperparameter_tuning_metric(METRIC, value, step)
