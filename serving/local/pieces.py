"""Runs a request a few rows at a time, so that memory is bounded and a call can be given up."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from grpc import StatusCode

from lil_tf.exporting.session import Arrays, ModelSession
from lil_tf.hardware import count_cores
from serving.local.models import Refusal

_ROWS_IN_A_PIECE = 32
_PHOTOS_IN_A_PIECE = 4
# One piece can use every core. More at once would only take more memory.
_running = threading.Semaphore(max(4, count_cores() // 2))


class Call(NamedTuple):
    deadline: float  # On the clock of time.monotonic.
    is_wanted: Callable[[], bool]  # False once the caller has cancelled or hung up.

    def seconds_left(self) -> float:
        """Raises if the work should stop."""
        if (seconds := self.deadline - time.monotonic()) <= 0:
            raise Refusal("Timed out waiting for notification", StatusCode.DEADLINE_EXCEEDED)
        if not self.is_wanted():
            raise Refusal("The call was cancelled", StatusCode.CANCELLED)
        return seconds


def run_in_pieces(
    session: ModelSession, signature: str, inputs: Arrays, outputs: Sequence[str], call: Call
) -> Arrays:
    replies = []
    for piece in _split(inputs):
        with _turn(call):
            replies.append(session.run(signature, piece, outputs, call.seconds_left()))
    if len(replies) == 1:
        return replies[0]
    try:
        return {name: np.concatenate([reply[name] for reply in replies]) for name in replies[0]}
    except ValueError:
        message = "Batched output tensor's 0th dimension does not equal that of the inputs"
        raise Refusal(message, StatusCode.FAILED_PRECONDITION) from None


def _split(inputs: Arrays) -> Iterator[Arrays]:
    counts = {len(array) for array in inputs.values() if array.ndim}
    if len(counts) > 1:
        raise Refusal("Batching session Run() input tensors must have equal 0th-dimension size")
    size = _PHOTOS_IN_A_PIECE if "image_bytes" in inputs else _ROWS_IN_A_PIECE
    for start in range(0, max([1, *counts]), size):
        rows = slice(start, start + size)
        yield {name: array[rows] if array.ndim else array for name, array in inputs.items()}


@contextmanager
def _turn(call: Call) -> Iterator[None]:
    while not _running.acquire(timeout=0.1):
        call.seconds_left()
    try:
        yield
    finally:
        _running.release()
        time.sleep(0)  # Lets a waiting call in, before this one asks for its next piece.
