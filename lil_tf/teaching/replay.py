"""The parent's own captions, which are learnt again beside the taught ones so that they stay."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress, cycle

import numpy as np
import tensorflow as tf

from lil_tf.data.records import REPLAYED, Record
from lil_tf.features import PhotoFeatures, stack
from lil_tf.inference.decoder import Decoder
from lil_tf.models.kinds import LONG, SHORT
from lil_tf.models.runs import Run
from lil_tf.settings import Decoding
from lil_tf.teaching.frame import Frame
from lil_tf.teaching.generation import captions_by_kind
from lil_tf.teaching.replay_buffer import Buffer
from lil_tf.text.spelling import Speller
from lil_tf.text.vocabulary import Vocabulary
from lil_tf.text.words import STOPS, tokenize

_ORIGINAL = "original"  # The kind for the parent's captions, if all of its own are taught anew.
_NEAR = 0.55  # A cosine, between directions from the mean photo.
_ALIKE = 0.3  # Photos of everyday life lead by about 0.15, and those of a subject by 0.5 or more.
_USUAL_ODDS = 6  # Of the usual kind, against each other.
_MOST_TAUGHT = 200  # Photos, that are replayed too.
_FEWEST_FOR_A_WORDING = 200  # Captions. One that is learnt from fewer is less true.
_FRAMED_SHARE = 0.8  # A slip in a few captions must not lose their frame.
_BATCH = 128


class Replay:
    """`decoder` is the parent's. `scope` is the user's, or None.

    `frames` holds the frame of a few varied captions. What is inside it is taught as a subject.
    """

    def __init__(
        self,
        taught: Sequence[Record],
        words: Vocabulary,
        parent: Run,
        decoder: Decoder,
        buffer: Buffer,
        scope: str | None,
    ) -> None:
        self._decoder, self._buffer = decoder, buffer
        # Short and long captions are learnt from the first kind's, in the new habits.
        self._kinds = [kind.name for kind in parent.kinds if kind.name not in (SHORT, LONG)]
        self._untaught = [k for k in self._kinds if not any(r.of_kind(k).captions for r in taught)]
        self._centre = np.mean([photo.image for photo in buffer.train], axis=0)
        self._taught = self._directions([record.features for record in taught])
        self.everywhere = scope == "style" if scope else self._are_varied()
        self.frames: dict[str, Frame] = {}
        usual = (captions := captions_by_kind(taught)).pop(self._kinds[0], [])
        is_few = not (scope or captions) and len(usual) < _FEWEST_FOR_A_WORDING
        frame = Frame.of(usual, _FRAMED_SHARE) if self.everywhere and is_few else None
        if frame and frame.holds_prose(usual) and words.is_faithful:
            self.everywhere, self.frames = False, {self._kinds[0]: frame}
        restyled = self.everywhere and self._kinds[0] not in self._untaught
        if self.everywhere and not self._untaught:
            self._untaught = [_ORIGINAL]
        self.vocabulary = _vocabulary(words, parent.vocabulary, restyled)
        self._speller = Speller(parent.vocabulary.extended(self.vocabulary))

    @property
    def explanation(self) -> str:
        if self.frames:
            return "Teaching a frame, for all photos. `--scope style` teaches your wording too."
        if self.everywhere:
            return (
                "Teaching a style, for all photos. `--scope subject` keeps it to ones like these."
            )
        return "Teaching a subject, for photos like these. `--scope style` applies it to all."

    @cached_property
    def train(self) -> list[Record]:
        return self._of_others(self._buffer.train)

    @cached_property
    def val(self) -> list[Record]:
        return self._of_others(self._buffer.val)

    @cached_property
    def test(self) -> list[PhotoFeatures]:
        """Photos that are like none of the taught ones."""
        photos = self._buffer.test
        return [p for p, near in zip(photos, self._nearest(photos), strict=True) if near < _NEAR]

    def of_taught(self, taught: Sequence[Record]) -> list[Record]:
        """In kinds that they do not teach, so that the kind decides the wording, not the photo.

        The parent also reads the taught captions, and says what it would put in each word's place.
        """
        some = taught[:_MOST_TAUGHT]
        read = [
            Record(
                REPLAYED, REPLAYED, own.captions, own.words, own.features, (kind,) * len(own.words)
            )
            for own, kind in zip(some, cycle(self._untaught))
        ]
        return read + self._captioned([record.features for record in some], self._untaught)

    def _of_others(self, photos: Sequence[PhotoFeatures]) -> list[Record]:
        """Where the taught captions hold, the parent's of the same kind would contradict them."""
        reached = self.everywhere | (self._nearest(photos) >= _NEAR)
        near, far = (list(compress(photos, own)) for own in (reached, ~reached))
        return self._captioned(far, self._kinds) + self._captioned(near, self._untaught)

    def _are_varied(self) -> bool:
        """Whether the taught photos are little nearer to each other than other photos are."""
        some = self._taught[:_MOST_TAUGHT]
        own = (some @ self._taught.T - 2 * np.eye(len(some), len(self._taught))).max(axis=1)
        lead = np.median(own) - np.median(self._nearest(self._buffer.train))
        return len(some) > 2 and bool(lead < _ALIKE)

    def _nearest(self, photos: Sequence[PhotoFeatures]) -> np.ndarray:
        return (self._directions(photos) @ self._taught.T).max(axis=1)

    def _directions(self, photos: Sequence[PhotoFeatures]) -> np.ndarray:
        vectors = np.array([photo.image for photo in photos]) - self._centre
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)

    def _captioned(self, photos: Sequence[PhotoFeatures], kinds: Sequence[str]) -> list[Record]:
        """Each in one of the kinds, by turns."""
        turns = [k for k in kinds for _ in range(_USUAL_ODDS if k == self._kinds[0] else 1)]
        records: list[Record] = []
        for kind in kinds:
            own = [photo for at, photo in enumerate(photos) if turns[at % len(turns)] == kind]
            for at in range(0, len(own), _BATCH):
                records += self._written(own[at : at + _BATCH], kind)
        return records

    def _written(self, photos: Sequence[PhotoFeatures], kind: str) -> Iterator[Record]:
        """In the habits of the new model."""
        found = self._decoder.decode(stack(photos), Decoding(kind=kind * (kind != _ORIGINAL)))
        ids = tf.ragged.constant([row.best.ids for row in found], tf.int32).to_tensor()[:, None]
        none = tf.fill([len(found)], ""), tf.zeros(len(found), tf.int32)
        texts = [text.decode() for text in self._speller.write(ids, *none)[:, 0].numpy()]
        for photo, text, words in zip(photos, texts, tokenize(texts), strict=True):
            if words:
                yield Record(REPLAYED, REPLAYED, [text], [words], photo, (kind,))


def _vocabulary(taught: Vocabulary, parent: Vocabulary, restyled: bool) -> Vocabulary:
    """A subject's habits of case and punctuation stay with its photos, as its words do."""
    style = taught.style
    if style and parent.style and not restyled:
        own = {word: form for word, form in style.spellings.items() if word not in parent}
        spellings = parent.style.spellings | own
        style = replace(parent.style, faithful=style.faithful, spellings=spellings)
    elif style and parent.style and set(style.closing) - set(STOPS):
        # A bracket belongs to the frame. As a habit, it would close descriptions too.
        style = replace(style, closing=parent.style.closing)
    return replace(taught, style=style, commonest=parent.commonest)
