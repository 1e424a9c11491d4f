"""Decides which columns of a table, or keys of JSON objects, hold the photo and its captions."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

from lil_tf.data.entries import excerpt
from lil_tf.data.names import looks_like_photo, path_parts
from lil_tf.errors import InputError

_SPLIT_SPELLINGS = {
    **dict.fromkeys(["train", "training", "restval"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
SAMPLE_ROWS = 1000
_LONGEST_HEADING = 200

# Headings are compared in lower case, without spaces and punctuation.
_PHOTO = re.compile(r"(image|img|photo|picture|pic)?(file)?(name|path|url)?s?")
_PHOTO_ID = re.compile(r"(image|img|photo|picture|pic)?id")
_CAPTION = re.compile(
    r"(image|photo)?(caption|captiontext|comment|description|desc|sentence|text|alt|alttext"
    r"|paragraph|raw)s?\d*"
)
_SPLIT = re.compile(r"split|set|subset|partition")


class ColumnFlags(NamedTuple):
    """What the user said: headings, or numbers that count from 1."""

    photo: str | None = None
    captions: Sequence[str] = ()


class Columns(NamedTuple):
    photo: int
    captions: list[int]
    split: int | None


def split_spelled(text: str) -> str | None:
    return _SPLIT_SPELLINGS.get(_key(text))


def known_headings(cells: Sequence[str], flags: ColumnFlags) -> int:
    """How many of the photo's and the caption's headings these cells name: 0, 1 or 2."""
    keys = set(map(_key, cells)) - {""}
    named = keys & {_key(flag) for flag in [flags.photo or "", *flags.captions]}
    named = {key for key in named if not key.isdecimal()}
    photo = any(_PHOTO.fullmatch(key) or _PHOTO_ID.fullmatch(key) for key in keys)
    caption = any(map(_CAPTION.fullmatch, keys))
    return (photo or _key(flags.photo or "") in named) + (
        caption or any(_key(flag) in named for flag in flags.captions)
    )


def choose_columns(
    path: str, headings: Sequence[str], rows: Sequence[Sequence[Any]], flags: ColumnFlags
) -> Columns:
    """`rows` is a sample of the file. A column that has no heading has "" in `headings`."""
    table = _Sample(path, headings, rows)
    photo = table.named(flags.photo, "--photo-column") if flags.photo else table.photo_column()
    others = [column for column in range(len(headings)) if column != photo]
    split = next(filter(table.holds_splits, others), None)
    captions = [table.named(flag, "--caption-column") for flag in flags.captions]
    return Columns(photo, captions or table.caption_columns(set(others) - {split}), split)


class _Sample:
    def __init__(self, path: str, headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        self._path = path
        self._headings = headings
        self._keys = [_key(heading) for heading in headings]
        self._values = [
            [row[column] for row in rows if column < len(row) and row[column] not in ("", None)]
            for column in range(len(headings))
        ]

    def named(self, name: str, flag: str) -> int:
        found = [column for column, key in enumerate(self._keys) if key and key == _key(name)]
        if not found and name.isdecimal() and 1 <= int(name) <= len(self._keys):
            found = [int(name) - 1]
        return self._only(found, f"is {flag} {name}", flag)

    def photo_column(self) -> int:
        found = [
            column
            for column, values in enumerate(self._values)
            if 2 * sum(map(looks_like_photo, values)) > len(values)
        ]
        headed = self._headed(_PHOTO)
        found = [column for column in found if column in headed] or found
        files = {tuple(path_parts(str(v))[-1] for v in self._values[column]) for column in found}
        if len(files) == 1:  # A name beside its path or its address.
            return found[0]
        found = found or headed or self._headed(_PHOTO_ID)
        return self._only(found, "names the photo", "--photo-column")

    def holds_splits(self, column: int) -> bool:
        values = [bool(split_spelled(str(value))) for value in self._values[column]]
        if self._keys[column]:
            return self._keys[column] == "split" or (column in self._headed(_SPLIT) and any(values))
        return bool(values) and all(values)

    def caption_columns(self, candidates: set[int]) -> list[int]:
        texts = [column for column in sorted(candidates) if self._holds_text(column)]
        headed = [column for column in self._headed(_CAPTION) if column in candidates]
        found = [column for column in headed if column in texts] or headed or texts
        series = {self._keys[column].rstrip("0123456789") for column in found}
        if headed and len(series) == 1:  # caption_1, caption_2, ...
            return [
                column for column in headed if self._keys[column].rstrip("0123456789") in series
            ]
        return [self._only(found, "holds the captions", "--caption-column")]

    def _holds_text(self, column: int) -> bool:
        values = self._values[column]
        texts = [v for v in values if isinstance(v, str | list) and re.search(r"[^\W\d_]", str(v))]
        return 2 * len(texts) >= len(values) > 0

    def _headed(self, heading: re.Pattern[str]) -> list[int]:
        return [column for column, key in enumerate(self._keys) if key and heading.fullmatch(key)]

    def _only(self, found: list[int], role: str, flag: str) -> int:
        if len(found) == 1:
            return found[0]
        choices = ", ".join(
            f'{column + 1} "{excerpt(self._headings[column] or self._first_value(column))}"'
            for column in (found or range(len(self._keys)))[:20]
        )
        raise InputError(
            f"{self._path}: cannot tell which column {role}. Give {flag} a heading or a number "
            f"from these: {choices}."
        )

    def _first_value(self, column: int) -> str:
        return str(next(iter(self._values[column]), ""))


def _key(heading: str) -> str:
    return re.sub(
        r"[\W_]", "", unicodedata.normalize("NFKC", heading[:_LONGEST_HEADING]).casefold()
    )
