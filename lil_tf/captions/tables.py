"""Captions in rows of cells: finds the header, and fits each row to it."""

import re
from collections.abc import Iterator
from itertools import takewhile
from statistics import multimode

from lil_tf.captions import headings
from lil_tf.captions.cells import word_count
from lil_tf.captions.columns import (
    SAMPLE_ROWS,
    ColumnFlags,
    Entry,
    Finder,
    Table,
    is_prose,
    known_headings,
)
from lil_tf.captions.delimited import Row, split_rows
from lil_tf.captions.entries import Caption, Skipped
from lil_tf.captions.json_values import Repeated
from lil_tf.captions.names import looks_like_photo
from lil_tf.captions.rows import read_rows
from lil_tf.errors import InputError

_OPENS_CAPTION = re.compile(r"(An?|The) ")
_OPENS_LIST = re.compile(r"""\[\s*['"{\[]""")


def read_table(
    path: str, text: str, flags: ColumnFlags, find: Finder
) -> Iterator[Caption | Skipped]:
    rows = split_rows(path, text, flags)
    if not any(row.names_photo for row in rows):
        spaced = re.sub(r"(?m)^(\S+?):? +", r"\1\t", text)  # "a.jpg A dog runs"
        if any(looks_like_photo(line.partition("\t")[0]) for line in spaced.split("\n", 9)):
            rows = split_rows(path, spaced, flags)
    if not any(len(row.values) > 1 for row in rows):
        raise InputError(
            f"{path} has no row with a photo's name and a caption, separated by a comma, a tab, "
            '";" or "|"'
        )
    return read_cells(path, rows, flags, find)


def read_cells(
    path: str, rows: list[Row], flags: ColumnFlags, find: Finder
) -> Iterator[Caption | Skipped]:
    titles, header, rows = _find_header(rows, flags, find)
    yield from (Skipped("lines taken for a title", row.shown) for row in titles)
    written = header.values if header else []
    rows = [row for row in rows if row.values != written]  # Files that were joined end to end.
    if not rows:
        raise InputError(f"{path} has a header and no rows")
    # "Unnamed: 3" is what pandas makes of an empty heading.
    names = [re.sub(r"^Unnamed: \d+$", "", name) for name in written] or [""] * _usual_width(rows)
    padded = names + [""] * (max(len(row.cells) for row in rows) - len(names))
    offered = dict(enumerate(padded if flags.captions or flags.photo else names))
    sample = [
        Entry("", dict(enumerate(row.values))) for row in rows[:: 1 + len(rows) // SAMPLE_ROWS]
    ]
    columns = Table(path, offered, sample).choose(flags, find)

    chosen, others = sorted(map(int, columns.captions)), [columns.photo, *columns.splits]
    width = max(len(names), 1 + max(map(int, chosen + others)))
    last = len(chosen) == width - chosen[0]
    several = any(re.search(r"[s\d]$", padded[column]) for column in chosen)
    # A program that writes empty headings also quotes its cells, so the cells below them are real.
    room = max(width, len(header.cells) if header else 0)
    after = range(chosen[-1] + 1 if header else width, len(padded))
    unheaded = list(takewhile(lambda column: not padded[column] and column not in others, after))
    entries = []
    for row in rows:
        least = 1 + max(int(columns.photo), chosen[0])
        if len(row.values) > width and row.separator != "\t":
            row, least = _mended(row, chosen[0], several), least if last else width
            spare = row.values[room:]
            doubtful = last and row.separator == "," and not all(map(_OPENS_CAPTION.match, spare))
            if doubtful and (len(flags.captions), len(chosen)) != (1, 1):
                raise _doubt(path, row, chosen, len(row.values) - width)
            if doubtful or (width == 2 and not last):
                row = row.joined(chosen[0], len(spare))
        if len(row.cells) < least or (len(row.values) > room and not last):
            yield Skipped("rows whose cells do not fit the columns", row.shown)
            continue
        cells: dict[int, str | Repeated] = dict(enumerate(row.values))
        if spare := list(filter(None, row.values[after.start : after.start + len(unheaded)])):
            first = row.values[chosen[0]]
            more = [] if flags.captions else [text for text in spare if _is_phrase(text, first)]
            if not several and any(text[0].isupper() != first[:1].isupper() for text in more):
                raise _doubt(path, row, chosen, len(spare))
            yield from [Skipped("cells with no heading", row.shown)] * (len(spare) - len(more))
            cells[chosen[-1]] = Repeated(filter(None, [cells[chosen[-1]], *more]))
        entries.append(Entry(f"line {row.line}", cells))
    known = {column: padded[column] for column in range(width)}
    yield from read_rows(Table(path, known, entries), columns)


def _find_header(
    rows: list[Row], flags: ColumnFlags, find: Finder
) -> tuple[list[Row], Row | None, list[Row]]:
    """Lines that may be a title, the header if there is one, and the rows of captions."""
    first = next((index for index, row in enumerate(rows) if row.names_photo), None)
    above = list(enumerate(rows[:SAMPLE_ROWS] if first is None else rows[:first]))
    for needed in (2, 1):
        for index, row in above[::-1] if first else above[: None if needed == 2 else 1]:
            known = known_headings(row.cells, flags)
            known = known or any(headings.means(headings.SPLIT, cell) for cell in row.cells)
            if len(row.values) > 1 and known >= (2 if any(map(find, row.values)) else needed):
                return [], row, rows[index + 1 :]
    return rows[: first or 0], None, rows[first:]


def _usual_width(rows: list[Row]) -> int:
    """Of a table with no header. Where every cell begins with a space, a space means nothing."""
    rows = [row for row in rows[:SAMPLE_ROWS] if len(row.values) > 1] or rows
    if rows[0].separator != "\t" and any(row.cells[1:2] > ["!"] for row in rows):
        rows = [_mended(row, 0, False) for row in rows]
    return max(2, min(multimode(len(row.values) for row in rows)))


def _mended(row: Row, start: int, several: bool) -> Row:
    """Joins again what the separator surely split: "A dog, running", "3,5 kilos" or a list."""
    several |= row.separator == "|"
    groups = [[cell] for cell in row.cells[: start + 1]]
    for cell in row.cells[start + 1 :]:
        first, last = groups[-1][0][:200].strip(), groups[-1][-1].rstrip()
        spaced = re.match(r" +\S", cell) and not (several and _OPENS_CAPTION.match(cell.lstrip()))
        number = re.fullmatch(r"\d,\d", groups[-1][-1][-1:] + row.separator + cell[:1])
        in_list = _OPENS_LIST.match(first) and not last.endswith("]")
        if (in_list or (spaced or number) and is_prose(first)) and not any(
            map(looks_like_photo, (first, cell))
        ):
            groups[-1].append(cell)
        else:
            groups.append([cell])
    return Row(row.line, list(map(row.separator.join, groups)), row.separator)


def _is_phrase(text: str, caption: str) -> bool:
    return is_prose(text) and word_count(text) >= min(2, word_count(caption))


def _doubt(path: str, row: Row, chosen: list[int], spare: int) -> InputError:
    columns = [*chosen, *range(chosen[-1] + 1, chosen[-1] + 1 + min(spare, 20))]
    flags = [f"--caption-column {column + 1}" for column in columns]
    return InputError(
        f"{path}: cannot tell how many captions there are in {row.shown}\nIf a row has one, give "
        f"{flags[0]}. If each cell is one, give {' '.join(flags)}."
    )
