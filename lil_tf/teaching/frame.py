"""The text with which a kind's captions begin and end, as in "Archive photo: …, 1950".

It is taken off them, and put back by the generation config. A model that has to learn it from a few
captions says less true things inside it, and now and then drops it or writes it twice.
"""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from lil_tf.data.records import Record
from lil_tf.settings import PLAIN_KIND
from lil_tf.text.style import Style
from lil_tf.text.words import STOPS, tokenize

_FEWEST = 5  # Captions that differ.
_PIECE = re.compile(r"\w+|\W")
_LAYOUT = re.compile(r"[|:;/#()\[\]·•–—]| - ")
_ARTICLE = re.compile(r"\b(an?|the) ?$", re.IGNORECASE)


class Frame(NamedTuple):
    """The fields of these names in `Kind`."""

    opening: str
    ending: str
    lower_inside: bool

    @classmethod
    def of(cls, captions: Collection[str], share: float = 1.0) -> "Frame | None":
        """What that share of them have. None, unless it has a word and leaves one in each."""
        if len(set(captions)) < _FEWEST:
            return None
        opening = "".join(_shared_beginning(list(map(_PIECE.findall, captions)), share))
        opening = _ARTICLE.sub("", opening)
        rests = [caption.removeprefix(opening) for caption in captions]
        backwards = [_PIECE.findall(rest)[::-1] for rest in rests]
        ending = "".join(_shared_beginning(backwards, share)[::-1])
        insides = [rest.removesuffix(ending) for rest in rests]
        if not all(any(map(str.isalnum, text)) for text in (opening + ending, *insides)):
            return None
        [(stop, _)] = Counter(text[len(text.rstrip(STOPS)) :] for text in insides).most_common(1)
        return cls(opening, stop + ending, sum(t[0].islower() for t in insides) > len(insides) / 2)

    def holds_prose(self, captions: Collection[str]) -> bool:
        """Not so "PEOPLE | man beside bus", whose inside has a layout of its own to be learnt."""
        insides = (self.inside(caption, Style()) for caption in captions)
        return sum(bool(_LAYOUT.search(text)) for text in insides) < len(captions) / 2

    def inside(self, caption: str, style: Style) -> str:
        """As a whole caption in that style."""
        text = caption.removeprefix(self.opening).removesuffix(self.ending.lstrip(STOPS))
        text = text.removesuffix(style.closing).rstrip(STOPS)
        text = text[:1].title() + text[1:] if self.lower_inside and style.capitals else text
        return text + style.closing


def unframed(records: Sequence[Record], frames: Mapping[str, Frame], style: Style) -> list[Record]:
    """`frames` are by kind."""

    def bare(record: Record) -> Record:
        pairs = zip(record.captions, record.kinds or [PLAIN_KIND] * len(record.words), strict=True)
        texts = [frames[kind].inside(own, style) if kind in frames else own for own, kind in pairs]
        return record._replace(captions=texts)

    records = list(map(bare, records))
    words = iter(tokenize([text for record in records for text in record.captions]))
    return [record._replace(words=[next(words) for _ in record.captions]) for record in records]


def _shared_beginning(captions: list[list[str]], share: float) -> list[str]:
    shared: list[str] = []
    while True:
        going_on = [own for own in captions if own[: len(shared)] == shared and own[len(shared) :]]
        counts = Counter(own[len(shared)] for own in going_on).most_common(1)
        if not counts or counts[0][1] < share * len(captions):
            return shared
        shared.append(counts[0][0])
