"""The page's server: one photo in, its preview and its description at each length out."""

import base64
import ipaddress
import shutil
import threading
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

import tensorflow as tf
from flask import Flask, Response, abort, render_template, request
from werkzeug.exceptions import HTTPException

from lil_tf.inference.decoder import Decoder
from lil_tf.inference.grounding import Grounder
from lil_tf.limits import MAX_PHOTO_BYTES
from lil_tf.models.runs import Run
from lil_tf.settings import LENGTHS, Decoding
from lil_tf.vision.decoding import TOO_MANY_BYTES, decode_photo
from lil_tf.vision.encoder import Encoder
from lil_tf.vision.encoding import Encoding

_PREVIEW_SIDE = 1024
_POLICY = "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'"


def make_app(run: Run, encoder: Encoder, hosts: Collection[str]) -> Flask:
    """`hosts` are the name and the address that the server listens on."""
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MAX_PHOTO_BYTES
    grounder = Grounder(run, Decoder(run.model, run.vocabulary))
    lengths = LENGTHS if run.architecture.length_classes else LENGTHS[:1]
    one_at_a_time = threading.Lock()  # A large photo takes gigabytes to decode.

    @app.before_request
    def refuse_other_sites() -> None:
        # Any page that the user has open can post here, or point its own name at this address.
        if not _is_ours(request.host, hosts):
            abort(403, "the Host header does not name this server")
        if request.origin not in (None, f"http://{request.host}"):
            abort(403, "requests from other sites are refused")

    @app.after_request
    def forbid_outside_content(response: Response) -> Response:
        response.headers["Content-Security-Policy"] = _POLICY
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    @app.errorhandler(HTTPException)
    def explain(error: HTTPException) -> tuple[dict[str, Any], int]:
        reason = TOO_MANY_BYTES if error.code == 413 else error.description
        return {"error": reason}, error.code or 500

    @app.get("/")
    def page() -> str:
        return render_template(
            "page.html", lengths=lengths, max_bytes=MAX_PHOTO_BYTES, too_large=TOO_MANY_BYTES
        )

    @app.post("/describe")
    def describe() -> dict[str, Any]:
        """The body is the photo. Its name stays in the browser."""
        with TemporaryDirectory() as folder:
            path = Path(folder, "photo")
            with path.open("wb") as file:
                shutil.copyfileobj(request.stream, file)
            with one_at_a_time:
                (features,) = Encoding(encoder).each([str(path)])
                if isinstance(features, str):
                    abort(422, features)
                captions = {}
                for length in lengths:
                    caption, words = grounder.caption(features, Decoding(length=length))
                    captions[length] = {"text": caption.text, "words": list(map(asdict, words))}
                return {
                    "preview": _preview(path.read_bytes()),
                    "objects": list(map(asdict, grounder.objects(features))),
                    "captions": captions,
                }

    return app


def _is_ours(header: str, hosts: Collection[str]) -> bool:
    try:
        name = urlsplit(f"//{header}").hostname or ""
        if name == "localhost" or name in map(str.lower, hosts):
            return True
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return "0.0.0.0" in hosts or "::" in hosts  # Listening everywhere, so any address may be ours.


def _preview(content: bytes) -> str:
    """The pixels that the model saw. Browsers turn some formats differently, off their boxes."""
    pixels, _ = decode_photo(tf.constant(content))
    shrink = max(1, max(pixels.shape[:2]) / _PREVIEW_SIDE)
    size = [max(1, round(side / shrink)) for side in pixels.shape[:2]]
    jpeg = tf.io.encode_jpeg(tf.saturate_cast(tf.image.resize(pixels, size, "area"), tf.uint8))
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.numpy()).decode()}"
