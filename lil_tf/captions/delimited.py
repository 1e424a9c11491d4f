"""Splits text into rows and cells: CSV and its relatives, and Flickr's token files."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from lil_tf.captions.columns import SAMPLE_ROWS, ColumnFlags, known_headings
from lil_tf.captions.entries import excerpt
from lil_tf.captions.names import looks_like_photo
from lil_tf.errors import InputError
from lil_tf.limits import MAX_CAPTION_CHARACTERS

_SEPARATORS = "\t|;,"
_MAX_ROW_CHARACTERS = 100 * MAX_CAPTION_CHARACTERS
_MAX_ROW_LINES = 100  # Or each quote that never closes would be followed to the file's end.
# We write '=1+1 for =1+1, so that a spreadsheet keeps it as text. A "\r" has become "\n" by now.
_GUARDED = re.compile(r"'+[=+\-@\t\r\n]")


@dataclass
class Row:
    line: int
    cells: list[str]  # With their spaces, which tell "a dog, a cat" from two cells.
    separator: str = "\t"

    @cached_property
    def values(self) -> list[str]:
        """The stripped cells, up to the last one that holds something."""
        values = list(map(cell_value, self.cells))
        while values and not values[-1]:
            values.pop()
        return values

    @property
    def shown(self) -> str:
        return f"line {self.line}: {excerpt(self.separator.join(self.values))}"

    @property
    def names_photo(self) -> bool:
        return len(self.cells) > 1 and any(map(looks_like_photo, self.cells))

    def joined(self, start: int, more: int) -> "Row":
        cells = list(self.cells)
        cells[start : start + 1 + more] = [self.separator.join(cells[start : start + 1 + more])]
        return Row(self.line, cells, self.separator)


def cell_value(cell: str) -> str:
    return (cell[1:] if _GUARDED.match(cell) else cell).strip()


def split_rows(path: str, text: str, flags: ColumnFlags) -> list[Row]:
    """The rows that are not blank."""
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        if len(line) > _MAX_ROW_CHARACTERS:
            raise InputError(
                f"{path}: line {number} has {len(line):,} characters, and the limit for a row is "
                f"{_MAX_ROW_CHARACTERS:,}"
            )

    def evidence(separator: str) -> tuple[bool, int, int, int]:
        rows = list(islice(_rows(lines, separator), SAMPLE_ROWS))
        names = [cell for row in rows if row.names_photo for cell in row.cells]
        return (
            any(known_headings(row.cells, flags) == 2 for row in rows),
            sum(row.names_photo for row in rows),
            sum(looks_like_photo(name) and not set(name) & set(_SEPARATORS) for name in names),
            sum(len(row.cells) > 1 for row in rows),
        )

    return list(_rows(lines, max(_SEPARATORS, key=evidence)))


def _rows(lines: Sequence[str], separator: str) -> Iterator[Row]:
    start = 0
    while start < len(lines):
        quoted = '"' in lines[start] and _quoted_cells(lines, start, separator)
        cells, used = quoted or (lines[start].split(separator), 1)
        if any(map(str.strip, cells)):
            yield Row(start + 1, cells, separator)
        start += used


def _quoted_cells(lines: Sequence[str], start: int, separator: str) -> tuple[list[str], int] | None:
    """A row's cells and its number of lines, or None if its quotes are part of the text.

    Token files and typed files do not escape quotes, and a stray one must not swallow rows.
    """
    mark = re.escape(separator)
    end = min(len(lines), start + _MAX_ROW_LINES)
    following = (lines[index].rstrip(" ") + "\n" for index in range(start, end))
    padded = bool(re.search(rf'(^|{mark}) +"', lines[start]))
    if padded:
        following = (re.sub(rf'" +(?={mark})', '"', line) for line in following)
    reader = csv.reader(following, delimiter=separator, strict=True, skipinitialspace=padded)
    try:
        cells = next(reader)
    except csv.Error:
        return None
    inner_lines = (line for cell in cells for line in cell.split("\n")[1:])
    if any(Row(0, line.split(separator)).names_photo for line in inner_lines):
        return None
    return cells, reader.line_num
