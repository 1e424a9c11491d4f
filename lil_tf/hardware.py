"""How to use this machine: which precision, and how to spread work over its cores."""

import ctypes
import os
import platform
from contextlib import suppress
from pathlib import Path

import tensorflow as tf

from lil_tf.errors import InputError

_NO_YNNPACK = "--xla_cpu_experimental_ynn_fusion_type="
_FEW_CORES = 4
_M_ARENA_MAX = -8


def has_gpu() -> bool:
    return bool(tf.config.list_physical_devices("GPU"))


def has_fast_bfloat16() -> bool:
    if gpus := tf.config.list_physical_devices("GPU"):
        details = map(tf.config.experimental.get_device_details, gpus)
        return all(gpu.get("compute_capability", (0, 0)) >= (8, 0) for gpu in details)
    return bool(_usable_instructions() & {"avx512_bf16", "amx_bf16"})


def has_int8() -> bool:
    """Without VNNI, oneDNN's sums of 8-bit products overflow, and say nothing.

    Those ops run on the CPU only, so they cannot be compiled into a GPU's graph.
    """
    return "avx512_vnni" in _usable_instructions() and not has_gpu()


def _usable_instructions() -> set[str]:
    """TensorFlow reaches these through oneDNN alone."""
    cpuinfo = Path("/proc/cpuinfo")
    onednn = os.environ.get("TF_ENABLE_ONEDNN_OPTS", "").lower() not in ("0", "false")
    return set(cpuinfo.read_text().split()) if onednn and cpuinfo.exists() else set()


def choose_precision(wanted: str) -> str:
    if wanted not in ("auto", "bfloat16", "float32"):
        raise InputError(f"--precision is {wanted!r}; it must be auto, bfloat16 or float32")
    if wanted != "auto":
        return wanted
    return "bfloat16" if has_fast_bfloat16() else "float32"


def count_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def count_lanes() -> int:
    """Into how many lanes, which run side by side, a device should split its batch.

    A recurrent step's products are too small to share between threads with much gain, so on a few
    cores it is faster to give each core its own rows. But XLA's YNNPACK kernels now and then crash
    when two lanes first run one at the same moment, so there is one lane unless those are off.
    """
    if _NO_YNNPACK not in os.environ.get("XLA_FLAGS", "").split():
        return 1
    return 1 if has_gpu() else min(count_cores(), _FEW_CORES)


def dedicate_process_to_lanes() -> None:
    """Changes TensorFlow's settings, so it is for commands: the library never calls it."""
    if _NO_YNNPACK not in (flags := os.environ.get("XLA_FLAGS", "")):
        os.environ["XLA_FLAGS"] = f"{_NO_YNNPACK} {flags}".strip()
    if platform.libc_ver()[0] == "glibc" and count_cores() <= _FEW_CORES:
        # Batches of changing shapes would leave gaps in a heap for each thread.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    give_each_op_one_core()


def give_each_op_one_core() -> None:
    """For commands, too. Photos side by side are quicker than cores that share each product.

    On many cores that would hold too many photos in memory, so there TensorFlow's way stays.
    """
    if count_cores() <= _FEW_CORES and not has_gpu():
        with suppress(RuntimeError):  # TensorFlow is already running, which costs only time.
            tf.config.threading.set_intra_op_parallelism_threads(1)
            tf.config.threading.set_inter_op_parallelism_threads(count_cores())


def count_photos_at_once() -> int:
    """Enough to keep the cores busy while one more is decoded."""
    cores = count_cores()
    return max(cores + 1, 3) if cores <= _FEW_CORES else 3
