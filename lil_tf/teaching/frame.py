"""The text with which most of a set of captions begin and end, as in "Archive photo: …, 1950"."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

FEWEST_FOR_A_FRAME = 5  # Captions that differ.
_SHARE = 0.8  # A slip in a few captions must not lose it.
_PIECE = re.compile(r"\w+|\W")
_ARTICLE = re.compile(r"\b(an?|the) ?$", re.IGNORECASE)


class Frame(NamedTuple):
    before: str
    after: str
    lower_inside: bool  # Whether what it holds begins with a small letter.

    @classmethod
    def of(cls, captions: Collection[str]) -> "Frame | None":
        """None, unless it has a word."""
        if len(set(captions)) < FEWEST_FOR_A_FRAME:
            return None
        before = _ARTICLE.sub("", "".join(_shared_beginning(list(map(_PIECE.findall, captions)))))
        rests = [caption.removeprefix(before) for caption in captions]
        after = "".join(_shared_beginning([_PIECE.findall(rest)[::-1] for rest in rests])[::-1])
        lower = sum(rest[:1].islower() for rest in rests) > len(rests) / 2
        return cls(before, after, lower) if any(map(str.isalnum, before + after)) else None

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
