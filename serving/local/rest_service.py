"""TF Serving's REST routes."""

import json
import re
import socket
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import unquote

from google.protobuf.json_format import MessageToDict
from grpc import StatusCode
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest
from tensorflow_serving.apis.model_pb2 import ModelSpec
from tensorflow_serving.apis.predict_pb2 import PredictRequest

from serving.local import api, json_tensors
from serving.local.models import Models, Refusal

_TIMEOUT = 30  # Seconds, as in TF Serving.
_ROUTE = re.compile(
    r"/v1/models/(?P<name>[^/:]+)(/versions/(?P<version>\d{1,18})|/labels/(?P<label>[^/:]+))?"
    r"(?P<action>:predict|/metadata|)"
)
_HTTP_STATUS = {
    StatusCode.INVALID_ARGUMENT: 400,
    StatusCode.FAILED_PRECONDITION: 400,
    StatusCode.OUT_OF_RANGE: 400,
    StatusCode.NOT_FOUND: 404,
    StatusCode.RESOURCE_EXHAUSTED: 429,
    StatusCode.UNIMPLEMENTED: 501,
    StatusCode.UNAVAILABLE: 503,
    StatusCode.DEADLINE_EXCEEDED: 504,
}


class RestServer(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, models: Models, host: str, port: int) -> None:
        self.models = models
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)


class _Handler(BaseHTTPRequestHandler):
    server: RestServer
    protocol_version = "HTTP/1.1"  # Under 1.0, curl waits a second before it sends a large body.
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        try:
            status, reply = 200, _route(self.server.models, self.command, self.path, self._body())
        except Refusal as refusal:
            status, reply = _HTTP_STATUS.get(refusal.code, 500), {"error": str(refusal)}
        content = json.dumps(reply, ensure_ascii=False).encode(errors="replace")
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, format: str, *args: Any) -> None:
        """TF Serving logs no requests."""

    def _body(self) -> bytes:
        length = self.headers.get("Content-Length", "0")
        if "Transfer-Encoding" in self.headers or not re.fullmatch("[0-9]{1,9}", length):
            self.close_connection = True
            raise Refusal("The local server needs a Content-Length, of less than 1 GB.")
        return self.rfile.read(int(length))


def _route(models: Models, method: str, path: str, body: bytes) -> dict[str, Any]:
    route = _ROUTE.fullmatch(path)
    if not route or (method == "POST") != (route["action"] == ":predict"):
        raise Refusal(f"Malformed request: {method} {path}")
    spec = ModelSpec(name=unquote(route["name"]))
    if route["version"]:
        spec.version.value = int(route["version"])
    if route["label"]:
        spec.version_label = unquote(route["label"])
    if route["action"] == ":predict":
        return _predict(models, spec, body)
    if route["action"] == "/metadata":
        return _metadata(models, spec)
    return _to_json(api.get_status(models, GetModelStatusRequest(model_spec=spec)))


def _predict(models: Models, spec: Any, body: bytes) -> dict[str, Any]:
    document = json_tensors.parse_body(body)
    _, session = models.find(spec)
    name = document.get("signature_name") or api.DEFAULT_SIGNATURE
    if name not in session.signatures:
        raise Refusal(f'Serving signature name: "{name}" not found in signature def')
    spec.signature_name = name
    request = PredictRequest(model_spec=spec)
    json_tensors.fill_inputs(request, document, session.signatures[name].inputs)
    response = api.predict(models, request, _TIMEOUT)
    return json_tensors.format_outputs(response, as_rows="instances" in document)


def _metadata(models: Models, spec: Any) -> dict[str, Any]:
    request = GetModelMetadataRequest(model_spec=spec, metadata_field=["signature_def"])
    response = api.get_metadata(models, request)
    signatures = SignatureDefMap.FromString(response.metadata["signature_def"].value)
    return {
        "model_spec": _to_json(response.model_spec),
        "metadata": {"signature_def": _to_json(signatures)},
    }


def _to_json(message: Any) -> dict[str, Any]:
    return MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )
