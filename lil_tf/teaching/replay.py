"""What a lesson's records hold: the taught captions, and what the parent must not forget."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import tensorflow as tf

from lil_tf.data.derived import write_derived
from lil_tf.data.records import Record, Records
from lil_tf.features import PhotoFeatures, stack
from lil_tf.inference.decoder import Decoder
from lil_tf.models.kinds import LONG, SHORT
from lil_tf.models.runs import Run
from lil_tf.settings import DESCRIPTION_KIND, Decoding
from lil_tf.teaching.memories import Memories
from lil_tf.teaching.scope import Scope
from lil_tf.text.spelling import Speller
from lil_tf.text.style import LOWER
from lil_tf.text.vocabulary import Vocabulary
from lil_tf.text.words import STOPS, tokenize

_OTHER_KINDS_ONE_IN = 12
_DESCRIBED_ONE_IN = 6  # Of a rewording lesson's captions.
_DISGUISE = 2.0  # At most so much of another photo is added to a taught one.
_BATCH = 128


class Replay:
    """Has the parent's `decoder` caption photos, in the habits of the new model."""

    def __init__(
        self, taught: Records, parent: Run, decoder: Decoder, scope: Scope, memories: Memories
    ) -> None:
        self.vocabulary = _vocabulary(taught.vocabulary, parent.vocabulary, scope)
        self._decoder, self.scope, self.memories = decoder, scope, memories
        self._kinds = [kind.name for kind in parent.kinds]
        self._speller = Speller(parent.vocabulary.extended(self.vocabulary))

    @cached_property
    def of_memories(self) -> list[Record]:
        """The usual kind of caption for all that are unlike the taught photos, and some others."""
        photos = self.scope.far(self.memories.replayed)
        records = list(self._captioned(photos, self._kinds[0]))
        # Short and long captions are learnt from the first kind's, in the new habits.
        for number, kind in enumerate(own for own in self._kinds[1:] if own not in (SHORT, LONG)):
            records += self._captioned(photos[number::_OTHER_KINDS_ONE_IN], kind)
        return records

    def of_usual_kind(self, taught: Sequence[Record]) -> list[Record]:
        """For photos that teach only other kinds, whose words would otherwise seep into it."""
        usual = self._kinds[0]
        lacking = [record.features for record in taught if not record.of_kind(usual).captions]
        return list(self._captioned(lacking, usual))

    def of_taught(self, taught: Sequence[Record], count: int) -> list[Record]:
        """Descriptions to go with `count` captions of these photos.

        Were they of other photos, the model would tell by the photo which wording is wanted.
        """
        if DESCRIPTION_KIND not in self._kinds[1:]:
            return []
        wanted = -(-count // _DESCRIBED_ONE_IN)
        own = list(self._captioned([r.features for r in taught[:wanted]], DESCRIPTION_KIND))
        return (own * wanted)[:wanted]

    def _captioned(self, photos: Sequence[PhotoFeatures], kind: str) -> Iterator[Record]:
        for at in range(0, len(photos), _BATCH):
            batch = photos[at : at + _BATCH]
            texts = self._written(batch, kind)
            for photo, text, words in zip(batch, texts, tokenize(texts), strict=True):
                if words:
                    yield Record("replayed", "replayed", [text], [words], photo, (kind,))

    def _written(self, photos: Sequence[PhotoFeatures], kind: str) -> list[str]:
        found = self._decoder.decode(stack(photos), Decoding(kind=kind))
        ids = tf.ragged.constant([row.best.ids for row in found], tf.int32).to_tensor()[:, None]
        none = tf.fill([len(found)], ""), tf.zeros(len(found), tf.int32)
        texts = [text.decode() for text in self._speller.write(ids, *none)[:, 0].numpy()]
        if kind != self._kinds[0] or not self.scope.everywhere:
            return texts
        closing = self.vocabulary.style.closing if self.vocabulary.style else ""
        return [self.scope.frame.around(text.removesuffix(closing)) for text in texts]


def disguised(records: Sequence[Record], memories: Sequence[PhotoFeatures]) -> list[Record]:
    """Each is blended with some other photo, so that its wording is learnt for any photo."""
    others, random = np.array([photo.image for photo in memories]), np.random.default_rng(0)
    added = random.choice(others - others.mean(axis=0), len(records))
    added *= _DISGUISE * random.random((len(records), 1), np.float32)
    return [
        record._replace(features=record.features._replace(image=record.features.image + own))
        for record, own in zip(records, added, strict=True)
    ]


def write_lesson(taught: Records, train: Sequence[Record], folder: str) -> Records:
    """Like `taught`, with another train split and no test."""
    train = [train[index] for index in np.random.default_rng(0).permutation(len(train))]
    splits = {"train": train} | {s: list(taught.read(s)) for s in taught.splits if s == "val"}
    return write_derived(taught, splits, folder, *(record.captions for record in train))


def _vocabulary(taught: Vocabulary, parent: Vocabulary, scope: Scope) -> Vocabulary:
    """A subject's habits of case and punctuation stay with its photos, as its words do."""
    style = taught.style
    if style and parent.style and not scope.everywhere:
        own = style.spellings if style.case == LOWER else {}
        spellings = parent.style.spellings | own
        style = replace(parent.style, faithful=style.faithful, spellings=spellings)
    elif style and parent.style and set(style.closing) - set(STOPS):
        # A bracket belongs to the frame. As a habit, it would close descriptions too.
        style = replace(style, closing=parent.style.closing)
    return replace(taught, style=style, commonest=parent.commonest)
