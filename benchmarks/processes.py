"""Runs each measurement in a process of its own, which gives it its own peak memory."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

from lil_tf.errors import InputError


class Finished(NamedTuple):
    lines: list[tuple[float, str]]  # Output, each line with its seconds since the start.
    seconds: float
    peak_gb: float

    def time_of(self, beginning: str) -> float:
        return next(seconds for seconds, line in self.lines if line.startswith(beginning))

    def figures(self) -> dict[str, Any]:
        last = next(line for _, line in reversed(self.lines) if line.startswith("{"))
        return json.loads(last) | {"peak_gb": self.peak_gb}


def measure(*arguments: object, python: str = sys.executable) -> Finished:
    command = [python, *map(str, arguments)]
    print("running", *command[1:5], file=sys.stderr)
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    lines = [(time.perf_counter() - start, line) for line in process.stdout or []]
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise InputError(f"{' '.join(command)} failed:\n{''.join(line for _, line in lines[-15:])}")
    return Finished(lines, time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9)


def measure_peer(python: str, script: str, *arguments: object) -> dict[str, Any]:
    # -P keeps this folder's modules from hiding the peer's own.
    return measure("-P", Path(__file__).with_name(script), *arguments, python=python).figures()
