"""What the page's tests share: a stand-in for the model, small photos, and the command."""

import io
import json
import threading
from contextlib import contextmanager
from queue import Queue
from types import SimpleNamespace

import pytest
from PIL import Image

from lil_tf import Captioner
from lil_tf.cli.ui import main
from lil_tf.inference.grounding import DetectedObject, Word
from lil_tf.vision.contents import read_photo

BOXES = [(0.1, 0.2, 0.6, 0.9), (0.1, 0.2, 0.5, 0.5), (0.11, 0.21, 0.3, 0.4), (0.97, 0.97, 1, 1)]


class FakeCaptioner:
    """Reads a photo's number from its red, and is that many per cent sure. 0 has no objects."""

    lengths = ("any", "short", "long")
    has_lexicon = False

    def __init__(self):
        self.encoded, self.failure = 0, None
        self.permits = threading.Semaphore(10**6)  # A test takes these away to hold work back.

    def encode(self, photos):
        for photo in photos:
            self.permits.acquire()
            self.encoded += 1
            content = photo if isinstance(photo, bytes) else read_photo(photo)
            try:
                yield self.failure or Image.open(io.BytesIO(content)).getpixel((0, 0))[0]
            except OSError:
                yield "not a photo"

    def stream(self, photos, objects, length, keywords, prepend="", append=""):
        for number in photos:
            caption = prepend + caption_of(number, length) + append
            found = [DetectedObject("dog", 0.9, box, "a <b>dog</b>") for box in BOXES if number]
            words = [
                Word(text=text, object=slot if found else None, start=caption.index(text))
                for slot, text in enumerate(["Dog", "<b>"])
            ]
            yield SimpleNamespace(
                error=None,
                caption=caption,
                objects=found,
                words=words,
                confidence=number / 100,
                keywords=(),
            )


def caption_of(number, length="any"):
    return f"🐕 Dog {number}, <b>{' on and on' * 30 * (length == 'long')}."


def png(number, size=(64, 48)):
    file = io.BytesIO()
    Image.new("RGB", size, (number, 120, 160)).save(file, "PNG")
    return file.getvalue()


def fill(folder, **numbers):
    for stem, number in numbers.items():
        (folder / f"{stem}.png").write_bytes(png(number))


def saved(folder):
    return list(map(json.loads, (folder / "metadata.jsonl").read_bytes().splitlines()))


def save(folder, rows):
    (folder / "metadata.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


@contextmanager
def serving(*flags, captioner=None):
    """The command itself, on a thread. Yields its server."""
    from werkzeug.serving import BaseWSGIServer

    started, serve_forever = Queue(), BaseWSGIServer.serve_forever
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            BaseWSGIServer,
            "serve_forever",
            lambda self: (started.put(self), serve_forever(self, poll_interval=0.02)),
        )
        if captioner:
            patch.setattr(Captioner, "load", lambda run, encoder_weights: captioner)
        thread = threading.Thread(target=main, args=[[*flags, "--port", "0"]], daemon=True)
        thread.start()
        server = started.get(timeout=120)
    try:
        yield server
    finally:
        server.shutdown()
        thread.join()
