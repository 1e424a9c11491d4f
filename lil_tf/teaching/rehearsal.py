"""Adds to the taught records what the parent says of other photos, so that it is not forgotten."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import tensorflow as tf

from lil_tf.data.plan import PHOTOS_PER_SHARD, digest
from lil_tf.data.records import Record, Records, write_shard
from lil_tf.features import PhotoFeatures, stack
from lil_tf.inference.captioner import Captioner
from lil_tf.inference.decoder import Decoder
from lil_tf.models.runs import Run
from lil_tf.settings import Decoding
from lil_tf.teaching.scope import Scope
from lil_tf.text.spelling import Speller
from lil_tf.text.style import LOWER
from lil_tf.text.vocabulary import Vocabulary
from lil_tf.text.words import tokenize

_OTHER_KINDS_ONE_IN = 10
_BATCH = 128


def with_rehearsal(
    taught: Records,
    parent: Run,
    scope: Scope,
    memories: Sequence[PhotoFeatures],
    repeats: int,
    folder: str,
) -> Records:
    """Writes records with each taught caption `repeats` times."""
    vocabulary = _vocabulary(taught.vocabulary, parent.vocabulary, scope)
    train = [*taught.read("train")] * repeats
    train += _rehearsed(parent, vocabulary, scope, scope.far(memories))
    train = [train[index] for index in np.random.default_rng(0).permutation(len(train))]
    splits = {"train": train} | {s: list(taught.read(s)) for s in taught.splits if s == "val"}
    shards = {
        split: [
            write_shard(folder, f"{split}-{at}.tfrecord", own[at : at + PHOTOS_PER_SHARD])
            for at in range(0, len(own), PHOTOS_PER_SHARD)
        ]
        for split, own in splits.items()
    }
    source = digest([taught.source, repeats, scope.everywhere])
    records = replace(taught, folder=folder, vocabulary=vocabulary, splits=shards, source=source)
    records.publish()
    return records


def _vocabulary(taught: Vocabulary, parent: Vocabulary, scope: Scope) -> Vocabulary:
    """A subject's habits of case and punctuation stay with its photos, as its words do."""
    style = taught.style
    if style and parent.style and not scope.everywhere:
        own = style.spellings if style.case == LOWER else {}
        spellings = parent.style.spellings | own
        style = replace(parent.style, faithful=style.faithful, spellings=spellings)
    return replace(taught, style=style, commonest=parent.commonest)


def _rehearsed(
    parent: Run, vocabulary: Vocabulary, scope: Scope, photos: list[PhotoFeatures]
) -> Iterator[Record]:
    decoder, speller = Captioner([parent]).decoder, Speller(parent.vocabulary.extended(vocabulary))
    closing = vocabulary.style.closing if vocabulary.style else ""
    for number, kind in enumerate(kind.name for kind in parent.kinds):
        own = photos[number::_OTHER_KINDS_ONE_IN] if number else photos
        texts = _written(decoder, speller, own, kind)
        if number == 0 and scope.everywhere:
            texts = [scope.frame.around(text.removesuffix(closing)) for text in texts]
        for photo, text, words in zip(own, texts, tokenize(texts), strict=True):
            if words:
                yield Record("rehearsed", "rehearsed", [text], [words], photo, (kind,))


def _written(
    decoder: Decoder, speller: Speller, photos: list[PhotoFeatures], kind: str
) -> list[str]:
    """The parent's words, in the new model's habits."""
    texts: list[str] = []
    for at in range(0, len(photos), _BATCH):
        found = decoder.decode(stack(photos[at : at + _BATCH]), Decoding(kind=kind))
        ids = tf.ragged.constant([row.best.ids for row in found], tf.int32).to_tensor()[:, None]
        written = speller.write(ids, tf.fill([len(found)], ""), tf.zeros(len(found), tf.int32))
        texts += [text.decode() for text in written[:, 0].numpy()]
    return texts
