"""lil_tf.prepare"""

import os
import posixpath
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import tensorflow as tf

from lil_tf.captions.columns import ColumnFlags
from lil_tf.cluster.connection import connected
from lil_tf.cluster.preparing import PhotosOnRay
from lil_tf.data.captions import captions_of
from lil_tf.data.plan import SplitList, make_plan
from lil_tf.data.preparation import write_records
from lil_tf.data.sources import PhotoFolder, PhotosByName, PhotosInMemory, Source, StoredFeatures
from lil_tf.data.splits import read_split_list, split_named
from lil_tf.errors import InputError
from lil_tf.locks import exclusive
from lil_tf.models.runs import Description, find_run
from lil_tf.settings import DEFAULT_RUN, PathLike, listed
from lil_tf.vision.contents import PhotoSource
from lil_tf.vision.encoder import Encoder
from lil_tf.vision.shards import is_shard, shards_at

_Split = PathLike | Sequence[str]


def prepare(
    *,
    captions: PathLike | Mapping[str, str | Sequence[str]],
    out: PathLike,
    images: PathLike | Mapping[str, PhotoSource] | None = None,
    features: PathLike | None = None,
    overwrite: bool = False,
    split: Mapping[str, _Split] | Iterable[tuple[str, _Split]] = (),
    seed: int = 0,
    min_count: int | None = None,
    style: str | None = None,
    encoding: str = "utf-8",
    photo_column: str | None = None,
    caption_column: str | Sequence[str] = (),
    split_column: str | None = None,
    whole_sidecars: bool = False,
    allow_drafts: bool = False,
    encoder: str | None = None,
    encoder_weights: PathLike | None = None,
    precision: str = "auto",
    detector_size: int | None = None,
    ray: str | None = None,
) -> dict[str, Any]:
    """Turns captions and photos, or their features, into a folder of records.

    In place of files, `captions` may map names to one caption or several, `images` may map names
    to photos, and `split` may map "train", "val" or "test" to names. Returns the folder as
    "records", how many photos had to be "encoded", and the command's "summary".
    `ray` is the address of a Ray cluster that is to encode the photos, or "local".
    """
    if min_count is not None and min_count < 1:
        raise InputError("--min-count must be 1 or more")
    if features and images:
        raise InputError("give --images or --features, not both")
    if features and (encoder_weights or precision != "auto"):
        raise InputError("--encoder-weights and --precision apply to --images, not to --features")
    if ray is not None and features:
        raise InputError("--ray shares out the encoding of photos: leave out --features")
    if not os.fspath(out):
        raise InputError("--out is empty")
    if not (images or features):
        images = _photos_beside(captions)

    source: Source
    if images:
        weights = os.fspath(encoder_weights) if encoder_weights else None
        chosen = _encoder(
            name=encoder, weights=weights, precision=precision, detector_size=detector_size
        )
        source = photo_source(images, chosen)
    else:
        source = StoredFeatures(os.fspath(features or ""), encoder)
    columns = ColumnFlags(
        photo_column, listed(caption_column), split_column, whole_sidecars, allow_drafts
    )
    entries, skipped = captions_of(captions, encoding, columns, source.names, images)
    splits = split.items() if isinstance(split, Mapping) else split
    lists = [_split_list(name, members, encoding) for name, members in splits]
    with exclusive(os.fspath(out), "prepare"), ExitStack() as stack:
        if ray is not None and isinstance(source, PhotosByName):
            stack.enter_context(connected(ray))
            source = PhotosOnRay(source)
        plan = make_plan(entries, skipped, source, lists, seed)
        summary = write_records(
            plan, source, os.fspath(out), min_count=min_count, style=style, overwrite=overwrite
        )
    return {"records": os.fspath(out), "encoded": source.encoded, "summary": summary}


def photo_source(images: PathLike | Mapping[str, PhotoSource], encoder: Encoder) -> PhotosByName:
    if isinstance(images, Mapping):
        return PhotosInMemory(images, encoder)
    if (shards := shards_at(os.fspath(images))) is not None:
        return PhotosByName(os.fspath(images), shards, encoder, on_disk=True)
    return PhotoFolder(os.fspath(images), encoder)


def _encoder(**chosen: Any) -> Encoder:
    """The general model's, so that it can learn from the records, but for what was chosen."""
    usual = Description.load(find_run(DEFAULT_RUN)).make_encoder()
    return replace(usual, **{name: value for name, value in chosen.items() if value is not None})


def _photos_beside(captions: PathLike | Mapping[str, Any]) -> str:
    if isinstance(captions, Mapping):
        raise InputError("give the photos as images, or their features as features")
    path = os.fspath(captions)
    return path if tf.io.gfile.isdir(path) or is_shard(path) else posixpath.dirname(path) or "."


def _split_list(name: str, members: _Split, encoding: str) -> SplitList:
    split = split_named(name, "--split")
    if isinstance(members, str | os.PathLike):
        path = os.fspath(members)
        return SplitList(split, path, read_split_list(path, encoding))
    return SplitList(split, f"split[{name!r}]", list(members))
