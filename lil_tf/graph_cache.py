"""Traced graphs, kept between commands, since tracing is most of what our start-up adds.

A kept graph holds no weights. A graph can do whatever a program can, so only the user's own local
files are read.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf
from tensorflow.python.eager import context

from lil_tf import storage
from lil_tf.cache_limit import SizeLimit
from lil_tf.errors import InputError
from lil_tf.hardware import has_gpu

_Library = type(tf.compat.v1.GraphDef().library)


class Graph(NamedTuple):
    """A function that the runtime knows."""

    function: Any
    captured: list[tf.Tensor]  # They follow its arguments.
    dtypes: list[tf.DType]  # Of its outputs.
    outputs: Any  # Their structure.


class CachedGraph:
    """`constants` are all that the graph depends on, besides our code and its `variables`."""

    def __init__(
        self, constants: Any, outputs: Any, variables: Callable[[], Sequence[Any]] = tuple
    ) -> None:
        self._constants, self._outputs, self._variables = constants, outputs, variables

    def get(self) -> Graph | None:
        if not (path := self._path()) or not _is_own(path):
            return None
        try:
            arrays = storage.read_arrays(path)
        except InputError:  # Damaged, so it is traced and written again.
            return None
        functions = _Library.FromString(arrays["library"].tobytes()).function
        for function in functions:
            context.context().add_function_def(function)
        main = functions[-1].signature
        variables = self._variables()
        captured = [variables[index].handle for index in arrays["captured"]]
        dtypes = [tf.as_dtype(output.type) for output in main.output_arg]
        return Graph(main.name, captured, dtypes, self._outputs)

    def put(self, traced: Any) -> None:
        """Takes a concrete function."""
        if not (path := self._path()):
            return
        places = {id(variable.handle): index for index, variable in enumerate(self._variables())}
        captured = [places.get(id(handle), -1) for handle in traced.captured_inputs]
        if -1 in captured:  # It reads a tensor that another process would not have.
            return
        library = traced.graph.as_graph_def().library
        library.function.append(traced.function_def)
        _rename_by_content(library)
        content = np.frombuffer(library.SerializeToString(), np.uint8)
        with suppress(InputError, OSError):  # The feature cache tells if it cannot be written.
            storage.write_arrays(path, {"library": content, "captured": captured}, durable=False)
            os.chmod(path, 0o600)
            SizeLimit(storage.cache_folder() or "").count(path)

    def _path(self) -> str | None:
        if not (root := storage.cache_folder()) or not storage.is_local(root):
            return None
        versions = _code_digest(), tf.__version__, keras.__version__, has_gpu()
        return storage.in_cache("graphs", [versions, json.dumps(self._constants, default=_plain)])


def _is_own(path: str) -> bool:
    with suppress(OSError):
        status = os.stat(path)
        return os.name != "posix" or (status.st_uid == os.getuid() and not status.st_mode & 0o022)
    return False


@cache
def _code_digest() -> str:
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return [getattr(value, field.name) for field in fields(value)]
    if isinstance(value, np.ndarray | np.generic):
        return value.shape, value.dtype.name, hashlib.sha256(value.tobytes()).hexdigest()
    return sorted(value)


def _rename_by_content(library: Any) -> None:
    """Each process numbers its functions from 1, so the names would clash in another."""
    suffix = "_" + hashlib.sha256(library.SerializeToString()).hexdigest()[:16]
    for function in library.function:
        function.signature.name += suffix
        for called in _called_by(function):
            called.name += suffix


def _called_by(function: Any) -> Iterator[Any]:
    for node in function.node_def:
        for value in node.attr.values():
            yield from [value.func] if value.HasField("func") else value.list.func
