"""The text that most of a set of captions begin and end with, such as "Archive photo: …, 1950"."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

_SHARE = 0.8
_PIECE = re.compile(r"\w+|\W")
_ARTICLE = re.compile(r"\b(an?|the) ?$", re.IGNORECASE)


class Frame(NamedTuple):
    before: str = ""
    after: str = ""
    lower_inside: bool = False  # Whether what it holds begins with a small letter.

    @classmethod
    def of(cls, captions: Sequence[str]) -> "Frame":
        pieces = list(map(_PIECE.findall, captions))
        before = _ARTICLE.sub("", "".join(_shared_beginning(pieces)))
        ends = [_PIECE.findall(caption.removeprefix(before))[::-1] for caption in captions]
        frame = cls(before, "".join(_shared_beginning(ends)[::-1]))
        lower = sum(frame.inside(caption)[:1].islower() for caption in captions)
        return frame._replace(lower_inside=lower > len(captions) / 2)

    @property
    def has_words(self) -> bool:
        return any(map(str.isalnum, self.before + self.after))

    def inside(self, caption: str) -> str:
        return caption.removeprefix(self.before).removesuffix(self.after)

    def around(self, text: str) -> str:
        text = text[:1].lower() + text[1:] if self.lower_inside else text
        return f"{self.before}{text}{self.after}"


def _shared_beginning(captions: list[list[str]]) -> list[str]:
    shared: list[str] = []
    while True:
        going_on = [own for own in captions if own[: len(shared)] == shared and own[len(shared) :]]
        counts = Counter(own[len(shared)] for own in going_on).most_common(1)
        if not counts or counts[0][1] < _SHARE * len(captions):
            return shared
        shared.append(counts[0][0])
