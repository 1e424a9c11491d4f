"""Runs traced functions without most of TensorFlow's graph optimiser.

On our graphs, which are loops of large products, its passes take seconds and save nothing. Only
the one that fuses a product with its bias and activation is kept, and only for the networks and
training. It needs a second go for a GELU.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import tensorflow as tf

# The public switch is for the whole process. This one is for a thread, so the caller's stays.
from tensorflow.python.eager import context


@contextmanager
def light_calls(fuse: bool) -> Iterator[None]:
    """Also holds for the calls that are traced meanwhile: each keeps its configuration."""
    runtime = context.context()
    before = runtime.function_call_options
    config = tf.compat.v1.ConfigProto.FromString(before.config_proto_serialized or b"")
    rewriting = config.graph_options.rewrite_options
    rewriting.disable_meta_optimizer = not fuse
    rewriting.optimizers[:] = ["remap"]
    rewriting.meta_optimizer_iterations = rewriting.TWO
    runtime.function_call_options = context.FunctionCallOptions(before.executor_type, config)
    try:
        yield
    finally:
        runtime.function_call_options = before


def lightly_optimised(function: Callable[..., Any], fuse: bool = True) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        if not tf.executing_eagerly():  # It is being traced into a larger graph.
            return function(*arguments)
        with light_calls(fuse):
            return function(*arguments)

    return call


def traced(
    function: Callable[..., Any], signature: list[Any], fuse: bool = False
) -> Callable[..., Any]:
    """Traced once, on first use.

    The first call runs alone. Threads that began together would each build the runtime's own copy
    of the graph, with all its constants.
    """
    run = lightly_optimised(tf.function(function, signature, autograph=False), fuse)
    first_call, built = threading.Lock(), threading.Event()

    def call(*arguments: Any) -> Any:
        with first_call:
            if not built.is_set():
                result = run(*arguments)
                built.set()
                return result
        return run(*arguments)

    return call
