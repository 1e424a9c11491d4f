import os
import platform
import subprocess
import sys

import pytest

from lil_tf import hardware

PRINTS_THE_COMPILED_LOSS = """
import tensorflow as tf
from lil_tf.hardware import dedicate_process_to_lanes
from lil_tf.trainer.objectives import _loss_and_gradient

dedicate_process_to_lanes()
inputs = 0.1, tf.zeros([256, 2500]), tf.zeros([256], tf.int32), tf.ones([256])
print(_loss_and_gradient.experimental_get_compiler_ir(*inputs)("optimized_hlo"))
"""
PRINTS_WHETHER_FIT_HAS_ONEDNN = """
from training import fit

fit.lil_tf.fit = lambda **flags: None
fit.main(["--data=records"])
from tensorflow.python.util import _pywrap_util_port
print(_pywrap_util_port.IsMklEnabled())
"""
PRINTS_THE_THREADS_OF_CAPTION = """
import sys
import tensorflow as tf
from lil_tf import hardware
from lil_tf.cli import caption

hardware.count_cores = lambda: int(sys.argv[1])
caption.main(["absent.jpg"])
print(tf.config.threading.get_intra_op_parallelism_threads(), hardware.count_photos_at_once())
"""


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 processor")
@pytest.mark.parametrize(("given", "on"), [({}, True), ({"TF_ENABLE_ONEDNN_OPTS": "0"}, False)])
def test_fit_has_onednn_unless_told_otherwise(monkeypatch, given, on):
    monkeypatch.delenv("TF_ENABLE_ONEDNN_OPTS", raising=False)
    command = [sys.executable, "-c", PRINTS_WHETHER_FIT_HAS_ONEDNN]
    assert subprocess.check_output(command, env=os.environ | given, text=True) == f"{on}\n"


def test_lanes_keep_clear_of_the_kernels_that_they_would_crash():
    compiled = subprocess.check_output([sys.executable, "-c", PRINTS_THE_COMPILED_LOSS], text=True)
    assert "reduce" in compiled and "ynn" not in compiled


@pytest.mark.parametrize(("cores", "expected"), [(4, "1 5"), (5, "0 3")])
def test_on_a_few_cores_caption_gives_each_its_own_photo(cores, expected):
    command = [sys.executable, "-c", PRINTS_THE_THREADS_OF_CAPTION, str(cores)]
    assert subprocess.check_output(command, text=True).strip() == expected


def test_a_processor_without_bfloat16_gets_float32(monkeypatch):
    monkeypatch.setattr(hardware.tf.config, "list_physical_devices", lambda kind: [])
    monkeypatch.setattr(hardware.Path, "read_text", lambda path: "flags : sse2 avx2 avx512f")
    assert hardware.choose_precision("auto") == "float32"
    assert hardware.choose_precision("bfloat16") == "bfloat16"


@pytest.mark.parametrize("value", ["0", "false", "False", "1", "TRUE", "off"])
def test_int8_needs_onednn_however_tensorflow_is_told(monkeypatch, value):
    monkeypatch.setattr(hardware.Path, "exists", lambda path: True)
    monkeypatch.setattr(hardware.Path, "read_text", lambda path: "flags : avx512_vnni")
    monkeypatch.setattr(hardware.tf.config, "list_physical_devices", lambda kind: [])
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", value)
    assert hardware.has_int8() == (value in ("1", "TRUE", "off"))  # It ignores "off".


@pytest.mark.parametrize("gpus", [[], ["GPU:0"]])
def test_int8_stays_off_a_gpu(monkeypatch, gpus):
    monkeypatch.setattr(hardware, "_usable_instructions", lambda: {"avx512_vnni"})
    monkeypatch.setattr(hardware.tf.config, "list_physical_devices", lambda kind: gpus)
    assert hardware.has_int8() == (not gpus)
