"""What the load test sends: good rows, junk, calls that are too large, and calls given up."""

import io
import itertools
import random
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import grpc
import numpy as np
import tensorflow as tf
from PIL import Image
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from lil_tf.data.feature_file import read_feature_file
from lil_tf.errors import InputError
from serving.client import Client, Reply
from serving.local.api import MAX_ROWS

_SHARES = {"junk": 0.05, "oversized": 0.02, "cancelled": 0.02}
_DISTINCT_FEATURES = 100
_DISTINCT_PHOTOS = 24
_PHOTOS_IN_A_LONG_CALL = 256
_PATIENCE = 0.2  # Seconds before a caller gives up.


class Answer(NamedTuple):
    wrong_rows: int
    version: int | None = None


class Request(NamedTuple):
    kind: str
    send: Callable[[], Answer]


class Traffic:
    """`client` behaves well. `channel` carries the calls that our client would never make."""

    def __init__(self, client: Client, channel: grpc.Channel, photo_folder: str) -> None:
        paths = sorted(Path(photo_folder).glob("*.jpg"))[:_DISTINCT_PHOTOS]
        if not paths:
            raise InputError(f"{photo_folder} has no .jpg file")
        self._photos = [path.read_bytes() for path in paths]
        self._client, self._predict = client, PredictionServiceStub(channel).Predict

    def draw(self, count: int, feature_file: str | None, photo_share: float) -> list[Request]:
        """Asks the idle server for the right answers. Without features, good rows are photos."""
        draw = random.Random(0)
        photo = self._photos[0]
        sends: dict[str, list[Callable[[], Answer]]] = {
            "junk": [
                self._mixed([photo[: len(photo) // 2]], photo),
                self._mixed([b"<html>Not found</html>", b""]),
            ],
            "oversized": [self._too_many_rows, self._mixed([_too_many_pixels()], photo)],
            "cancelled": [self._cancelled, self._expired],
        }
        counts = {kind: max(2, round(share * count)) for kind, share in _SHARES.items()}
        good = max(0, count - sum(counts.values()))
        counts["photo"] = min(good, round(photo_share * count)) if feature_file else good
        sends["photo"] = [self._mixed([], row) for row in self._photos[: counts["photo"]]]
        if feature_file:
            rows = list(
                itertools.islice(read_feature_file(feature_file).values(), _DISTINCT_FEATURES)
            )
            counts["features"] = good - counts["photo"]
            sends["features"] = [self._mixed([], row) for row in rows]
            not_finite = rows[0]._replace(image=rows[0].image * np.nan)
            sends["junk"].append(self._mixed([not_finite], rows[0]))
        requests = [
            Request(kind, send)
            for kind, number in counts.items()
            for send in itertools.islice(itertools.cycle(sends[kind]), number)
        ]
        draw.shuffle(requests)
        return requests

    def start_long_call(self, timeout: float | None = None) -> Any:
        return self._predict.future(_request(self._photos[:1] * _PHOTOS_IN_A_LONG_CALL), timeout)

    def _mixed(self, bad: list[Any], *good: Any) -> Callable[[], Answer]:
        expected = self._ask(good) if good else []
        return partial(self._judge, [*bad, *good], [None] * len(bad) + [*expected])

    def _ask(self, rows: Sequence[Any]) -> list[Reply]:
        client = self._client
        return client.caption(rows) if isinstance(rows[0], bytes) else client.caption_features(rows)

    def _judge(self, rows: list[Any], expected: Sequence[Reply | None]) -> Answer:
        replies = self._ask(rows)
        return Answer(list(map(_is_right, replies, expected)).count(False), replies[-1].version)

    def _too_many_rows(self) -> Answer:
        call = self._predict.future(_request([b""] * (MAX_ROWS + 1)))
        return Answer(int(call.code() != grpc.StatusCode.INVALID_ARGUMENT))

    def _cancelled(self) -> Answer:
        call = self.start_long_call()
        time.sleep(_PATIENCE)
        return Answer(int(not call.cancel()))

    def _expired(self) -> Answer:
        code = self.start_long_call(_PATIENCE).code()
        return Answer(int(code != grpc.StatusCode.DEADLINE_EXCEEDED))


def _request(photos: list[bytes]) -> Any:
    tensor = tf.make_tensor_proto(np.array(photos, object))
    return PredictRequest(model_spec={"name": "lil"}, inputs={"image_bytes": tensor})


def _too_many_pixels() -> bytes:
    Image.new("1", (12_000, 12_000)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _is_right(reply: Reply, expected: Reply | None) -> bool:
    """`expected` is None for a row that must fail."""
    if expected is None:
        return bool(reply.error) and not reply.caption
    close = abs(reply.log_prob - expected.log_prob) < 1e-3
    return not reply.error and reply.caption == expected.caption and close
