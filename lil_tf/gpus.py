"""What a command does so that TensorFlow finds a GPU, shares it, and never misses it in silence."""

import ctypes
import logging
import os
import sys
from pathlib import Path

_DEVICE_FILES = Path("/dev")

_log = logging.getLogger("lil_tf")


def prepare_for_gpus() -> None:
    """Call before TensorFlow is imported."""
    # Or the first process takes nearly all of a GPU's memory.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    # TensorFlow 2.21 does not look in this one of pip's CUDA folders, and then uses no GPU at all.
    # It does find a library that is already loaded.
    for folder in sys.path:
        for library in Path(folder).glob("nvidia/cusolver/lib/libcusolver.so.*"):
            try:
                ctypes.CDLL(str(library))
                return
            except OSError as error:
                _log.warning("warning: cannot load %s", error)


def make_gpus_repeatable() -> None:
    """The cache and exact resuming rely on equal inputs giving equal outputs, in true float32."""
    import tensorflow as tf

    if tf.config.list_physical_devices("GPU"):
        tf.config.experimental.enable_tensor_float_32_execution(False)
        if "TF_DETERMINISTIC_OPS" not in os.environ:
            tf.config.experimental.enable_op_determinism()


def warn_of_an_idle_gpu() -> None:
    import tensorflow as tf

    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    present = any(_DEVICE_FILES.glob("nvidia[0-9]*"))
    if present and not hidden and not tf.config.list_physical_devices("GPU"):
        _log.warning(
            "warning: this machine has a GPU, but TensorFlow cannot use it, so this runs on the "
            "CPU. Install lil-tf[gpu]; TF_CPP_MIN_LOG_LEVEL=0 shows what is missing. "
            "To choose the CPU, set CUDA_VISIBLE_DEVICES=-1."
        )
