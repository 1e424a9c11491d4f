import base64
import io
import shutil
import socket
import threading
from pathlib import Path
from queue import Queue

import pytest
from PIL import Image

from lil_tf import Captioner
from lil_tf.limits import MAX_PHOTO_BYTES
from lil_tf.models.runs import load_run
from serving.ui import main
from tests.captioning import every_word_linked, one_encoder, photo, random_run, shared_encoder  # noqa: F401

pytest.importorskip("flask", reason="the page needs the ui extra")

from werkzeug.serving import BaseWSGIServer  # noqa: E402

from serving.ui.app import make_app  # noqa: E402

_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return random_run(tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="module")
def server(run):
    """The command itself, on a thread."""
    started, serve_forever = Queue(), BaseWSGIServer.serve_forever
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            BaseWSGIServer, "serve_forever", lambda self: (started.put(self), serve_forever(self))
        )
        thread = threading.Thread(target=main, args=[["--run", run, "--port", "0"]], daemon=True)
        thread.start()
        server = started.get(timeout=120)
    yield server
    server.shutdown()
    thread.join()


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="the browser test needs Playwright")
    found = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    path = found or pytest.skip("the browser test needs chromium on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_OFFLINE)


@pytest.fixture
def page(browser, server):
    """Fails its test if the page raises an error or asks another server for anything."""
    home, requested, errors = f"http://127.0.0.1:{server.port}/", [], []
    with browser.new_page() as page:
        page.set_default_timeout(120_000)
        page.on("request", lambda request: requested.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(home)
        yield page
    assert not errors and all(url.startswith((home, "data:")) for url in requested)


def wait_for_cards(page):
    page.locator(".card").first.wait_for()
    page.locator("[aria-busy]").last.wait_for(state="detached")


@pytest.mark.usefixtures("every_word_linked")
def test_photos_are_described_and_a_word_lights_its_object(page, run, tmp_path):
    (tmp_path / "bad.jpg").write_text("<html>")
    with open(tmp_path / "huge.jpg", "wb") as file:
        file.truncate(MAX_PHOTO_BYTES + 1)
    good = shutil.copy(photo("coffee.png"), tmp_path / "<script>.jpg")
    page.set_input_files("#files", [tmp_path / "bad.jpg", tmp_path / "huge.jpg", good])
    wait_for_cards(page)

    captioner = Captioner.load(run)
    (expected,) = captioner.describe(good)
    assert page.locator(".name").all_inner_texts() == ["bad.jpg", "huge.jpg", "<script>.jpg"]
    bad, huge, caption = page.locator(".caption").all_inner_texts()
    assert bad.startswith("not a photo") and huge.startswith("too large")
    assert caption == expected.caption
    assert page.locator(".phrase").all_inner_texts() == [each.phrase for each in expected.objects]

    page.get_by_text("Long").click()
    (expected,) = captioner.describe(good, length="long")
    assert page.locator(".described .caption").inner_text() == expected.caption != caption
    assert page.locator(".card :is(script, b)").count() == 0

    linked = {word.object: at for at, word in enumerate(expected.words)}
    for action, (slot, position) in zip(["hover", "focus"], list(linked.items())[:2], strict=True):
        getattr(page.locator(".word").nth(position), action)()
        box, frame = (page.locator(part).bounding_box() for part in (".box.lit", ".described img"))
        left, top = (
            (box["x"] - frame["x"]) / frame["width"],
            (box["y"] - frame["y"]) / frame["height"],
        )
        edges = (
            left,
            top,
            left + box["width"] / frame["width"],
            top + box["height"] / frame["height"],
        )
        assert edges == pytest.approx(expected.objects[slot].box, abs=0.01)
    page.locator("h1").hover()
    assert page.locator(".lit").count() == 0


def test_a_file_can_be_dropped_anywhere(page):
    transfer = page.evaluate_handle(
        "() => { const it = new DataTransfer(); it.items.add(new File([], 'a.jpg')); return it }"
    )
    page.dispatch_event("h1", "drop", {"dataTransfer": transfer})
    wait_for_cards(page)
    assert page.locator(".failed .caption").inner_text() == "the file is empty"


def test_the_default_address_is_loopback(server):
    assert server.socket.getsockname()[0] == "127.0.0.1"


def test_the_preview_is_upright_and_small(server):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6  # Orientation: turned by a quarter.
    Image.new("RGB", (2048, 100), "white").save(file, "JPEG", exif=exif)
    reply = server.app.test_client().post("/describe", data=file.getvalue()).json
    assert Image.open(io.BytesIO(base64.b64decode(reply["preview"].split(",")[1]))).size == (
        50,
        1024,
    )


@pytest.mark.parametrize(
    ("listening", "headers", "allowed"),
    [
        ("127.0.0.1", {"Host": "127.0.0.1:8600", "Origin": "http://127.0.0.1:8600"}, True),
        ("127.0.0.1", {"Host": "localhost:9000"}, True),
        ("::1", {"Host": "[::1]:8600"}, True),
        ("Desk.example", {"Host": "desk.example:8600"}, True),
        ("0.0.0.0", {"Host": "192.0.2.1:8600"}, True),
        ("0.0.0.0", {"Host": "other.example:8600"}, False),
        ("127.0.0.1", {"Host": "192.0.2.1:8600"}, False),
        ("127.0.0.1", {"Host": "localhost.example", "Origin": "http://localhost.example"}, False),
        ("127.0.0.1", {"Host": "localhost:8600", "Origin": "http://other.example"}, False),
        ("127.0.0.1", {"Host": "localhost:8600", "Origin": "http://localhost:9000"}, False),
        ("127.0.0.1", {"Host": "localhost:8600", "Origin": "null"}, False),
    ],
)
def test_other_sites_are_refused(run, listening, headers, allowed):
    client = make_app(load_run(run), shared_encoder(), {listening}).test_client()  # No socket.
    assert client.get("/", headers=headers).status_code == (200 if allowed else 403)
    assert client.post("/describe", headers=headers).status_code == (422 if allowed else 403)


def test_an_oversized_upload_is_refused_unread(server):
    body = io.BytesIO(b"photo")
    claimed = {"CONTENT_LENGTH": str(MAX_PHOTO_BYTES + 1)}
    reply = server.app.test_client().post("/describe", input_stream=body, environ_overrides=claimed)
    assert (reply.status_code, reply.json, body.tell()) == (
        413,
        {"error": "too large: over 200 MiB"},
        0,
    )


def test_a_run_without_length_classes_offers_one_length(tmp_path):
    run = load_run(random_run(tmp_path, model="nic", length_classes=False))
    client = make_app(run, shared_encoder(), set()).test_client()
    assert client.get("/").text.count('type="radio"') == 1
    reply = client.post("/describe", data=Path(photo("brick.png")).read_bytes())
    assert list(reply.json["captions"]) == ["any"]


def test_a_port_that_cannot_be_had_is_explained(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert main(["--port", str(taken.getsockname()[1])]) == 1
    assert "Try another --port" in capsys.readouterr().err
    assert main(["--port", "70000"]) == 1
    assert "from 0 to 65535" in capsys.readouterr().err
