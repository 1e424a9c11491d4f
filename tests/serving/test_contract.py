"""What TF Serving's source promises. The `server` fixture is ours, and the real one if present."""

import base64
import json
import math

import grpc
import numpy as np
import pytest
import tensorflow as tf
from grpc import StatusCode
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest, ModelVersionStatus
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

INVALID, NOT_FOUND = StatusCode.INVALID_ARGUMENT, StatusCode.NOT_FOUND
PAIR = tf.make_tensor_proto(np.float32([[1, 2], [3, 4]]))
COUNT = tf.make_tensor_proto(np.int32([5, 6]))
CUT_SHORT = tf.make_tensor_proto(np.int32([5, 6]))
CUT_SHORT.tensor_content = b"123"


@pytest.fixture
def channel(server):
    with grpc.insecure_channel(server.target, [("grpc.enable_http_proxy", 0)]) as channel:
        yield channel


def predict(channel, **fields):
    fields = {"model_spec": {"name": "toy"}, "inputs": {"pair": PAIR, "count": COUNT}} | fields
    return PredictionServiceStub(channel).Predict(PredictRequest(**fields), timeout=60)


def statuses(channel, **spec):
    reply = ModelServiceStub(channel).GetModelStatus(GetModelStatusRequest(model_spec=spec))
    return {entry.version: entry for entry in reply.model_version_status}


def refusal(call, *arguments, **fields):
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments, **fields)
    return caught.value.code(), caught.value.details()


def test_predict_answers_in_typed_fields_and_names_what_it_used(channel):
    reply = predict(channel)
    assert reply.outputs["scaled"].float_val == [2, 4, 6, 8]
    assert [dim.size for dim in reply.outputs["scaled"].tensor_shape.dim] == [2, 2]
    assert reply.outputs["next"].int_val == [6, 7]
    spec = reply.model_spec
    assert (spec.name, spec.version.value, spec.signature_name) == ("toy", 2, "serving_default")


@pytest.mark.parametrize("choice", [{"version": {"value": 1}}, {"version_label": "stable"}])
def test_a_version_or_label_picks_an_older_version(channel, choice):
    assert predict(channel, model_spec={"name": "toy"} | choice).model_spec.version.value == 1


def test_the_output_filter(channel):
    assert list(predict(channel, output_filter=["next"]).outputs) == ["next"]


def test_a_request_may_pass_grpcs_usual_4_mib(channel):
    text = tf.make_tensor_proto([b"7" * 2**21] * 3)
    spec = {"name": "toy", "signature_name": "size"}
    reply = predict(channel, model_spec=spec, inputs={"text": text})
    assert reply.outputs["size"].int_val == [2**21] * 3


@pytest.mark.parametrize(
    ("fields", "code", "opening"),
    [
        ({"model_spec": None}, INVALID, "Missing ModelSpec"),
        ({"model_spec": {"name": ""}}, INVALID, "ModelSpec has no name"),
        ({"model_spec": {"name": "other"}}, NOT_FOUND, "Servable not found for request"),
        ({"model_spec": {"name": "toy", "version": {"value": 9}}}, NOT_FOUND, "Servable not found"),
        ({"model_spec": {"name": "toy", "version_label": "x"}}, INVALID, "Unrecognized servable"),
        (
            {"model_spec": {"name": "toy", "signature_name": "x"}},
            StatusCode.FAILED_PRECONDITION,
            "Serving signature key",
        ),
        ({"inputs": {"pair": PAIR}}, INVALID, "input size does not match signature"),
        ({"inputs": {"pair": PAIR, "count": COUNT, "x": COUNT}}, INVALID, "input size does not"),
        ({"inputs": {"pair": PAIR, "x": COUNT}}, INVALID, "Signature input alias"),
        ({"inputs": {"pair": PAIR, "count": CUT_SHORT}}, INVALID, "tensor parsing error"),
        ({"inputs": {"pair": PAIR, "count": PAIR}}, INVALID, "Expects arg["),
        ({"output_filter": ["x"]}, INVALID, "output tensor alias not found"),
        ({"output_filter": ["next", "next"]}, INVALID, "duplicate output tensor alias"),
    ],
)
def test_predict_refusals(channel, fields, code, opening):
    found_code, message = refusal(predict, channel, **fields)
    assert (found_code, message[: len(opening)]) == (code, opening)


def test_an_op_that_fails_gives_its_own_code_and_a_bounded_message(channel):
    spec = {"name": "toy", "signature_name": "number"}
    inputs = {"text": tf.make_tensor_proto([b"x" * 50_000])}
    code, message = refusal(predict, channel, model_spec=spec, inputs=inputs)
    assert code == INVALID
    assert "could not correctly convert string" in message
    assert len(message) < 1100


def test_metadata(channel):
    get = PredictionServiceStub(channel).GetModelMetadata
    spec = {"name": "toy"}
    reply = get(GetModelMetadataRequest(model_spec=spec, metadata_field=["signature_def"]))
    signatures = SignatureDefMap()
    assert reply.metadata["signature_def"].Unpack(signatures)
    assert set(signatures.signature_def["serving_default"].inputs) == {"pair", "count"}
    assert reply.model_spec.version.value == 2
    for fields in [], ["other"]:
        request = GetModelMetadataRequest(model_spec=spec, metadata_field=fields)
        assert refusal(get, request)[0] == INVALID


