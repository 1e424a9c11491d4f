"""Captions in rows of cells: finds the header, and fits each row to it."""

import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile

from lil_tf.captions.columns import (
    SAMPLE_ROWS,
    Column,
    ColumnFlags,
    Entry,
    Finder,
    Table,
    choose_columns,
    known_headings,
)
from lil_tf.captions.delimited import Row, split_rows
from lil_tf.captions.entries import Caption, Skipped, excerpt
from lil_tf.captions.headings import Rank, caption_rank, means_rejected, means_split
from lil_tf.captions.names import looks_like_photo
from lil_tf.captions.rows import read_rows
from lil_tf.captions.spare_cells import RowFitter, unheaded_captions
from lil_tf.errors import InputError

_NO_HEADING = re.compile(r"Unnamed: \d+")  # What pandas makes of an empty one.


def read_table(
    path: str, text: str, flags: ColumnFlags, find: Finder
) -> Iterator[Caption | Skipped]:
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
    return read_cells(path, rows, separator, flags, find)


def read_cells(
    path: str, rows: list[Row], separator: str, flags: ColumnFlags, find: Finder
) -> Iterator[Caption | Skipped]:
    above, header, rows = _find_header(rows, flags)
    for row in above:
        yield Skipped("lines taken for a title", _describe(row, separator))
    written = header.values if header else []
    rows = [row for row in rows if row.values != written]  # Files that were joined end to end.
    if not rows:
        raise InputError(f"{path} has a header and no rows")
    names = ["" if _NO_HEADING.fullmatch(name) else name for name in written]
    names = names or [""] * _width(rows[:SAMPLE_ROWS])
    widest = max(len(names), *(len(row.cells) for row in rows))
    headings: dict[Column, str] = dict(enumerate(names + [""] * (widest - len(names))))

    known: dict[Column, str] = {column: headings[column] for column in range(len(names))}
    if flags.photo or flags.captions:  # A flag may name a column past the last heading.
        known = headings if header else known
    sample = [_entry(row, row.values) for row in rows[:: 1 + len(rows) // SAMPLE_ROWS]]
    columns = choose_columns(Table(path, known, sample), flags, find)

    fitter = RowFitter(rows, names, len(header.cells) if header else 0, columns, separator)
    entries = []
    for row in rows:
        if (values := fitter.fit(row)) is None:
            yield Skipped("rows whose cells do not fit the columns", _describe(row, separator))
        else:
            entries.append(_entry(row, values))
    table = Table(path, headings, entries)
    if header or not flags.captions:
        first = 0 if header else len(names)
        more, notes = unheaded_captions(table, columns, first, chosen=bool(flags.captions))
        columns = columns._replace(captions=columns.captions + more)
        yield from notes
    yield from read_rows(table, columns)


def _entry(row: Row, values: list[str]) -> Entry:
    return Entry(f"line {row.line}", dict(enumerate(values)))


def _find_header(rows: list[Row], flags: ColumnFlags) -> tuple[list[Row], Row | None, list[Row]]:
    """Lines that may be a title, the header if there is one, and the rows of captions."""
    first = next((index for index, row in enumerate(rows) if row.names_photo), None)
    top = rows[:SAMPLE_ROWS] if first is None else rows[:first]
    for needed in (2, 1) if first else (2,):
        for index, row in reversed(list(enumerate(top))) if first else enumerate(top):
            if len(row.values) > 1 and _known(row, flags) >= needed:
                return [], row, rows[index + 1 :]
    if first is None and any(
        caption_rank(cell) >= Rank.TEXT for cell in rows[0].cells if len(cell.split()) < 3
    ):
        return [], rows[0], rows[1:]
    return rows[: first or 0], None, rows[first:]


def _known(row: Row, flags: ColumnFlags) -> int:
    about_use = any(means_rejected(cell) or means_split(cell) for cell in row.cells)
    return known_headings(row.cells, flags) or about_use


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


def _describe(row: Row, separator: str) -> str:
    return f"line {row.line}: {excerpt(separator.join(row.values))}"
