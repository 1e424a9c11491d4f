"""The page's routes. It asks for one photo at a time, so the server has no work of its own."""

import base64
import io
import secrets
from collections.abc import Callable, Collection
from dataclasses import asdict
from typing import Any

from flask import Flask, Response, abort, make_response, render_template, request, send_file
from werkzeug.exceptions import HTTPException

from lil_tf.captions.results import caption_problem
from lil_tf.errors import InputError
from lil_tf.inference.captioner import Captioner, PhotoDescription
from lil_tf.limits import MAX_PHOTO_BYTES
from lil_tf.review.album import Album, ChangedElsewhere
from lil_tf.review.downloads import DOWNLOADS, download
from lil_tf.review.guards import guard
from lil_tf.review.looking import Describer, file_version, preview
from lil_tf.vision.contents import Unreadable
from lil_tf.vision.pixels import TOO_MANY_BYTES

_COOKIE = "lil-tf-browser"
_COOKIE_SECONDS = 365 * 24 * 3600

_Reply = dict[str, Any]


def make_app(
    captioner: Captioner,
    hosts: Collection[str],
    album_of: Callable[[str], Album],
    folder: str | None = None,
) -> Flask:
    """`album_of` gives a browser's album. `folder` names it, if it outlasts the server."""
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = MAX_PHOTO_BYTES
    guard(app, hosts)
    _explain_errors(app)
    describer = Describer(captioner)

    def album() -> Album:
        return album_of(request.cookies.get(_COOKIE, ""))

    def named_photo() -> tuple[str, str]:
        name = request.args.get("name", "")
        return name, album().path(name) or abort(404, "there is no such photo: reload the page")

    @app.get("/")
    def page() -> Response:
        response = make_response(
            render_template(
                "page.html",
                lengths=captioner.lengths,
                folder=folder,
                downloads=DOWNLOADS,
                max_bytes=MAX_PHOTO_BYTES,
                too_large=TOO_MANY_BYTES,
            )
        )
        browser = request.cookies.get(_COOKIE) or secrets.token_hex(16)
        response.set_cookie(_COOKIE, browser, _COOKIE_SECONDS, httponly=True, samesite="Lax")
        return response

    @app.get("/photos")
    def list_photos() -> _Reply:
        own = album()
        return {"album": own.id, "length": own.length, "photos": list(map(vars, own.entries()))}

    @app.post("/photos")
    def add_photo() -> _Reply:
        content = request.get_data()
        preview(content)  # What is not a photo stays out of the folder.
        rank = request.args.get("rank", 0, type=int)
        return {"photo": album().add(request.args.get("name", ""), content, rank)}

    @app.get("/photos/preview")
    def show_photo() -> Response:
        _, path = named_photo()
        version = f"{album().id}-{file_version(path)}"
        unchanged = version in request.if_none_match
        response = Response(status=304) if unchanged else Response(preview(path))
        response.mimetype, response.headers["Cache-Control"] = "image/jpeg", "private, no-cache"
        response.set_etag(version)
        return response

    @app.post("/photos/describe")
    def describe_photo() -> _Reply:
        (name, path), length = named_photo(), _field("length", str)
        if length not in captioner.lengths:
            abort(400, f"this model has no length {length!r}: reload the page")
        found = describer.describe(describer.features_of_file(path), length)
        result = {"caption": found.caption, "confidence": found.confidence}
        return {
            "photo": album().draft(name, length, result, _field("replace", bool)),
            "seen": {"length": length, "objects": found.objects, **_caption(found)},
        }

    @app.post("/photos/review")
    def review_photo() -> _Reply:
        name, text = named_photo()[0], _field("text", str)
        if problem := caption_problem(text) if text.strip() else "is empty":
            abort(400, f"the caption {problem}")
        was, reviewed = _field("was", str | None), _field("reviewed", bool)
        return {"photo": album().review(name, text, was, reviewed)}

    @app.post("/photos/remove")
    def remove_photo() -> _Reply:
        return {"photo": album().set_removed(named_photo()[0], _field("removed", bool))}

    @app.get("/download/<name>")
    def download_captions(name: str) -> Response:
        if name not in DOWNLOADS:
            abort(404)
        file = io.BytesIO(download(name, album().results()))
        return send_file(file, as_attachment=True, download_name=name)

    @app.post("/describe")
    def describe() -> _Reply:
        """For scripts: the body is a photo, which is described at each length and not kept."""
        content = request.get_data()
        features = describer.features(content)
        found = {length: describer.describe(features, length) for length in captioner.lengths}
        return {
            "preview": f"data:image/jpeg;base64,{base64.b64encode(preview(content)).decode()}",
            "objects": found[captioner.lengths[0]].objects,
            "captions": {length: _caption(each) for length, each in found.items()},
        }

    return app


def _explain_errors(app: Flask) -> None:
    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> tuple[_Reply, int]:
        reason = TOO_MANY_BYTES if error.code == 413 else error.description
        return {"error": reason}, error.code or 500

    @app.errorhandler(Unreadable)
    @app.errorhandler(InputError)
    def unusable(error: Exception) -> tuple[_Reply, int]:
        return {"error": str(error)}, 422

    @app.errorhandler(ChangedElsewhere)
    def overtaken(error: ChangedElsewhere) -> tuple[_Reply, int]:
        change = "was removed" if error.entry.removed else f"now says “{error.entry.text or ''}”"
        return {"error": f"changed elsewhere: it {change}", "photo": error.entry}, 409


def _field(name: str, kind: Any) -> Any:
    body = request.get_json()
    if not isinstance(body, dict) or not isinstance(body.get(name), kind):
        abort(400, f'the request has no usable "{name}"')
    return body.get(name)


def _caption(found: PhotoDescription) -> _Reply:
    words = list(map(asdict, found.words))
    return {"text": found.caption, "words": words, "confidence": found.confidence}
