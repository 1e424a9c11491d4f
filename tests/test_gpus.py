"""No GPU is needed: its files are stood in for."""

import os
import shutil
import subprocess
import sys

import pytest
import tensorflow as tf
from tensorflow.python.framework import config

from lil_tf import gpus
from lil_tf.command import Parser, run_command

GROWTH, DETERMINISM = "TF_FORCE_GPU_ALLOW_GROWTH", "TF_DETERMINISTIC_OPS"


@pytest.fixture(autouse=True)
def settings_put_back():
    yield
    config.disable_op_determinism()
    tf.config.experimental.enable_tensor_float_32_execution(True)


def run(name):
    assert run_command(Parser(name, ""), lambda flags: 0, []) == 0


def test_pips_cusolver_can_then_be_opened_by_name_as_tensorflow_opens_it(tmp_path):
    compiler = shutil.which("cc") or pytest.skip("needs a C compiler")
    name = "libcusolver.so.0"  # No real one has this number.
    library = tmp_path / "nvidia/cusolver/lib" / name
    library.parent.mkdir(parents=True)
    build = [compiler, "-shared", f"-Wl,-soname,{name}", "-o", library, "-xc", "-"]
    subprocess.run(build, input=b"int stand_in;", check=True)
    for preparation, code in [("pass", 1), ("gpus.prepare_for_gpus()", 0)]:
        program = f"import ctypes, sys; from lil_tf import gpus; sys.path[:0] = [{str(tmp_path)!r}]"
        command = [sys.executable, "-c", f"{program}; {preparation}; ctypes.CDLL({name!r})"]
        assert subprocess.run(command, capture_output=True).returncode == code


@pytest.mark.parametrize(("given", "expected"), [({}, "true"), ({GROWTH: "false"}, "false")])
def test_a_command_grows_its_gpu_memory_unless_told_otherwise(monkeypatch, given, expected):
    monkeypatch.setattr(os, "environ", dict(given))
    run("caption")
    assert os.environ[GROWTH] == expected


@pytest.mark.parametrize(
    ("file", "found", "visible", "warned"),
    [
        ("nvidia0", [], "0", True),
        ("nvidia0", ["GPU:0"], "0", False),
        ("nvidia0", [], "-1", False),
        ("nvidiactl", [], "0", False),
    ],
)
def test_an_idle_gpu_is_warned_of(monkeypatch, tmp_path, capsys, file, found, visible, warned):
    (tmp_path / file).touch()
    monkeypatch.setattr(gpus, "_DEVICE_FILES", tmp_path)
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: found)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    run("fit")
    assert ("TensorFlow cannot use it" in capsys.readouterr().err) == warned


@pytest.mark.parametrize(
    ("found", "given", "tf32", "deterministic"),
    [
        ([], {}, True, False),
        (["GPU"], {}, False, True),
        (["GPU"], {DETERMINISM: "0"}, False, False),
    ],
)
def test_a_gpu_is_made_exact_and_repeatable(monkeypatch, found, given, tf32, deterministic):
    monkeypatch.setattr(os, "environ", dict(given))
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: found)
    run("fit")
    assert tf.config.experimental.tensor_float_32_execution_enabled() == tf32
    assert config.is_op_determinism_enabled() == deterministic
