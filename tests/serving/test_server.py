"""What is particular to the local server. test_contract.py has what it shares with TF Serving."""

import signal
import socket
import subprocess
import sys

import pytest
import tensorflow as tf
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
from tensorflow_serving.config.model_server_config_pb2 import ModelConfig

from serving.local.models import Model
from serving.server import main


def loaded(model):
    model.refresh()
    return sorted(number for number, version in model.versions.items() if version.session)


@pytest.mark.parametrize(
    ("policy", "numbers"),
    [
        ({}, [10]),
        ({"latest": {"num_versions": 2}}, [9, 10]),
        ({"specific": {"versions": [1, 5]}}, [1]),
    ],
)
def test_version_policies(toy, publish, tmp_path, policy, numbers):
    for name in 1, 9, 10, ".staging-11":
        publish(toy, tmp_path, name)
    (tmp_path / "12").mkdir()  # Still being copied.
    config = ModelConfig(base_path=str(tmp_path), model_version_policy=policy)
    assert loaded(Model(config)) == numbers


def test_removing_the_newest_version_rolls_back(toy, publish, tmp_path):
    model = Model(ModelConfig(base_path=str(tmp_path)))
    assert loaded(model) == []
    for number in 1, 2:
        publish(toy, tmp_path, number)
        assert loaded(model) == [number]
    (tmp_path / "2").rename(tmp_path / "withdrawn")
    assert loaded(model) == [1]


def add_warmup_request(version, signature, name, value):
    (version / "assets.extra").mkdir()
    inputs = {name: tf.make_tensor_proto([value])}
    request = {"model_spec": {"signature_name": signature}, "inputs": inputs}
    with tf.io.TFRecordWriter(f"{version}/assets.extra/tf_serving_warmup_requests") as writer:
        writer.write(PredictionLog(predict_log={"request": request}).SerializeToString())


def test_a_loading_server_says_so_and_ends_on_sigterm(toy, publish, tmp_path):
    publish(toy, tmp_path, 1)
    add_warmup_request(tmp_path / "1", "count", "to", 2**62)  # It would never finish.
    command = [sys.executable, "-m", "serving.server", f"--model_base_path={tmp_path}", "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            log = ""
            while "Warming up count" not in log:
                log += server.stderr.readline() or pytest.fail(log)
            assert "Loading lil version 1" in log
            server.terminate()
            assert server.wait(120) == -signal.SIGTERM
        finally:
            server.kill()


def test_a_failing_warmup_request_stops_the_start(toy, publish, tmp_path, capsys):
    publish(toy, tmp_path, 1)
    add_warmup_request(tmp_path / "1", "number", "text", "one")
    assert main([f"--model_base_path={tmp_path}", "--port=0"]) == 1
    assert f"cannot load {tmp_path}/1" in capsys.readouterr().err


def test_a_version_given_as_the_base_is_explained(toy, capsys):
    assert main([f"--model_base_path={toy}", "--port=0"]) == 1
    assert "is a single version" in capsys.readouterr().err


@pytest.mark.parametrize("flag", ["--port", "--rest_api_port"])
def test_a_port_in_use_is_named_and_the_host_is_loopback(tmp_path, capsys, flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main([f"--model_base_path={tmp_path}", "--port=0", f"{flag}={port}"]) == 1
    assert f"cannot listen on 127.0.0.1:{port}. Try another {flag}." in capsys.readouterr().err


@pytest.mark.parametrize("text", ["", "name: lil"])
def test_a_bad_configuration_is_named(tmp_path, capsys, text):
    (tmp_path / "models.config").write_text(text)
    assert main([f"--model_config_file={tmp_path}/models.config"]) == 1
    assert f"error: {tmp_path}/models.config" in capsys.readouterr().err
