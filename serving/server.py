"""Serves exports over gRPC and REST: a local stand-in for TF Serving, with its flags."""

import argparse
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from lil_tf.command import Parser, run_command
from lil_tf.errors import InputError
from lil_tf.settings import PathLike

if TYPE_CHECKING:
    from serving.local.models import Models

GRACE_SECONDS = 8
SECONDS_TO_EXIT = 1

_log = logging.getLogger("lil_tf")


@contextmanager
def serving(model_base_path: PathLike, model_name: str = "lil") -> Iterator[str]:
    """Serves an export's newest version over gRPC from this process. Yields the `Client` target."""
    from tensorflow_serving.config.model_server_config_pb2 import ModelConfig

    from serving.local.grpc_service import make_grpc_server
    from serving.local.models import Models

    models = Models([ModelConfig(name=model_name, base_path=os.fspath(model_base_path))])
    _load_first_versions(models)
    server = make_grpc_server(models)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"127.0.0.1:{port}"
    finally:
        server.stop(GRACE_SECONDS).wait()


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("server", __doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--model_base_path", metavar="DIR", help="the folder of numbered versions")
    source.add_argument(
        "--model_config_file", metavar="FILE", help="several models, version policies and labels"
    )
    parser.add_argument("--model_name", default="lil", help="default: %(default)s")
    parser.add_argument("--host", default="127.0.0.1", help="default: this machine only")
    parser.add_argument("--port", type=_port, default=8500, help="for gRPC; default: %(default)s")
    parser.add_argument(
        "--rest_api_port", type=_port, default=0, help="default: 0, which turns REST off"
    )
    parser.add_argument(
        "--grace_seconds",
        type=_grace,
        default=GRACE_SECONDS,
        metavar="N",
        help="how long calls under way may go on after SIGTERM; default: %(default)s",
    )
    parser.add_argument(
        "--file_system_poll_wait_seconds",
        type=int,
        default=1,
        metavar="N",
        help="how often to look for a new version; 0 looks once; default: %(default)s",
    )
    return run_command(parser, _serve, argv)


def _port(text: str) -> int:
    if not 0 <= int(text) < 2**16:
        raise ValueError(text)
    return int(text)


def _grace(text: str) -> float:
    if not 0 < float(text) <= 3600:
        raise ValueError(text)
    return float(text)


def _serve(flags: argparse.Namespace) -> None:
    from serving.local.grpc_service import make_grpc_server
    from serving.local.models import Models
    from serving.local.rest_service import RestServer

    models = Models(_model_configs(flags))
    host = f"[{flags.host}]" if ":" in flags.host else flags.host
    grpc_server = make_grpc_server(models)
    # Python cannot act on a signal while TensorFlow loads, and there is nothing to clear away yet.
    if os.getpid() != 1:  # A container's first process is sent only signals that it handles.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _load_first_versions(models)
    try:
        grpc_port = grpc_server.add_insecure_port(f"{host}:{flags.port}")
    except RuntimeError:
        raise InputError(f"cannot listen on {host}:{flags.port}. Try another --port.") from None
    grpc_server.start()
    rest, stop = None, threading.Event()
    try:
        if flags.rest_api_port:
            address = f"{host}:{flags.rest_api_port}"
            try:
                rest = RestServer(models, flags.host, flags.rest_api_port, flags.grace_seconds)
            except OSError:
                raise InputError(
                    f"cannot listen on {address}. Try another --rest_api_port."
                ) from None
            _log.info("Serving REST on http://%s", address)
        else:
            _log.info("REST is off. To turn it on, give a port, such as --rest_api_port=8501.")
        signal.signal(signal.SIGTERM, lambda *_: stop.set())
        _log.info("Serving gRPC on %s:%d", host, grpc_port)
        # In a thread, as Python could not act on a signal while it loads a version.
        seconds = flags.file_system_poll_wait_seconds
        threading.Thread(target=_keep_refreshing, args=[models, seconds, stop]).start()
        while not stop.wait(0.1):  # A signal that another thread received wakes no waiter.
            pass
        _log.info("Stopping. Calls under way have %g s.", flags.grace_seconds)
        # The other half is for noticing the signal, and for the kernel to free the memory.
        _exit_after(flags.grace_seconds + SECONDS_TO_EXIT / 2)
    finally:
        stop.set()
        grpc_stopped = grpc_server.stop(flags.grace_seconds)
        if rest:
            rest.stop().join()
        grpc_stopped.wait()


def _keep_refreshing(models: "Models", seconds: int, stop: threading.Event) -> None:
    while seconds > 0 and not stop.wait(seconds):
        models.refresh()


def _exit_after(seconds: float) -> None:
    """Python would wait for a graph that still runs or loads, and neither can be interrupted."""
    timer = threading.Timer(seconds, os._exit, [0])
    timer.daemon = True
    timer.start()


def _model_configs(flags: argparse.Namespace) -> Sequence[Any]:
    from google.protobuf import text_format
    from tensorflow_serving.config.model_server_config_pb2 import ModelConfig, ModelServerConfig

    from lil_tf import storage

    path = flags.model_config_file
    if path is None:
        return [ModelConfig(name=flags.model_name, base_path=flags.model_base_path)]
    try:
        text = storage.read_bytes(path).decode("utf-8-sig")
        configs = text_format.Parse(text, ModelServerConfig()).model_config_list.config
    except (text_format.ParseError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a model configuration: {error}") from None
    if not configs:
        raise InputError(f"{path} lists no model")
    return configs


def _load_first_versions(models: "Models") -> None:
    """Like TF Serving, refuses to start on a broken version, and waits for a missing one."""
    from lil_tf.exporting.publishing import check_base

    models.refresh()
    for model in models.by_name.values():
        base = model.config.base_path
        if any(version.error for version in model.versions.values()):
            raise InputError(f"a version in {base} is broken. Remove it, or export a newer one.")
        if not model.versions:
            check_base(base)
            _log.warning("%s has no version yet. Waiting for `lil-tf export --out %s`.", base, base)


if __name__ == "__main__":
    sys.exit(main())
