"""A real Ray cluster on loopback: a head that does no work, and worker nodes of one core each."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import deepcopy
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import psutil

from lil_tf.cluster.connection import LOCAL_NODE, on_loopback

_NODE: dict[str, Any] = LOCAL_NODE | {"node_ip_address": "127.0.0.1"}
_HEAD: dict[str, Any] = {
    "num_cpus": 0,
    "no_monitor": True,
    "include_log_monitor": False,
    "_system_config": {
        "health_check_period_ms": 300,  # To notice a killed node sooner.
        "worker_niceness": 0,  # At Ray's 15, whatever else is running starves the workers.
    },
}


@contextmanager
def loopback_cluster(workers: int, cores: Sequence[int] = ()) -> Iterator[Any]:
    """Each worker is held to its one of `cores`, if any. Run the driver within the block."""
    from ray.cluster_utils import Cluster

    with TemporaryDirectory() as folder, patch.dict(os.environ, RAY_TMPDIR=folder), on_loopback():
        cluster, allowed = Cluster(enable_token_auth=False), os.sched_getaffinity(0)
        try:
            cluster.add_node(**deepcopy(_HEAD), **_NODE)  # Ray writes its folder into the config.
            for number in range(workers):
                os.sched_setaffinity(0, cores[number : number + 1] or allowed)  # It is inherited.
                cluster.add_node(num_cpus=1, **_NODE)
                os.sched_setaffinity(0, allowed)
            yield cluster
        finally:
            os.sched_setaffinity(0, allowed)
            processes = [each for node in cluster.list_all_nodes() for each in processes_of(node)]
            cluster.shutdown()
            kill(processes)


def processes_of(node: Any) -> list[psutil.Process]:
    found = []
    for _, process in node.live_processes():
        with suppress(psutil.NoSuchProcess):
            found += [parent := psutil.Process(process.pid), *parent.children(recursive=True)]
    return found


def kill(processes: Sequence[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
