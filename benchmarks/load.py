"""Loads the local server from several clients while a new version is published.

Every reply is compared with what the same server answered for that photo when it was idle.
"""

import argparse
import itertools
import random
import sys
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import psutil

from benchmarks.local_server import local_server
from lil_tf.command import Parser, run_command
from lil_tf.errors import InputError
from serving.client import Client, Reply

_JUNK_SHARE = 0.05
_DISTINCT_FEATURES = 100
_DISTINCT_PHOTOS = 8


class _Request(NamedTuple):
    kind: str
    rows: list[Any]
    expected: list[Reply | None]  # None for a row that must fail.


class _Outcome(NamedTuple):
    seconds: float
    wrong_rows: int
    version: int | None
    server_megabytes: float


def main(argv: Sequence[str] | None = None) -> int:
    parser = Parser("load", __doc__)
    add = parser.add_argument
    add("--export", required=True, metavar="DIR", help="one version, such as models/lil/1")
    add("--features", required=True, metavar="FILE.npz")
    add("--photos", required=True, metavar="DIR", help="a folder of .jpg files")
    add("--requests", type=int, default=10_000)
    add("--clients", type=int, default=8)
    add("--photo-share", type=float, default=0.01)
    return run_command(parser, _measure, argv)


def _measure(flags: argparse.Namespace) -> int:
    from lil_tf.exporting.publishing import publish_version

    with ExitStack() as stack:
        base = stack.enter_context(TemporaryDirectory())
        publish_version(Path(flags.export), base)
        target, server = stack.enter_context(local_server(base))
        clients = [stack.enter_context(Client(target)) for _ in range(flags.clients)]
        requests = _draw_requests(clients[0], flags)
        outcomes: dict[int, _Outcome] = {}
        tickets = itertools.count()

        def keep_asking(client: Client) -> None:
            while (index := next(tickets)) < len(requests):
                if index == len(requests) // 4:
                    publish_version(Path(flags.export), base)
                outcomes[index] = _send(client, requests[index], server)

        start = time.perf_counter()
        with ThreadPoolExecutor(flags.clients) as pool:
            list(pool.map(keep_asking, clients))
        seconds = time.perf_counter() - start
    return _report(requests, [outcomes[index] for index in range(len(requests))], seconds)


def _draw_requests(client: Client, flags: argparse.Namespace) -> list[_Request]:
    from lil_tf.data.feature_file import read_feature_file

    features = itertools.islice(read_feature_file(flags.features).values(), _DISTINCT_FEATURES)
    paths = sorted(Path(flags.photos).glob("*.jpg"))[:_DISTINCT_PHOTOS]
    if not paths:
        raise InputError(f"{flags.photos} has no .jpg file")
    from_features = [_Request("features", [row], [*_ask(client, [row])]) for row in features]
    photos = [path.read_bytes() for path in paths]
    from_photos = [_Request("photo", [row], [*_ask(client, [row])]) for row in photos]

    good = from_features[0]
    not_finite = good.rows[0]._replace(image=good.rows[0].image * np.nan)
    junk = [
        _Request("junk", [not_finite, *good.rows], [None, *good.expected]),
        _Request("junk", [photos[0][: len(photos[0]) // 2]], [None]),
        _Request("junk", [b"<html>Not found</html>"], [None]),
    ]
    draw = random.Random(0)
    requests = draw.choices(junk, k=round(_JUNK_SHARE * flags.requests))
    requests += draw.choices(from_photos, k=round(flags.photo_share * flags.requests))
    requests += draw.choices(from_features, k=flags.requests - len(requests))
    draw.shuffle(requests)
    return requests


def _ask(client: Client, rows: list[Any]) -> list[Reply]:
    return client.caption(rows) if isinstance(rows[0], bytes) else client.caption_features(rows)


def _send(client: Client, request: _Request, server: psutil.Process) -> _Outcome:
    start = time.perf_counter()
    replies = _ask(client, request.rows)
    seconds = time.perf_counter() - start
    right = list(map(_is_right, replies, request.expected))
    return _Outcome(seconds, right.count(False), replies[0].version, server.memory_info().rss / 1e6)


def _is_right(reply: Reply, expected: Reply | None) -> bool:
    if expected is None:
        return bool(reply.error) and not reply.caption
    close = abs(reply.log_prob - expected.log_prob) < 1e-3
    return not reply.error and reply.caption == expected.caption and close


def _report(requests: list[_Request], outcomes: list[_Outcome], seconds: float) -> int:
    print("| Requests | Count | p50, ms | p99, ms | Wrong rows |\n|---|---|---|---|---|")
    for kind in "features", "photo", "junk", "all":
        own = [o for r, o in zip(requests, outcomes, strict=True) if kind in (r.kind, "all")]
        if own:
            p50, p99 = np.percentile([1000 * outcome.seconds for outcome in own], [50, 99])
            wrong = sum(outcome.wrong_rows for outcome in own)
            print(f"| {kind} | {len(own):,} | {p50:.0f} | {p99:.0f} | {wrong} |")
    versions = Counter(outcome.version for outcome in outcomes)
    tenths = np.array_split([outcome.server_megabytes for outcome in outcomes], 10)
    print(f"\n{len(requests) / seconds:.1f} requests/s over {seconds:.0f} s")
    print("Requests by version:", dict(versions))
    print("Server's peak MB in each tenth:", *(f"{tenth.max(initial=0):.0f}" for tenth in tenths))
    if 2 not in versions:
        print("The new version never answered. Send more --requests.", file=sys.stderr)
    return int(2 not in versions or any(outcome.wrong_rows for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
