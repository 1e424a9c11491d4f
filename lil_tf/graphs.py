"""Runs traced functions without most of TensorFlow's graph optimiser.

On our graphs, which are loops of large products, its passes take seconds and save nothing. Only
the one that fuses a product with its bias and activation is kept, and only for the networks and
training. It needs a second go for a GELU.
"""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from lil_tf.graph_cache import CachedGraph, Graph


def lightly_optimised(traced: Any, fuse: bool = True) -> Callable[..., Any]:
    """Takes a concrete function. `tf.config.optimizer` would hold for the caller's graphs too."""
    traced.add_to_graph()
    dtypes = [output.dtype for output in traced.outputs]
    graph = Graph(traced, traced.captured_inputs, dtypes, traced.structured_outputs)
    return _runner(graph, traced.structured_input_signature[0], fuse)


def _runner(graph: Graph, signature: Sequence[Any], fuse: bool) -> Callable[..., Any]:
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True)
    rewriting = config.graph_options.rewrite_options
    rewriting.disable_meta_optimizer = not fuse
    rewriting.optimizers[:] = ["remap"]
    rewriting.meta_optimizer_iterations = rewriting.TWO
    serialized = config.SerializeToString()

    def call(*arguments: Any) -> Any:
        inputs = tf.nest.flatten(list(map(_tensors, arguments, signature)))
        outputs = tf.raw_ops.StatefulPartitionedCall(
            args=inputs + graph.captured,
            Tout=graph.dtypes,
            f=graph.function,
            config_proto=serialized,
        )
        return tf.nest.pack_sequence_as(graph.outputs, outputs)

    return call


def _tensors(argument: Any, spec: Any) -> Any:
    if isinstance(spec, tf.TensorSpec):
        return tf.convert_to_tensor(argument, spec.dtype)
    return [_tensors(*pair) for pair in zip(argument, spec, strict=True)]


def traced(
    function: Callable[..., Any],
    signature: list[Any],
    fuse: bool = False,
    cached: CachedGraph | None = None,
) -> Callable[..., Any]:
    """Traced once, on first use, unless it is `cached` already.

    The first call runs alone. Threads that began together would each build the runtime's own copy
    of the graph, with all its constants.
    """
    graph, first_call = tf.function(function, signature, autograph=False), threading.Lock()
    built: list[Callable[..., Any]] = []

    def build() -> Callable[..., Any]:
        if cached and (known := cached.get()):
            return _runner(known, signature, fuse)
        concrete = graph.get_concrete_function()
        if cached:
            cached.put(concrete)
        return lightly_optimised(concrete, fuse)

    def call(*arguments: Any) -> Any:
        if not tf.executing_eagerly():  # It is being traced into a larger graph.
            return graph(*arguments)
        with first_call:
            if not built:
                run = build()
                result = run(*arguments)
                built.append(run)
                return result
        return built[0](*arguments)

    return call
