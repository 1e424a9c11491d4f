"""Predict, GetModelMetadata and GetModelStatus, from request message to response message."""

import math
from typing import Any

import numpy as np
import tensorflow as tf
from grpc import StatusCode
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataResponse, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusResponse
from tensorflow_serving.apis.predict_pb2 import PredictResponse

from serving.local.models import Models, Refusal
from serving.local.pieces import Call, run_in_pieces

DEFAULT_SIGNATURE = "serving_default"
MAX_ROWS = 4096
MAX_REQUEST_BYTES = 512 * 2**20

_CODES = {code.value[0]: code for code in StatusCode}
_VALUE_FIELDS = {
    tf.string: "string_val",
    tf.float32: "float_val",
    tf.float64: "double_val",
    tf.int32: "int_val",
    tf.int64: "int64_val",
    tf.bool: "bool_val",
}


def predict(models: Models, request: Any, call: Call) -> Any:
    number, session = models.find(_model_spec(request))
    name = request.model_spec.signature_name or DEFAULT_SIGNATURE
    if name not in session.signatures:
        raise Refusal(f'Serving signature key "{name}" not found.', StatusCode.FAILED_PRECONDITION)
    signature = session.signatures[name]
    inputs = _read_inputs(request.inputs, signature.inputs)
    _check_filter(list(request.output_filter), signature.outputs)
    try:
        outputs = run_in_pieces(session, name, inputs, request.output_filter, call)
    except tf.errors.OpError as error:
        # Python puts the graph's own message after a stack trace.
        cause = error.__context__
        message = str(cause) if cause else error.message
        raise Refusal(message, _CODES[int(error.error_code)]) from None
    except ValueError as error:  # An input of the wrong shape.
        raise Refusal(str(error)) from None

    response = PredictResponse(model_spec={"name": request.model_spec.name, "signature_name": name})
    response.model_spec.version.value = number
    for alias, array in outputs.items():
        fill_tensor(response.outputs[alias], np.asarray(array), signature.outputs[alias].dtype)
    return response


def get_metadata(models: Models, request: Any) -> Any:
    spec = _model_spec(request)
    if not request.metadata_field:
        raise Refusal("GetModelMetadataRequest must specify at least one metadata_field")
    for field in request.metadata_field:
        if field != "signature_def":
            raise Refusal(f"Metadata field {field} is not supported")
    number, session = models.find(spec)
    response = GetModelMetadataResponse(
        model_spec={"name": spec.name, "version": {"value": number}}
    )
    response.metadata["signature_def"].Pack(SignatureDefMap(signature_def=session.signatures))
    return response


def get_status(models: Models, request: Any) -> Any:
    spec = _model_spec(request)
    versions = sorted(models.versions(spec.name).values(), reverse=True)
    wanted = "any versions"
    if spec.HasField("version"):
        versions = [version for version in versions if version.number == spec.version.value]
        wanted = f"version {spec.version.value}"
    if not versions:
        raise Refusal(f"Could not find {wanted} of model {spec.name}", StatusCode.NOT_FOUND)
    response = GetModelStatusResponse()
    for version in versions:
        status = {
            "error_code": "UNKNOWN" if version.error else "OK",
            "error_message": version.error,
        }
        response.model_version_status.add(
            version=version.number, state=version.state, status=status
        )
    return response


def check_row_count(rows: int) -> None:
    if rows > MAX_ROWS:
        raise Refusal(f"Task size {rows} is larger than maximum input batch size {MAX_ROWS}")


def fill_tensor(tensor: Any, array: np.ndarray, dtype: int) -> None:
    """Uses the typed fields, as TF Serving does: many clients cannot read `tensor_content`."""
    tensor.dtype = dtype
    tensor.tensor_shape.CopyFrom(tf.TensorShape(array.shape).as_proto())
    getattr(tensor, _VALUE_FIELDS[tf.as_dtype(dtype)]).extend(array.ravel().tolist())


def _model_spec(request: Any) -> Any:
    if not request.HasField("model_spec"):
        raise Refusal("Missing ModelSpec")
    return request.model_spec


def _read_inputs(sent: Any, expected: Any) -> dict[str, np.ndarray]:
    if len(sent) != len(expected):
        raise Refusal(
            f"input size does not match signature: {len(sent)}!={len(expected)}. "
            f"Sent extra: {sorted(set(sent) - set(expected))}. "
            f"Missing but required: {sorted(set(expected) - set(sent))}."
        )
    arrays = {}
    for alias, info in expected.items():
        if alias not in sent:
            raise Refusal(f"Signature input alias: {alias} not found in request.")
        _check_size(alias, sent[alias])
        try:
            arrays[alias] = tf.make_ndarray(sent[alias])
        except (ValueError, TypeError, KeyError, OverflowError, MemoryError):
            raise Refusal(f"tensor parsing error: {alias}") from None
        if sent[alias].dtype != info.dtype:
            wanted, found = tf.as_dtype(info.dtype).name, tf.as_dtype(sent[alias].dtype).name
            raise Refusal(f"Expects arg[{alias}] to be {wanted} but {found} is provided")
    return arrays


def _check_size(alias: str, tensor: Any) -> None:
    """Goes by the shape: a few bytes can describe a huge tensor, whose last value repeats."""
    shape = [dim.size for dim in tensor.tensor_shape.dim]
    if shape:
        check_row_count(shape[0])
    if math.prod(shape) > MAX_REQUEST_BYTES // 8:
        raise Refusal(f"tensor parsing error: {alias} of shape {shape} is too large")


def _check_filter(aliases: list[str], outputs: Any) -> None:
    for alias in aliases:
        if alias not in outputs:
            raise Refusal(f"output tensor alias not found in signature: {alias}")
        if aliases.count(alias) > 1:
            raise Refusal(f"duplicate output tensor alias: {alias}")
