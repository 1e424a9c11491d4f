"""What results are scored against: a split of records, or captions as `prepare` reads them."""

import logging
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from lil_tf import storage
from lil_tf.captions.columns import ColumnFlags
from lil_tf.captions.entries import Caption, Skipped, excerpt
from lil_tf.captions.names import looks_like_photo, match_names, path_parts
from lil_tf.data.captions import read_captions
from lil_tf.data.records import MANIFEST, Records
from lil_tf.data.splits import split_named
from lil_tf.errors import InputError
from lil_tf.settings import PLAIN_KIND
from lil_tf.vision.shards import photos_at

ALL = "all"


class ScoredPhoto(NamedTuple):
    """A record without its feature vectors, which would fill the memory."""

    name: str
    image_id: int | str
    references: list[str]
    boxes: np.ndarray = np.zeros((0, 4))  # [K, 4]
    labels: np.ndarray = np.zeros(0, int)  # [K]


class References(NamedTuple):
    photos: list[ScoredPhoto]
    part: str  # For messages: "the test split", or "the references".
    detected: bool  # Whether a detector has seen the photos.


def holds_records(path: str) -> bool:
    """Finished or not."""
    names = tf.io.gfile.listdir(path) if tf.io.gfile.isdir(path) else []
    if any(name.endswith(".tfrecord") for name in names):
        return True
    return MANIFEST in names and b"lil-tf" in storage.read_bytes(storage.join(path, MANIFEST))


def of_records(folder: str, split: str | None, kind: str | None = None) -> References:
    records, split = Records.open(folder), split or "test"
    splits = list(records.splits) if split == ALL else [split]
    kinds = [own for name in splits for photo in records.read_words(name) for own, _ in photo]
    kind = _kind_among(kinds, kind, folder)
    photos = {
        r.name: ScoredPhoto(r.name, r.image_id, own, r.features.boxes, r.features.labels)
        for name in splits
        for r in records.read(name)
        if (own := r.of_kind(kind).captions)
    }
    return References(list(photos.values()), _part(split), detected=True)


def of_captions(
    path: str,
    split: str | None,
    kind: str | None,
    encoding: str,
    flags: ColumnFlags,
    ids: Iterable[str],
    images: str,
) -> References:
    """`ids` are the results'. Where no photos are at hand, they show which column names photos."""
    files = list(photos_at(images or path)) if images or tf.io.gfile.isdir(path) else []
    known = files or [name if looks_like_photo(name) else f"{name}.jpg" for name in ids]
    captions, skipped = read_captions(path, encoding, flags, known)
    skipped += [Skipped("captions with no words", c.place) for c in captions if not _has_words(c)]
    for reason, count in Counter(reason for reason, _ in skipped).items():
        example = next(item for own, item in skipped if own == reason)
        logging.getLogger("lil_tf").warning(f"Skipped {reason}: {count:,}, such as {example}")
    if not (captions := list(filter(_has_words, captions))):
        raise InputError(f"found no usable caption in {path}")

    splits = [c.split and split_named(c.split, f"{path}, {c.place}") for c in captions]
    split = split or ("test" if "test" in splits else ALL)
    if split != ALL:
        split = split_named(split, "--split")
        _require(split, splits, f"{path} has no {split} split", "--split all")
        captions = [caption for caption, own in zip(captions, splits, strict=True) if own == split]
    kind = _kind_among([caption.kind or PLAIN_KIND for caption in captions], kind, path)
    captions = [caption for caption in captions if (caption.kind or PLAIN_KIND) == kind]

    written = dict.fromkeys(caption.photo for caption in captions)
    found = match_names((w for w in written if files or not looks_like_photo(w)), known)
    photos: dict[str, ScoredPhoto] = {}
    for caption in captions:
        if not isinstance(name := found.get(caption.photo), str):
            name = "/".join(path_parts(caption.photo))
        image_id = name if caption.image_id is None else caption.image_id
        photos.setdefault(name, ScoredPhoto(name, image_id, [])).references.append(caption.text)
    return References(list(photos.values()), _part(split), detected=False)


def _kind_among(kinds: list[str], asked: str | None, path: str) -> str:
    """Kinds never mix: a short caption would score badly against descriptions."""
    kind = asked.strip().casefold() if asked else PLAIN_KIND if len(set(kinds)) > 1 else kinds[0]
    _require(kind, kinds, f'{path} has no kind "{kind}"', "--kind")
    return kind


def _require(wanted: str, values: list[str], lack: str, flag: str) -> None:
    if wanted not in values:
        others = excerpt(", ".join(sorted(set(values) - {""}))) or "none"
        raise InputError(f"{lack}. It has: {others}. See {flag}.")


def _has_words(caption: Caption) -> bool:
    return any(map(str.isalnum, caption.text))


def _part(split: str) -> str:
    return "the references" if split == ALL else f"the {split} split"