def test_status(channel):
    states = {number: entry.state for number, entry in statuses(channel, name="toy").items()}
    assert states == {1: ModelVersionStatus.AVAILABLE, 2: ModelVersionStatus.AVAILABLE}
    assert list(statuses(channel, name="toy", version={"value": 1})) == [1]
    assert refusal(statuses, channel, name="toy", version={"value": 9})[0] == NOT_FOUND
    assert refusal(statuses, channel, name="other")[0] == NOT_FOUND


def test_a_new_version_takes_over_and_a_broken_one_does_not(
    server, channel, toy, publish, wait_until, tmp_path
):
    def has_ended(number):
        entry = statuses(channel, name="rolling").get(number)
        return entry and entry.state == ModelVersionStatus.END

    def serving():
        return predict(channel, model_spec={"name": "rolling"}).model_spec.version.value

    publish(toy, server.root / "rolling", "007")
    wait_until(lambda: serving() == 7 and has_ended(1))

    (tmp_path / "saved_model.pb").write_text("not a graph")
    publish(tmp_path, server.root / "rolling", 8)
    wait_until(lambda: has_ended(8))
    assert statuses(channel, name="rolling")[8].status.error_message
    assert serving() == 7


def post(server, body, model="toy"):
    data = body if isinstance(body, str) else json.dumps(body)
    reply = server.http.post(f"{server.url}/{model}:predict", data=data)
    return reply.status_code, reply.json()


@pytest.mark.parametrize("model", ["toy", "toy/versions/1", "toy/labels/stable"])
def test_rest_rows(server, model):
    rows = [{"pair": [1, 2.5], "count": 5}, {"pair": [3, 4], "count": 6}]
    predictions = [{"scaled": [2, 5], "next": 6}, {"scaled": [6, 8], "next": 7}]
    assert post(server, {"instances": rows}, model) == (200, {"predictions": predictions})


def test_rest_columns_ignore_unknown_keys_and_carry_nan(server):
    _, reply = post(server, {"inputs": {"pair": [[1, math.nan]], "count": [5], "x": 0}})
    np.testing.assert_equal(reply, {"outputs": {"scaled": [[2, math.nan]], "next": [6]}})


@pytest.mark.parametrize(("key", "answer"), [("instances", "predictions"), ("inputs", "outputs")])
def test_rest_lone_inputs_and_outputs_need_no_name(server, key, answer):
    assert post(server, {"signature_name": "number", key: ["1", "2.5"]})[1] == {answer: [1, 2.5]}


def test_rest_base64(server):
    encoded = {"b64": base64.b64encode("café 狗".encode()).decode()}
    _, reply = post(server, {"signature_name": "echo", "instances": [encoded, "café 狗"]})
    assert reply == {"predictions": [{"same": "café 狗", "same_bytes": encoded}] * 2}


@pytest.mark.parametrize(
    "body",
    [
        "",
        "{",
        "[]",
        {},
        {"instances": []},
        {"instances": [[1, 2]]},
        {"instances": [{"pair": [1, 2]}]},
        {"instances": [{"pair": [1, 2], "count": 1, "x": 1}]},
        {"instances": [{"pair": [1, 2], "count": 1.5}]},
        {"instances": [{"pair": [1, 2], "count": 2**40}]},
        {"instances": [{"pair": [1, "2"], "count": 1}]},
        {"instances": [{"pair": [1, 2], "count": 1}, {"pair": [1], "count": 1}]},
        {"instances": [{"pair": [1, 2], "count": 1}], "inputs": {}},
        {"inputs": {"pair": [[1, 2]]}},
        {"signature_name": "x", "instances": ["1"]},
        {"signature_name": 1, "instances": ["1"]},
        {"signature_name": "echo", "instances": [{"b64": "*"}]},
        {"signature_name": "number", "instances": ["one"]},
    ],
    ids=str,
)
def test_rest_bad_requests(server, body):
    status, reply = post(server, body)
    assert (status, list(reply)) == (400, ["error"])


def test_rest_status_and_metadata(server):
    def get(path):
        return server.http.get(f"{server.url}/{path}")

    healthy = {"error_code": "OK", "error_message": ""}
    assert get("toy/versions/1").json() == {
        "model_version_status": [{"version": "1", "state": "AVAILABLE", "status": healthy}]
    }
    metadata = get("toy/metadata").json()
    assert metadata["model_spec"] == {"name": "toy", "signature_name": "", "version": "2"}
    signature = metadata["metadata"]["signature_def"]["signature_def"]["echo"]
    assert signature["inputs"]["text"]["dtype"] == "DT_STRING"
    assert get("other").status_code == 404
    assert get("toy:predict").status_code == 400
    assert post(server, {"instances": [1]}, "other")[0] == 404
