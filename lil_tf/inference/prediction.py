"""Results, in the layout of a results file, for many photos or records."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from tqdm import tqdm

from lil_tf.errors import InputError
from lil_tf.features import PhotoFeatures, stack
from lil_tf.inference.decoder import Decoder
from lil_tf.inference.results import Result
from lil_tf.settings import Decoding
from lil_tf.vision.encoder import Encoder
from lil_tf.vision.encoding import Encoding
from lil_tf.vision.files import FoundPhoto, find_photos

_log = logging.getLogger("lil_tf")


class Photo(NamedTuple):
    image_id: int | str
    features: PhotoFeatures


class PhotoFiles:
    """Encodes files as it is iterated. An unreadable one is named, counted and passed over."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._found = find_photos(paths)
        if not self._found:
            raise InputError(f"there are no photos in {', '.join(paths)}")
        if len({photo.name for photo in self._found}) < len(self._found):
            # Equal names from different folders would not say which photo a caption is for.
            self._found = [FoundPhoto(path, path) for _, path in dict.fromkeys(self._found)]
        self.failures = 0

    def encode(self, encoder: Encoder, progress: bool = True) -> Iterator[Photo]:
        encoded = Encoding(encoder).each(photo.path for photo in self._found)
        bar = tqdm(self._found, unit="photo", leave=False, disable=None if progress else True)
        for photo, features in zip(bar, encoded, strict=True):
            if isinstance(features, str):
                self.failures += 1
                with tqdm.external_write_mode():
                    _log.warning("skipped %s: %s", printable(photo.path), features)
            else:
                yield Photo(photo.name, features)


def printable(name: str) -> str:
    """A file name on one line, with tabs and control characters spelled out."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in name)


def predict(
    decoder: Decoder, photos: Iterable[Photo], decoding: Decoding, n_best: int, batch_size: int
) -> Iterator[Result]:
    remaining = iter(photos)
    while batch := list(islice(remaining, batch_size)):
        found = decoder.captions(stack([photo.features for photo in batch]), decoding)
        for photo, captions in zip(batch, found, strict=True):
            rows: list[dict[str, Any]] = [
                {"caption": caption.text, "log_prob": round(caption.log_prob, 4)}
                for caption in captions[:n_best]
            ]
            others = {"n_best": rows} if n_best > 1 else {}
            yield {"image_id": photo.image_id, **rows[0], **others}
