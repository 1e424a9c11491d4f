"""Keeps other sites away from the page's server, and the page away from them."""

import ipaddress
from collections.abc import Collection
from urllib.parse import urlsplit

from flask import Flask, Response, abort, request

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",  # An <img> elsewhere sends no Origin.
    "X-Content-Type-Options": "nosniff",
}


def guard(app: Flask, hosts: Collection[str]) -> None:
    """`hosts` are the name and the address that the server listens on."""

    @app.before_request
    def refuse_other_sites() -> None:
        # Any page that the user has open can post here, or point its own name at this address.
        if not _is_ours(request.host, hosts):
            abort(403, "the Host header does not name this server")
        if request.origin not in (None, f"http://{request.host}"):
            abort(403, "requests from other sites are refused")

    @app.after_request
    def forbid_outside_content(response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Cache-Control", "no-store")
        return response


def _is_ours(header: str, hosts: Collection[str]) -> bool:
    try:
        name = urlsplit(f"//{header}").hostname or ""
        if name == "localhost" or name in map(str.lower, hosts):
            return True
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return "0.0.0.0" in hosts or "::" in hosts  # Listening everywhere, so any address may be ours.
