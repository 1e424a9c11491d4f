"""TF Serving's gRPC services, on the official stubs."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from tensorflow_serving.apis import model_service_pb2_grpc, prediction_service_pb2_grpc

from serving.local import api
from serving.local.models import Models, Refusal
from serving.local.pieces import Call

_THREADS = 16
_LONGEST_TIMEOUT = 24 * 3600  # gRPC reports a call with no deadline as one with centuries left.
_LONGEST_MESSAGE = 1024


def make_grpc_server(models: Models) -> grpc.Server:
    """A server that has no port yet."""
    options = [
        ("grpc.max_receive_message_length", api.MAX_REQUEST_BYTES),
        ("grpc.so_reuseport", 0),  # Or a second server would silently share the port.
    ]
    server = grpc.server(ThreadPoolExecutor(_THREADS), options=options)
    services = _Services(models)
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(services, server)
    model_service_pb2_grpc.add_ModelServiceServicer_to_server(services, server)
    return server


class _Services(
    prediction_service_pb2_grpc.PredictionServiceServicer,
    model_service_pb2_grpc.ModelServiceServicer,
):
    def __init__(self, models: Models) -> None:
        self._models = models

    def Predict(self, request: Any, context: grpc.ServicerContext) -> Any:
        deadline = time.monotonic() + min(context.time_remaining(), _LONGEST_TIMEOUT)
        return self._answer(context, api.predict, request, Call(deadline, context.is_active))

    def GetModelMetadata(self, request: Any, context: grpc.ServicerContext) -> Any:
        return self._answer(context, api.get_metadata, request)

    def GetModelStatus(self, request: Any, context: grpc.ServicerContext) -> Any:
        return self._answer(context, api.get_status, request)

    def _answer(self, context: grpc.ServicerContext, method: Callable, *arguments: Any) -> Any:
        try:
            return method(self._models, *arguments)
        except Refusal as refusal:
            context.set_code(refusal.code)
            context.set_details(str(refusal)[:_LONGEST_MESSAGE])
            return None
