import subprocess
import sys

from lil_tf import hardware

PRINTS_THE_COMPILED_LOSS = """
import tensorflow as tf
from lil_tf.hardware import dedicate_process_to_lanes
from lil_tf.trainer.objectives import _loss_and_gradient

dedicate_process_to_lanes()
inputs = tf.zeros([256, 2500]), tf.zeros([256], tf.int32), tf.ones([256]), 0.1
print(_loss_and_gradient.experimental_get_compiler_ir(*inputs)("optimized_hlo"))
"""


def test_lanes_keep_clear_of_the_kernels_that_they_would_crash():
    compiled = subprocess.check_output([sys.executable, "-c", PRINTS_THE_COMPILED_LOSS], text=True)
    assert "reduce" in compiled and "ynn" not in compiled


def test_a_processor_without_bfloat16_gets_float32(monkeypatch):
    monkeypatch.setattr(hardware.tf.config, "list_physical_devices", lambda kind: [])
    monkeypatch.setattr(hardware.Path, "read_text", lambda path: "flags : sse2 avx2 avx512f")
    assert hardware.choose_precision("auto") == "float32"
    assert hardware.choose_precision("bfloat16") == "bfloat16"
