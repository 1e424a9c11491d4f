"""The files in serving/deploy agree with one another, and with TF Serving's message types."""

import json
import re
from pathlib import Path

import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

DEPLOY = Path(__file__).parents[2] / "serving" / "deploy"


def test_the_image_and_the_compose_file_start_the_same_server():
    yaml = pytest.importorskip("yaml", reason="needs the dev extra")
    service = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["lil"]
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    assert f"FROM {service['image']}\n" in dockerfile
    assert json.loads(re.search("^CMD (.*)", dockerfile, re.M)[1]) == service["command"]
    assert all((DEPLOY / name).exists() for name in re.findall(r"=/config/([\w.]+)", dockerfile))

    config = text_format.Parse((DEPLOY / "models.config").read_text(), ModelServerConfig())
    (model,) = config.model_config_list.config
    assert f"COPY models/lil {model.base_path}\n" in dockerfile
    assert f"../../models/lil:{model.base_path}:ro" in service["volumes"]


def test_the_image_is_as_new_as_the_tensorflow_that_exports():
    release = ".".join(tf.__version__.split(".")[:2])
    assert f"FROM tensorflow/serving:{release}." in (DEPLOY / "Dockerfile").read_text()
