"""The local server under calls that are large, given up or stalled, and when it is stopped."""

import json
import re
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack
from http.client import HTTPConnection
from types import SimpleNamespace

import grpc
import numpy as np
import pytest
import tensorflow as tf
from grpc import StatusCode
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub
from tensorflow_serving.config.model_server_config_pb2 import ModelConfig

from lil_tf.exporting.session import ModelSession
from serving.local import api, rest_service
from serving.local.models import Models, Refusal

FOR_EVER = 10**15  # The toy model counts to this.
PATIENCE = 60  # Seconds after which a test gives up.
PREDICT = "/v1/models/lil:predict"


@pytest.fixture(scope="module")
def base(toy, publish, tmp_path_factory):
    publish(toy, folder := tmp_path_factory.mktemp("base"), 1)
    return folder


@pytest.fixture(scope="module")
def predict(serve, base):
    with serve(base) as target, connect(target) as channel:
        yield PredictionServiceStub(channel).Predict


@pytest.fixture(scope="module")
def models(base):
    models = Models([ModelConfig(name="lil", base_path=str(base))])
    models.refresh()
    return models


@pytest.fixture
def start_rest(models, monkeypatch):
    with ExitStack() as stack:

        def start(timeout=PATIENCE):
            monkeypatch.setattr(rest_service, "_TIMEOUT", timeout)
            server = rest_service.RestServer(models, "127.0.0.1", 0, grace_seconds=1)
            stack.callback(lambda: server.stop().join())
            http = HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE)
            stack.callback(http.close)
            return http

        yield start


@pytest.fixture
def work(monkeypatch):
    """Notes the rows of each run of the graph, and how each call ends. `hold` delays a run."""
    seen = SimpleNamespace(rows=[], calls=[], ends=[], hold=lambda: None)
    run, predict = ModelSession.run, api.predict

    def noting_rows(session, signature, inputs, *rest):
        seen.rows.append(len(next(iter(inputs.values()))))
        seen.hold()
        return run(session, signature, inputs, *rest)

    def noting_ends(models, request, call):
        seen.calls.append(call)
        try:
            return predict(models, request, call)
        except Refusal as refusal:
            seen.ends.append(refusal.code)
            raise

    monkeypatch.setattr(ModelSession, "run", noting_rows)
    monkeypatch.setattr(api, "predict", noting_ends)
    return seen


def connect(target):
    return grpc.insecure_channel(target, [("grpc.enable_http_proxy", 0)])


def count(to):
    spec = {"name": "lil", "signature_name": "count"}
    return PredictRequest(model_spec=spec, inputs={"to": tf.make_tensor_proto(np.int64(to))})


def count_as_json(to):
    return json.dumps({"signature_name": "count", "instances": to}).encode()


def answer(http):
    reply = http.getresponse()
    return reply.status, json.load(reply)


def test_a_large_request_is_run_in_pieces_and_keeps_its_order(predict, work):
    numbers = [row % 7 for row in range(api.MAX_ROWS)]
    assert predict(count(numbers)).outputs["reached"].int64_val == numbers
    assert work.rows == [32] * 128


@pytest.mark.parametrize(
    ("shape", "opening"),
    [([4097], "Task size 4097 is larger"), ([10**12], "Task size"), ([1, 10**9], "tensor parsing")],
)
def test_too_much_is_refused_from_its_shape(predict, work, shape, opening):
    request = count([1])
    request.inputs["to"].tensor_shape.CopyFrom(tf.TensorShape(shape).as_proto())
    error = predict.future(request).exception()
    assert error.code() == StatusCode.INVALID_ARGUMENT
    assert error.details().startswith(opening)
    assert not work.rows


def test_inputs_with_unequal_rows_are_refused(predict):
    arrays = {"pair": np.ones((33, 2), np.float32), "count": np.ones(32, np.int32)}
    inputs = {name: tf.make_tensor_proto(array) for name, array in arrays.items()}
    error = predict.future(PredictRequest(model_spec={"name": "lil"}, inputs=inputs)).exception()
    assert "equal 0th-dimension size" in error.details()


