"""Joins a Ray cluster, or starts one that stays within this machine."""

import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch

from lil_tf.errors import InputError

# Ray otherwise listens on every interface, and asks for the route to 8.8.8.8 to learn its address.
LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
# A TPU that it found would be looked up on Google's metadata server.
LOCAL_NODE: dict[str, Any] = {"include_dashboard": False, "num_gpus": 0, "resources": {"TPU": 0}}


@contextmanager
def on_loopback() -> Iterator[None]:
    """Nodes that start in this block listen on 127.0.0.1 alone, and call no other host."""
    with (
        patch.dict(os.environ, LOOPBACK_ONLY),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),  # If it is imported already.
        # With dashboard and statistics off, this process still calls clouds' metadata servers.
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield


@contextmanager
def connected(address: str) -> Iterator[None]:
    """`address` is "local", "auto" or the head's HOST:PORT. Meanwhile, `print` goes to stderr."""
    if address not in ("local", "auto"):
        _check_head(address)
    if not find_spec("ray"):
        raise InputError('--ray needs Ray: pip install "lil-tf[ray]"')
    import ray

    if ray.is_initialized():  # The caller's own connection, which is theirs to end.
        yield
        return
    on_sigterm = signal.getsignal(signal.SIGTERM)
    options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, RAY_USAGE_STATS_ENABLED="0"))
        stack.enter_context(redirect_stdout(sys.stderr))  # Ray prints its notices of lost nodes.
        if address == "local":
            stack.enter_context(on_loopback())
            options |= LOCAL_NODE | {"_node_ip_address": "127.0.0.1"}
        stack.callback(ray.shutdown)
        try:
            ray.init(address, **options)
        except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
            raise InputError(f"cannot use --ray {address}: {error}") from None
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_sigterm)  # Ray's own exits with another code.
        yield


def _check_head(address: str) -> None:
    """Ray itself goes on trying a wrong address for a quarter of an hour."""
    host, _, port = address.rpartition(":")
    if "/" in address or not host or not port.isdecimal() or int(port) >= 2**16:
        raise InputError(
            f"--ray is {address!r}; it must be local, auto or the head's HOST:PORT. Run the "
            "command on a node of the cluster, or through `ray job submit`."
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=30).close()
    except (OSError, UnicodeError) as error:
        raise InputError(f"no Ray head answers at {address}: {error}") from None
