"""Cells that have no heading: the rest of a caption with a comma in it, more captions, or notes."""

import re
from collections.abc import Sequence
from itertools import takewhile
from statistics import fmean

from lil_tf.captions.cells import word_count
from lil_tf.captions.columns import Column, Columns, Sample, Table
from lil_tf.captions.delimited import Row, cell_value
from lil_tf.captions.entries import Skipped, excerpt
from lil_tf.captions.headings import plain
from lil_tf.errors import InputError

_ARTICLE = re.compile(r"\s*(an?|the) ", re.I)
_OPENS_LIST = re.compile(r"""\s*\[\s*['"{\[]""")


class RowFitter:
    """Joins again what a separator split, where a caption was written without quotes."""

    def __init__(
        self, rows: Sequence[Row], headings: list[str], room: int, columns: Columns, separator: str
    ) -> None:
        """`room` is the number of the header's cells, the empty ones included."""
        self._captions = sorted(map(int, columns.captions))
        self._photo = int(columns.photo)
        self._width = max(len(headings), *(1 + int(c) for c in columns.captions + columns.splits))
        self._room = room
        self._separator = separator
        self._several = _promises_several(
            [headings[c] for c in self._captions if c < len(headings)]
        )
        unspaced = sum(
            bool(row.values[self._width :]) and row.cells[self._width][:1] != " " for row in rows
        )
        self._spare_is_usual = unspaced > max(2, len(rows) / 2)

    def fit(self, row: Row) -> list[str] | None:
        """The row's values, or None if nobody can tell which column each is in."""
        values, first = row.values, self._captions[0]
        spare = len(values) - self._width
        if spare <= 0:
            return values if len(row.cells) > max(self._photo, first) else None
        if len(self._captions) == self._width - first:  # The captions come last.
            return values[:first] + self._joined(row.cells[first : len(values)])
        if self._width == 2 and self._separator != "\t" and self._room <= 2:
            return [self._separator.join(row.cells[: spare + 1]).strip(), values[-1]]
        unshifted = len(values) <= self._room and not row.cells[first + 1].startswith(" ")
        return values if unshifted else None

    def _joined(self, cells: list[str]) -> list[str]:
        if self._separator == "\t":
            return list(map(cell_value, cells))
        if _OPENS_LIST.match(cells[0]):
            return [self._separator.join(cells).strip()]
        groups = [[cells[0]]]
        for cell in cells[1:]:
            if self._continues(groups[-1], cell):
                groups[-1].append(cell)
            else:
                groups.append([cell])
        return [cell_value(self._separator.join(group)) for group in groups]

    def _continues(self, caption: list[str], cell: str) -> bool:
        if not cell.strip() or not caption[0].strip():
            return False
        anew = bool(_ARTICLE.match(cell))
        if cell.startswith(" "):
            listed = self._several or self._separator == "|"
            return not (listed and anew and cell.lstrip()[0].isupper())
        if self._separator != ",":
            return False
        if caption[-1][-1].isdecimal() and re.match(r"\d{3}\b", cell):  # 1,000
            return True
        if self._several or self._room > self._width:
            return False
        if self._spare_is_usual:  # Tags: dog,grass,outdoors
            return max(word_count(caption[0]), word_count(cell)) < 2 and cell[0].isalpha()
        anew = anew and bool(_ARTICLE.match(caption[0]))
        return not (anew or (cell[0].isupper() and word_count(cell) > 1))


def unheaded_captions(
    table: Table, columns: Columns, start: int, chosen: bool
) -> tuple[list[Column], list[Skipped]]:
    """Of the columns from `start` that follow the captions with no heading: those that hold more
    captions, and the cells of the others. If the user has `chosen` columns, none is added.
    """
    after = range(max(start, 1 + max(map(int, columns.captions))), len(table.headings))
    taken = {columns.photo, *columns.splits}
    unheaded = set(takewhile(lambda c: not table.headings[c] and c not in taken, after))
    spare = [entry for entry in table.entries if max(entry.cells, default=0) >= after.start]
    if not unheaded or not spare:
        return [], []
    sample = Sample(table._replace(entries=spare))
    main = columns.captions[0]
    words, capitals = sample.words(main), _has_capitals(sample.prose(main))
    several = _promises_several([table.headings[column] for column in columns.captions])

    more: list[Column] = []
    doubtful: list[Column] = []
    for column in [] if chosen else sorted(unheaded):
        texts = sample.prose(column)
        if not texts or (sample.words(column) < 2 <= words and not several):
            continue
        as_long = sample.words(column) >= 0.6 * words
        alike = _has_capitals(texts) == capitals and sample.words(column) >= min(2, words)
        sure = (as_long or alike) if several else (as_long and alike)
        (more if sure else doubtful).append(column)
    if doubtful:
        raise InputError(
            f"{table.path}: cannot tell whether the cells with no heading are captions. Give "
            "--caption-column once for each column of captions, with a number from these: "
            f"{sample.listed(columns.captions + more + doubtful)}."
        )
    unheaded.difference_update(more)
    return more, [
        Skipped("cells with no heading", f"{entry.place}: {excerpt(value)}")
        for entry in spare
        for column, value in entry.cells.items()
        if value and column in unheaded
    ]


def _promises_several(headings: list[str]) -> bool:
    return any(re.search(r"[s\d]$", plain(heading)) for heading in headings)


def _has_capitals(texts: list[str]) -> bool:
    return fmean(text[:1].isupper() for text in texts or [""]) > 0.5
