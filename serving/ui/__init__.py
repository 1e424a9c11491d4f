"""Serves a web page on which to try photos. Prints its address, and runs until Ctrl-C."""

import argparse
import importlib.util
import logging
import socket
from collections.abc import Sequence

from lil_tf.command import Parser, run_command, whole_number
from lil_tf.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("ui", __doc__)
    parser.add_argument("--run", help="the output of fit (default: the shipped model)")
    parser.add_argument(
        "--host", default="127.0.0.1", help="address to listen on (default: %(default)s)"
    )
    parser.add_argument(
        "--port", type=whole_number, default=8600, help="0 takes a free one (default: %(default)s)"
    )
    parser.add_argument("--encoder-weights", metavar="FILE", help="VGG16's weights")
    return run_command(parser, _serve, argv)


def _serve(flags: argparse.Namespace) -> None:
    if importlib.util.find_spec("flask") is None:
        raise InputError('the page needs Flask: pip install "flask>=3.1"')
    from werkzeug.serving import make_server

    from lil_tf.inference.captioner import encoder_of
    from lil_tf.models.runs import load_run
    from serving.ui.app import make_app

    with _listen(flags.host, flags.port) as listener:
        address, port = listener.getsockname()[:2]
        run = load_run(flags.run)
        app = make_app(run, encoder_of(run, flags.encoder_weights), {flags.host, address})
        logging.getLogger("werkzeug").setLevel(logging.WARNING)  # No line for each request.
        server = make_server(address, port, app, threaded=True, fd=listener.fileno())
        print(f"http://{f'[{address}]' if ':' in address else address}:{port}/", flush=True)
        server.serve_forever()


def _listen(host: str, port: int) -> socket.socket:
    """Takes the port before the model loads, so that a busy one is reported at once."""
    if not 0 <= port <= 65535:
        raise InputError(f"--port is {port}; it must be from 0 to 65535")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        raise InputError(
            f"cannot listen on {host} port {port}: {error.strerror}. Try another --port or --host."
        ) from None
