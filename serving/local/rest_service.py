"""TF Serving's REST routes, on aiohttp."""

import asyncio
import json
import socket
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from aiohttp import web
from google.protobuf.json_format import MessageToDict
from grpc import StatusCode
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest, SignatureDefMap
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest
from tensorflow_serving.apis.model_pb2 import ModelSpec
from tensorflow_serving.apis.predict_pb2 import PredictRequest

from serving.local import api, json_tensors
from serving.local.models import Models, Refusal
from serving.local.pieces import Call

_TIMEOUT = 30.0  # Seconds for a prediction, as in TF Serving. Also for a connection that stalls.
_THREADS = 16
_MODEL = "/v1/models/{name:[^/:]+}"
_VERSIONS = ("", "/versions/{version:[0-9]{1,18}}", "/labels/{label:[^/:]+}")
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


class RestServer:
    """Listens from the moment that it is made, and answers from a thread of its own."""

    def __init__(self, models: Models, host: str, port: int, grace_seconds: float) -> None:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
        if hasattr(socket, "TCP_USER_TIMEOUT"):  # Drops a caller that never reads its reply.
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(_TIMEOUT * 1000))
        self.port = listener.getsockname()[1]
        self._stopping = threading.Event()
        serving = self._serve(_make_app(models), listener, grace_seconds)
        self._thread = threading.Thread(target=asyncio.run, args=[serving])
        self._thread.start()

    def stop(self) -> threading.Thread:
        """Takes no more requests. The thread ends when those under way have had their grace."""
        self._stopping.set()
        return self._thread

    async def _serve(self, app: web.Application, listener: socket.socket, grace: float) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
        runner = web.AppRunner(
            app,
            access_log=None,
            handler_cancellation=True,
            keepalive_timeout=_TIMEOUT,
            shutdown_timeout=grace / 2,  # aiohttp waits this long twice.
        )
        await runner.setup()
        await web.SockSite(runner, listener).start()
        await asyncio.to_thread(self._stopping.wait)
        await runner.cleanup()


def _make_app(models: Models) -> web.Application:
    async def status(request: web.Request) -> web.Response:
        asked = GetModelStatusRequest(model_spec=_model_spec(request))
        return _reply(_to_json(api.get_status(models, asked)))

    async def metadata(request: web.Request) -> web.Response:
        return _reply(_metadata(models, _model_spec(request)))

    async def predict(request: web.Request) -> web.Response:
        body, waiting = await _read_body(request), True
        call = Call(time.monotonic() + _TIMEOUT, lambda: waiting)
        try:
            return await asyncio.to_thread(_predict, models, _model_spec(request), body, call)
        finally:  # aiohttp cancels this handler when its caller hangs up.
            waiting = False

    app = web.Application(middlewares=[_errors_as_json], client_max_size=api.MAX_REQUEST_BYTES)
    for version in _VERSIONS:
        app.router.add_get(f"{_MODEL}{version}", status)
        app.router.add_get(f"{_MODEL}{version}/metadata", metadata)
        app.router.add_post(f"{_MODEL}{version}:predict", predict)
    return app


@web.middleware
async def _errors_as_json(
    request: web.Request, handler: Callable[[web.Request], Awaitable[web.StreamResponse]]
) -> web.StreamResponse:
    try:
        return await handler(request)
    except Refusal as refusal:
        return _reply({"error": str(refusal)}, _HTTP_STATUS.get(refusal.code, 500))
    except (web.HTTPNotFound, web.HTTPMethodNotAllowed, web.RequestPayloadError):
        return _reply({"error": f"Malformed request: {request.method} {request.path}"}, 400)
    except web.HTTPClientError as error:
        reply = _reply({"error": error.text}, error.status)
        reply.force_close()
        return reply


async def _read_body(request: web.Request) -> bytes:
    if (request.content_length or 0) > request.client_max_size:
        raise web.HTTPRequestEntityTooLarge(request.client_max_size, request.content_length or 0)
    try:
        return await asyncio.wait_for(request.read(), _TIMEOUT)
    except TimeoutError:
        raise web.HTTPRequestTimeout(text=f"The body took over {_TIMEOUT:g} s to arrive") from None


def _reply(content: dict[str, Any], status: int = 200) -> web.Response:
    body = json.dumps(content, ensure_ascii=False).encode(errors="replace")
    return web.Response(body=body, status=status, content_type="application/json")


def _model_spec(request: web.Request) -> Any:
    route = request.match_info
    spec = ModelSpec(name=route["name"], version_label=route.get("label"))
    if "version" in route:
        spec.version.value = int(route["version"])
    return spec


def _predict(models: Models, spec: Any, body: bytes, call: Call) -> web.Response:
    document = json_tensors.parse_body(body)
    _, session = models.find(spec)
    name = document.get("signature_name") or api.DEFAULT_SIGNATURE
    if name not in session.signatures:
        raise Refusal(f'Serving signature name: "{name}" not found in signature def')
    spec.signature_name = name
    request = PredictRequest(model_spec=spec)
    json_tensors.fill_inputs(request, document, session.signatures[name].inputs)
    response = api.predict(models, request, call)
    return _reply(json_tensors.format_outputs(response, as_rows="instances" in document))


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
