"""Chromium, for the page's tests."""

import shutil
from contextlib import ExitStack

import pytest

from tests.review.reviewing import FakeCaptioner, serving

_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    pytest.importorskip("flask", reason="the page needs the ui extra")
    api = pytest.importorskip("playwright.sync_api", reason="the browser test needs Playwright")
    found = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    path = found or pytest.skip("the browser test needs chromium on the PATH")
    api.expect.set_options(timeout=12_000)
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_OFFLINE)


@pytest.fixture
def visit(browser):
    """visit(*flags) starts `lil-tf ui` and opens its page.

    The test fails if the page raises an error or asks another server for anything.
    """
    faults = []
    with ExitStack() as stack:

        def open_page(*flags, captioner=None, **options):
            server = stack.enter_context(serving(*flags, captioner=captioner))
            home = f"http://127.0.0.1:{server.port}/"
            page = stack.enter_context(browser.new_context(**options)).new_page()
            page.set_default_timeout(12_000)
            page.on(
                "request",
                lambda sent: (
                    home in sent.url[: len(home) + len("blob:")] or faults.append(sent.url)
                ),
            )
            page.on("pageerror", lambda error: faults.append(error))
            page.goto(home)
            return page

        yield open_page
    assert not faults


@pytest.fixture
def model():
    return FakeCaptioner()


@pytest.fixture
def open_page(visit, model):
    return lambda *flags, **options: visit(*flags, captioner=model, **options)
