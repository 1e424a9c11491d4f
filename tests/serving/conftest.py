import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests
import tensorflow as tf
from tensorflow_serving.config.model_server_config_pb2 import ModelConfig

from serving.local.grpc_service import make_grpc_server
from serving.local.models import Models


@pytest.fixture(scope="session")
def stored_export():
    return Path(__file__).parents[1] / "stored" / "export-v1"


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """A SavedModel small enough to predict by hand, with each kind of input and output."""
    module = tf.Module()
    module.factor = tf.Variable(2.0)

    @tf.function(
        input_signature=[
            tf.TensorSpec([None, 2], tf.float32, "pair"),
            tf.TensorSpec([None], tf.int32, "count"),
        ]
    )
    def scale(pair, count):
        return {"scaled": pair * module.factor, "next": count + 1}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "text")])
    def echo(text):
        return {"same": tf.identity(text), "same_bytes": tf.identity(text)}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "text")])
    def number(text):
        return {"number": tf.strings.to_number(text)}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "text")])
    def size(text):
        return {"size": tf.strings.length(text)}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.int64, "to")], autograph=False)
    def count(to):
        (top,) = tf.while_loop(lambda n: n < tf.reduce_max(to), lambda n: (n + 1,), [to[0] * 0])
        return {"reached": tf.minimum(to, top)}

    folder = tmp_path_factory.mktemp("toy")
    signatures = {"serving_default": scale, "echo": echo, "number": number}
    signatures |= {"size": size, "count": count}
    tf.saved_model.save(module, str(folder), signatures)
    return folder


@pytest.fixture(scope="session")
def publish():
    def publish(saved_model, base, number):
        shutil.copytree(saved_model, base / ".staging")
        (base / ".staging").rename(base / str(number))

    return publish


@pytest.fixture(scope="session")
def wait_until():
    def wait_until(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.05)

    return wait_until


@pytest.fixture(scope="session")
def serve():
    """Serves `base` as "lil" from this process, and yields the target."""

    @contextmanager
    def serve(base, credentials=None, **config):
        models = Models([ModelConfig(name="lil", base_path=str(base), **config)])
        models.refresh()
        server = make_grpc_server(models)
        if credentials:
            port = server.add_secure_port("127.0.0.1:0", credentials)
        else:
            port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            yield f"127.0.0.1:{port}"
        finally:
            server.stop(None).wait()

    return serve


@pytest.fixture(scope="session", params=["local", "tensorflow_model_server"])
def server(request, tmp_path_factory, toy, stored_export, publish, wait_until):
    """Each server as a process of its own, started with the same flags."""
    command = [sys.executable, "-m", "serving.server"]
    if request.param != "local":
        command = [shutil.which(request.param) or pytest.skip(f"{request.param} is not on PATH")]
    root = tmp_path_factory.mktemp("models")
    for name, number in [("toy", 1), ("toy", 2), ("rolling", 1)]:
        publish(toy, root / name, number)
    publish(stored_export, root / "lil", 1)
    (root / "models.config").write_text(f"""
        model_config_list {{
          config {{
            name: "toy" base_path: "{root}/toy" model_platform: "tensorflow"
            model_version_policy {{ all {{}} }} version_labels {{ key: "stable" value: 1 }}
          }}
          config {{ name: "rolling" base_path: "{root}/rolling" model_platform: "tensorflow" }}
          config {{ name: "lil" base_path: "{root}/lil" model_platform: "tensorflow" }}
        }}""")
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(2)]
        port, rest_port = (listener.getsockname()[1] for listener in sockets)
    command += [
        f"--port={port}",
        f"--rest_api_port={rest_port}",
        f"--model_config_file={root}/models.config",
    ]
    if request.param != "local":
        command += ["--allow_version_labels_for_unavailable_models", "--max_num_load_retries=0"]

    http = requests.Session()
    http.trust_env = False  # No proxy.
    url = f"http://127.0.0.1:{rest_port}/v1/models"

    def is_up():
        assert process.poll() is None, "the server has exited"
        try:
            return http.get(f"{url}/lil").ok
        except requests.ConnectionError:
            return False

    with subprocess.Popen(command) as process:
        try:
            wait_until(is_up)
            yield SimpleNamespace(target=f"127.0.0.1:{port}", url=url, http=http, root=root)
        finally:
            process.terminate()
    assert request.param != "local" or process.returncode == 0
