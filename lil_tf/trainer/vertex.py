"""What a Vertex AI job tells us through its environment, and what we report back."""

import json
import os
import tempfile
import time
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import tensorflow as tf

from lil_tf.errors import InputError

METRIC = "val_cider"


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

    def wait_for_all(self) -> None:
        """A worker that left early would look, to the others, like one that had failed."""
        if self._has_peers:
            self.strategy.reduce("SUM", self.strategy.run(lambda: tf.constant(1.0)), axis=None)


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


def report_metric(value: float, step: int) -> None:
    """Writes the file that hyperparameter tuning reads, as cloudml-hypertune would."""
    trial, named = os.environ.get("CLOUD_ML_TRIAL_ID"), os.environ.get("CLOUD_ML_HP_METRIC_FILE")
    if trial is None and named is None:
        return
    path = Path(named or Path(tempfile.gettempdir(), "hypertune", "output.metrics"))
    path.parent.mkdir(parents=True, exist_ok=True)
    report = {
        "timestamp": time.time(),
        "trial": trial or "0",
        METRIC: str(value),
        "global_step": str(step),
        "checkpoint_path": "",
    }
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps(report, sort_keys=True) + "\n")
