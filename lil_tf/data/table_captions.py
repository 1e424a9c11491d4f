"""Captions in rows: CSV and its relatives, and Flickr's token files."""

import csv
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import dropwhile, islice
from typing import NamedTuple

from lil_tf.data.columns import SAMPLE_ROWS, ColumnFlags, Columns, choose_columns, known_headings
from lil_tf.data.entries import Caption, Skipped, excerpt
from lil_tf.data.names import looks_like_photo
from lil_tf.errors import InputError
from lil_tf.limits import MAX_CAPTION_CHARACTERS

_SEPARATORS = "\t|;,"
_MAX_ROW_CHARACTERS = 100 * MAX_CAPTION_CHARACTERS


class Row(NamedTuple):
    line: int
    cells: list[str]  # With their spaces, which tell "a dog, a cat" from two cells.

    @property
    def values(self) -> list[str]:
        """The stripped cells, up to the last one that holds something."""
        values = [cell.strip() for cell in self.cells]
        while values and not values[-1]:
            values.pop()
        return values

    @property
    def names_photo(self) -> bool:
        return len(self.cells) > 1 and any(map(looks_like_photo, self.cells))


def read_table(path: str, text: str, flags: ColumnFlags) -> Iterator[Caption | Skipped]:
    separator, rows = split_rows(path, text, flags)
    if not any(row.names_photo for row in rows):
        spaced = re.sub(r"(?m)^(\S+?):? +", r"\1\t", text)  # "a.jpg A dog runs"
        if any(looks_like_photo(line.partition("\t")[0]) for line in spaced.split("\n", 9)):
            separator, rows = split_rows(path, spaced, flags)
    if not any(len(row.values) > 1 for row in rows):
        raise InputError(
            f"{path} has no row with a photo's name and a caption, separated by a comma, a tab, "
            '";" or "|"'
        )
    above, header, rows = _find_header(rows, flags)
    for row in above:
        yield Skipped("lines taken for a title", _describe(row, separator))
    sample = rows[:SAMPLE_ROWS]
    headings = header.values if header else [""] * _width(sample)
    columns = choose_columns(path, headings, [row.values for row in sample], flags)

    for row in rows:
        if row.values == headings:  # Files that were joined end to end.
            continue
        values = _fit(row, len(headings), header, columns, separator)
        if values is None:
            yield Skipped("rows whose cells do not fit the columns", _describe(row, separator))
            continue
        texts = [text for column in columns.captions for text in _texts(values[column])]
        split = "" if columns.split is None else values[columns.split]
        for caption in texts or [""]:
            yield Caption(values[columns.photo], caption, f"line {row.line}", split)


def split_rows(path: str, text: str, flags: ColumnFlags) -> tuple[str, list[Row]]:
    """The separator, and the rows that are not blank."""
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

    separator = max(_SEPARATORS, key=evidence)
    return separator, list(_rows(lines, separator))


def _rows(lines: Sequence[str], separator: str) -> Iterator[Row]:
    start = 0
    while start < len(lines):
        quoted = '"' in lines[start] and _quoted_cells(lines, start, separator)
        cells, used = quoted or (lines[start].split(separator), 1)
        if any(map(str.strip, cells)):
            yield Row(start + 1, cells)
        start += used


def _quoted_cells(lines: Sequence[str], start: int, separator: str) -> tuple[list[str], int] | None:
    """A row's cells and its number of lines, or None if its quotes are part of the text.

    Token files and typed files do not escape quotes, and a stray one must not swallow rows.
    """
    mark = re.escape(separator)
    following = (lines[index].rstrip(" ") + "\n" for index in range(start, len(lines)))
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


def _find_header(rows: list[Row], flags: ColumnFlags) -> tuple[list[Row], Row | None, list[Row]]:
    """Lines that may be a title, the header if there is one, and the rows of captions."""
    first = next((index for index, row in enumerate(rows) if row.names_photo), None)
    top = rows[:SAMPLE_ROWS] if first is None else rows[:first]
    for needed in (2, 1) if first else (2,):
        for index, row in reversed(list(enumerate(top))) if first else enumerate(top):
            if len(row.values) > 1 and known_headings(row.cells, flags) >= needed:
                return [], row, rows[index + 1 :]
    return rows[: first or 0], None, rows[first:]


def _width(rows: Sequence[Row]) -> int:
    """Columns of a table with no header. A space after the separator continues a caption."""
    rows = [row for row in rows if row.names_photo] or rows
    width = max(len(row.values) for row in rows)
    if all(row.cells[1].startswith(" ") for row in rows if len(row.values) > 1):
        return width
    return max(2, *(len(row.values) - _continuations(row) for row in rows))


def _continuations(row: Row) -> int:
    cells = [cell for cell in row.cells[: len(row.values)] if not looks_like_photo(cell)]
    _, *after_text = list(dropwhile(lambda cell: not any(map(str.isalpha, cell)), cells)) or [""]
    return sum(cell.startswith(" ") for cell in after_text)


def _fit(
    row: Row, width: int, header: Row | None, columns: Columns, separator: str
) -> list[str] | None:
    """One value a column. Spare cells are a caption's unquoted commas, where that is certain."""
    values = row.values
    spare = len(values) - width
    if spare <= 0:
        whole = len(row.cells) > max(columns.photo, min(columns.captions))
        return values + [""] * -spare if whole else None
    column = columns.captions[0]
    if len(columns.captions) > 1 or (column != width - 1 and width > 2):
        return None
    if header and len(header.cells) > width and not row.cells[column + 1].startswith(" "):
        return values  # A column with no heading.
    caption = separator.join(row.cells[column : column + spare + 1])
    return [*values[:column], caption, *values[column + spare + 1 :]]


def _texts(cell: str) -> list[str]:
    if cell.startswith('["'):  # All of a photo's captions, as a JSON list.
        with suppress(ValueError, RecursionError):
            return [str(text) for text in json.loads(cell)]
    return [cell] if cell else []


def _describe(row: Row, separator: str) -> str:
    return f"line {row.line}: {excerpt(separator.join(row.values))}"