def test_a_cancelled_call_stops_after_its_piece(predict, work, wait_until):
    work.hold = lambda: wait_until(lambda: not work.calls[0].is_wanted())
    call = predict.future(count([1] * 100))
    wait_until(lambda: work.rows)
    call.cancel()
    wait_until(lambda: work.ends)
    assert (work.rows, work.ends) == ([32], [StatusCode.CANCELLED])


def test_a_deadline_stops_the_graph_itself(predict, work, wait_until):
    predict(count([1]))  # Connects.
    error = predict.future(count([FOR_EVER] * 100), timeout=0.5).exception()
    assert error.code() == StatusCode.DEADLINE_EXCEEDED
    wait_until(lambda: work.ends)
    assert work.ends == [StatusCode.DEADLINE_EXCEEDED]
    assert len(work.rows) <= 2


def test_rest_stops_when_its_caller_hangs_up(start_rest, work, wait_until):
    work.hold = lambda: wait_until(lambda: not work.calls[0].is_wanted())
    http = start_rest()
    http.request("POST", PREDICT, count_as_json([1] * 100))
    wait_until(lambda: work.rows)
    http.close()
    wait_until(lambda: work.ends)
    assert (work.rows, work.ends) == ([32], [StatusCode.CANCELLED])


def test_rest_limits(start_rest):
    http = start_rest(timeout=0.5)
    http.request("POST", PREDICT, count_as_json([FOR_EVER]))
    assert answer(http)[0] == 504
    http = start_rest()
    http.request("POST", PREDICT, count_as_json([1] * 4097))
    status, reply = answer(http)
    assert (status, reply["error"][:14]) == (400, "Task size 4097")
    http.request("POST", PREDICT, headers={"Content-Length": api.MAX_REQUEST_BYTES + 1})
    assert answer(http)[0] == 413


def test_rest_takes_a_body_in_chunks(start_rest):
    http, body = start_rest(), count_as_json([2, 3])
    http.request("POST", PREDICT, iter([body[:9], body[9:]]))
    assert answer(http) == (200, {"predictions": [2, 3]})


@pytest.mark.parametrize("sent", [b"", b"POST /v1/models/lil:predict HTTP/1.1\r\nHo"])
def test_a_connection_that_stalls_is_closed(start_rest, sent):
    http = start_rest(timeout=0.2)
    http.send(sent)
    assert http.sock.recv(1) == b""


def test_a_body_that_stalls_is_refused(start_rest):
    http = start_rest(timeout=0.5)
    http.request("POST", PREDICT, b"{", {"Content-Length": 100})
    assert answer(http)[0] == 408


def test_a_rest_call_under_way_is_answered_after_the_stop(models, work, wait_until):
    server = rest_service.RestServer(models, "127.0.0.1", 0, grace_seconds=PATIENCE)
    go_on, http = threading.Event(), HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE)
    work.hold = go_on.wait

    def is_closed():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", server.port)) != 0

    try:
        http.request("POST", PREDICT, count_as_json([2]))
        wait_until(lambda: work.rows)
    finally:
        stopping = server.stop()
        wait_until(is_closed)
        go_on.set()
    assert answer(http) == (200, {"predictions": [2]})
    stopping.join()


def test_sigterm_ends_a_server_whose_graph_never_ends(base):
    command = [sys.executable, "-m", "serving.server", f"--model_base_path={base}", "--port=0"]
    command += ["--rest_api_port=0", "--grace_seconds=0.2"]
    with ExitStack() as stack:
        server = stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        stack.callback(server.kill)
        log = ""
        while not (address := re.search(r"Serving gRPC on (\S+)", log)):
            log += server.stderr.readline() or pytest.fail(log)
        assert "REST is off" in log
        predict = PredictionServiceStub(stack.enter_context(connect(address[1]))).Predict
        endless = predict.future(count([FOR_EVER]))
        for _ in range(3):  # Others are answered meanwhile.
            assert predict(count([2]), PATIENCE).outputs["reached"].int64_val == [2]
        server.terminate()
        assert server.wait(PATIENCE) == 0
        assert endless.exception().code() in (StatusCode.UNAVAILABLE, StatusCode.CANCELLED)
