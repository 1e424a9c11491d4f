"""Decides which columns of a table, or keys of JSON objects, hold photos, captions and splits."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from statistics import fmean
from typing import Any, NamedTuple

from lil_tf.captions import headings
from lil_tf.captions.cells import are_word_lists, captions_in, name_in, truth, word_count
from lil_tf.captions.entries import excerpt
from lil_tf.captions.headings import Rank, caption_rank, plain, split_spelled
from lil_tf.captions.names import looks_like_photo, path_parts
from lil_tf.errors import InputError

SAMPLE_ROWS = 1000
_CHOICES_SHOWN = 20
_NO_PROSE = re.compile(r"[\W\d_]*|\w+://\S*|(?i:true|false)|[\d:.+/-]+T[\d:.+-]+Z?")

Column = int | str  # A position from 0, or a JSON key.
Finder = Callable[[str], list[str]]  # A name as it is written -> the photos that it fits.


class ColumnFlags(NamedTuple):
    """What the user said: headings, or numbers that count from 1."""

    photo: str | None = None
    captions: Sequence[str] = ()
    split: str | None = None  # Or "none".

    @property
    def no_split(self) -> bool:
        return plain(self.split or "") == "none"


class Entry(NamedTuple):
    place: str
    cells: Mapping[Any, Any]  # By column.
    split: str = ""  # Of the list or the sheet that it stands in.


class Table(NamedTuple):
    path: str
    headings: dict[Column, str]  # "" for a column that has none.
    entries: Sequence[Entry]


class Columns(NamedTuple):
    photo: Column
    captions: list[Column]
    splits: list[Column]  # One that names splits, or several of yes and no, such as is_test.


def known_headings(cells: Sequence[str], flags: ColumnFlags) -> int:
    """How many of the photo's and the caption's headings these cells name: 0, 1 or 2."""
    keys = {key for key in map(plain, cells) if key and not key.isdecimal()}
    photo = any(map(headings.means_photo, cells)) or any(map(headings.means_photo_id, cells))
    caption = any(caption_rank(cell) > Rank.UNKNOWN for cell in cells if len(cell.split()) < 4)
    return (photo or "id" in keys or plain(flags.photo or "") in keys) + (
        caption or any(plain(flag) in keys for flag in flags.captions)
    )


def choose_columns(table: Table, flags: ColumnFlags, find: Finder) -> Columns:
    sample = Sample(table)
    everything = list(table.headings)
    if flags.photo:
        photo = sample.photo_column(sample.named(flags.photo, "--photo-column"), find)
    else:
        photo = sample.photo_column(everything, find)
    others = [column for column in everything if column != photo]

    captions: list[Column] = []
    for flag in flags.captions:
        named = sample.named(flag, "--caption-column")
        captions += named if len(named) == 1 else sample.caption_columns(named)
    if flags.split:
        splits = [] if flags.no_split else sample.named(flags.split, "--split-column")
    else:
        splits = sample.split_columns([column for column in others if column not in captions])
    if not captions:
        captions = sample.caption_columns([column for column in others if column not in splits])
    return Columns(photo, list(dict.fromkeys(captions)), splits)


class Sample:
    """Rows from all over a table, and what they tell of each column."""

    def __init__(self, table: Table) -> None:
        self._path = table.path
        self._headings = table.headings
        self._numbers = {column: number for number, column in enumerate(table.headings, 1)}
        self._values: dict[Column, dict[int, Any]] = defaultdict(dict)
        for row, entry in enumerate(table.entries[:: 1 + len(table.entries) // SAMPLE_ROWS]):
            for column, value in entry.cells.items():
                if value not in ("", None):
                    self._values[column][row] = value
        self.prose = cache(self._prose)

    def named(self, name: str, flag: str) -> list[Column]:
        """One column, or those inside the JSON object of this name."""
        found = [column for column, heading in self._headings.items() if heading == name]
        found = found or self._headed(self._headings, lambda h: plain(h) == plain(name) != "")
        found = found or [column for column, n in self._numbers.items() if str(n) == name]
        inner = self._headed(self._headings, lambda heading: heading.startswith(f"{name}."))
        if inner and not found:
            return inner
        return [self._only(found, self._headings, f"is {flag} {name}", flag)]

    def photo_column(self, candidates: list[Column], find: Finder) -> Column:
        if len(candidates) == 1:
            return candidates[0]
        files = [c for c in candidates if self._mostly(c, lambda v: looks_like_photo(name_in(v)))]
        named = self._headed(candidates, headings.means_photo)
        ids = self._headed(candidates, headings.means_photo_id)
        photos = {column: self._photos(column, find) for column in candidates}
        for column in set(candidates).difference(files):
            # Row numbers and counts fit photos such as 1.jpg by chance.
            counts = self._mostly(column, lambda value: name_in(value).isdecimal())
            plausible = column in ids or column in named or not (counts and (files or named or ids))
            if not plausible or (files and 2 * len(photos[column]) <= len(self._values[column])):
                photos[column] = {}

        if most := max(map(len, photos.values()), default=0):
            found = [column for column in candidates if 2 * len(photos[column]) > most]
            best = max(found, key=lambda c: (len(photos[c]), c in files, c in named))
            if all(photos[best].get(r, p) == p for c in found for r, p in photos[c].items()):
                return best
            found = _preferring(_preferring(found, files), named or ids)
            return self._only(found, candidates, "names the photo", "--photo-column")

        found = _preferring(files, named)
        last_parts = {
            tuple(path_parts(name_in(value))[-1] for value in self._values[column].values())
            for column in found
        }
        if len(last_parts) == 1:  # A name beside its path or its address.
            return found[0]
        found = found or named or ids or self._headed(candidates, lambda h: plain(h) == "id")
        return self._only(found, candidates, "names the photo", "--photo-column")

    def split_columns(self, candidates: list[Column]) -> list[Column]:
        filled = [column for column in candidates if self._values[column]]
        marks = [
            column
            for column in self._headed(filled, headings.split_marked)
            if self._mostly(column, lambda value: truth(value) is not None)
        ]
        found = self._headed([c for c in filled if c not in marks], headings.means_split)
        found = _preferring(found, [column for column in found if any(self._splits(column))])
        found = found or list(filter(self._holds_splits, filled))
        if len({tuple(self._splits(column)) for column in found}) == 1:
            return found[:1]
        # fastai's is_valid marks the val split. Elsewhere it marks the rows that are sound.
        if found or self._headed(marks, lambda heading: plain(heading).endswith("valid")):
            raise InputError(
                f"{self._path}: cannot tell which column holds the splits. Give --split-column "
                f"none, or a heading or a number from these: {self.listed(found or marks)}."
            )
        return marks

    def caption_columns(self, candidates: list[Column]) -> list[Column]:
        texts = [column for column in candidates if self.prose(column)]
        texts = _preferring(texts, self._headed(texts, bool))
        ranks = {column: caption_rank(self._headings[column]) for column in candidates}
        top = max((ranks[column] for column in texts), default=Rank.DETAIL)
        if top <= Rank.PERHAPS and (empty := [c for c in candidates if ranks[c] >= Rank.TEXT]):
            return empty  # Captions that nobody has written yet: the notes are no stand-in.

        least = Rank.TEXT if top == Rank.CAPTION else min(top, Rank.LIKELY)
        found = [column for column in texts if ranks[column] >= max(least, Rank.UNKNOWN)]
        if top < Rank.CAPTION:
            words = max(map(self.words, found), default=0)
            found = [c for c in texts if ranks[c] >= least > 0 or self._rivals(c, top, words)]
        series = {headings.series(self._headings[column]) for column in found}
        if top > Rank.UNKNOWN and len(series) == 1:  # caption_1, caption_2, ...
            return self._headed(candidates, lambda heading: headings.series(heading) in series)
        if not texts:
            raise InputError(
                f"{self._path}: no column holds text, so there is none for --caption-column to "
                f"name. The columns are: {self.listed(self._headings)}."
            )
        return [self._only(found, texts, "holds the captions", "--caption-column")]

    def word_lists(self, column: Column) -> bool:
        return are_word_lists(self._values[column].values())

    def words(self, column: Column) -> float:
        """In one of the column's texts, on average."""
        return fmean(map(word_count, self.prose(column) or [""]))

    def listed(self, columns: Iterable[Column]) -> str:
        columns = list(columns)
        shown = (
            f'{self._numbers[column]} "{excerpt(self._headings[column] or self._first(column))}"'
            for column in columns[:_CHOICES_SHOWN]
        )
        return ", ".join(shown) + ", ..." * (len(columns) > _CHOICES_SHOWN)

    def _prose(self, column: Column) -> list[str]:
        """The column's texts. It has none if most of its values are numbers, files or the like."""
        word_lists, values = self.word_lists(column), self._values[column].values()
        texts = [
            text
            for value in values
            for text in captions_in(value, word_lists)
            if isinstance(text, str) and not _NO_PROSE.fullmatch(text)
            if " " in text or not looks_like_photo(text)
        ]
        return texts if 2 * len(texts) >= len(values) else []

    def _rivals(self, column: Column, top: Rank, words: float) -> bool:
        """Whether its text makes up for its heading, beside texts of this rank and length."""
        detail = caption_rank(self._headings[column]) == Rank.DETAIL
        if top <= Rank.PERHAPS:
            return self.words(column) >= (3 if detail else min(2, words))
        return not detail and words < 3 and self.words(column) > 2 * words

    def _photos(self, column: Column, find: Finder) -> dict[int, str]:
        matches = {row: find(name_in(value)) for row, value in self._values[column].items()}
        return {row: photos[0] for row, photos in matches.items() if len(photos) == 1}

    def _splits(self, column: Column) -> list[str | None]:
        return [split_spelled(name_in(value)) for value in self._values[column].values()]

    def _holds_splits(self, column: Column) -> bool:
        heading, splits = self._headings[column], self._splits(column)
        if headings.may_mean_split(heading):
            return any(splits)
        if not heading:
            return all(splits)
        # A column of labels may say "train" of a railway's.
        mostly = self._mostly(column, lambda value: bool(split_spelled(name_in(value))))
        return mostly and len(set(splits) - {None}) > 1 and not headings.means_photo(heading)

    def _mostly(self, column: Column, holds: Callable[[Any], bool]) -> bool:
        return 2 * sum(map(holds, self._values[column].values())) > len(self._values[column])

    def _headed(self, columns: Iterable[Column], means: Callable[[str], object]) -> list[Column]:
        return [column for column in columns if means(self._headings[column])]

    def _only(self, found: list[Column], others: Iterable[Column], role: str, flag: str) -> Column:
        if len(found) == 1:
            return found[0]
        several = " Repeat the flag to use several." * (role == "holds the captions")
        raise InputError(
            f"{self._path}: cannot tell which column {role}. Give {flag} a heading or a number "
            f"from these: {self.listed(found or others)}.{several}"
        )

    def _first(self, column: Column) -> str:
        return name_in(next(iter(self._values[column].values()), ""))


def _preferring(columns: list[Column], better: Iterable[Column]) -> list[Column]:
    better = set(better)
    return [column for column in columns if column in better] or columns
