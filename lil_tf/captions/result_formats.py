"""Rows as JSON, JSON Lines or CSV text that can be written one row at a time.

A file is `opening`, its rows, and `closing`. Parsing raises ValueError, with the cause.
"""

import csv
import io
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

Row = dict[str, Any]

KEYWORDS = ("keywords", "keyword_scores")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBERS = ("confidence", "log_prob")
_FINISHED_CELL = re.compile(r".*\.\d{4}|true|false")


class Format(ABC):
    opening = closing = ""

    @abstractmethod
    def line(self, row: Row, first: bool) -> str: ...

    @abstractmethod
    def parse(self, text: str) -> list[Any]: ...

    @abstractmethod
    def reopen(self, text: str) -> tuple[str, str]:
        """Splits a file into the part that more rows can follow, and a torn last row or ""."""

    def begin_with(self, row: Row) -> str:
        """The opening of a file whose first row this is."""
        return self.opening

    def pieces(self, rows: Iterable[Row]) -> Iterator[str]:
        rows = list(rows)
        yield self.begin_with(next((row for row in rows if KEYWORDS[0] in row), {}))
        for number, row in enumerate(rows):
            yield self.line(row, first=number == 0)
        yield self.closing


class Json(Format):
    opening, closing = "[", "\n]\n"
    _BEFORE_ROW = re.compile(r"\s*,?\s*")

    def line(self, row: Row, first: bool) -> str:
        return ("\n" if first else ",\n") + json.dumps(row, ensure_ascii=False)

    def parse(self, text: str) -> list[Any]:
        try:
            return json.loads(text)
        except ValueError as error:
            raise ValueError(f"is not valid JSON: {error}") from None

    def reopen(self, text: str) -> tuple[str, str]:
        if not text.lstrip().startswith("["):
            raise ValueError("is not a JSON list")
        end = text.index("[") + 1
        with suppress(ValueError):
            while gap := self._BEFORE_ROW.match(text, end):
                _, end = json.JSONDecoder().raw_decode(text, gap.end())
        rest = text[end:].strip().removeprefix(",").strip()
        if rest != "]" and not _is_cut_short(rest):
            raise ValueError(f"is not valid JSON after character {end:,}")
        return text[:end], "" if rest == "]" else rest


class JsonLines(Format):
    def line(self, row: Row, first: bool) -> str:
        return json.dumps(row, ensure_ascii=False) + "\n"

    def parse(self, text: str) -> list[Any]:
        rows = []
        for number, line in enumerate(text.split("\n"), 1):  # Not splitlines: U+2028 is text.
            try:
                rows += [json.loads(line)] if line.strip() else []
            except json.JSONDecodeError as error:
                raise ValueError(f"is not valid JSON on line {number}: {error.msg}") from None
        return rows

    def reopen(self, text: str) -> tuple[str, str]:
        before, newline, last = text.rpartition("\n")
        return (before + newline, last) if _is_cut_short(last) else (text + "\n", "")


class Csv(Format):
    """The first two columns are required. Reading a file adopts its columns, to add rows to it."""

    def __init__(self, columns: Sequence[str]) -> None:
        self.columns, self._required, self._delimiter = list(columns), columns[:2], ","
        self.opening = "\ufeff" + self._join(columns)  # Without the mark, Excel garbles accents.

    def begin_with(self, row: Row) -> str:
        if KEYWORDS[0] in row and KEYWORDS[0] not in self.columns:
            self.columns[2:2] = KEYWORDS  # Not last, where a torn row is told by its number.
        self.opening = "\ufeff" + self._join(self.columns)
        return self.opening

    def line(self, row: Row, first: bool) -> str:
        return self._join([to_cell(row.get(column)) for column in self.columns])

    def parse(self, text: str) -> list[Any]:
        text, rows = text.removeprefix("\ufeff"), []
        self._adopt_heading(text)
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=self._delimiter, strict=True)
        try:
            for cells in list(filter(any, reader))[1:]:
                if any(cells[len(self.columns) :]):
                    raise ValueError(f"has more cells than headings in the row of {cells[0]!r}")
                rows.append(
                    {
                        column: items_in(from_cell(column, cell))
                        if column in KEYWORDS
                        else from_cell(column, cell)
                        for column, cell in zip(self.columns, cells, strict=False)
                        if cell or column in self._required
                    }
                )
        except csv.Error as error:
            raise ValueError(f"is not valid CSV on line {reader.line_num}: {error}") from None
        return rows

    def reopen(self, text: str) -> tuple[str, str]:
        text = "\ufeff" + text.removeprefix("\ufeff")
        if text.startswith("\ufeff" + ",".join([*self._required, KEYWORDS[0][0]])):
            self.begin_with(dict.fromkeys(KEYWORDS))
        if self.opening.startswith(text):
            return self.opening, ""
        if text.startswith(self.opening):  # Only our own files are ever torn.
            end = self._end_of_whole_rows(text)
            return text[:end].rstrip("\r\n") + "\r\n", text[end:]
        return text.rstrip("\r\n") + "\r\n", ""

    def _end_of_whole_rows(self, text: str) -> int:
        file, end = io.StringIO(text, newline=""), 0
        with suppress(csv.Error):
            for cells in csv.reader(file, strict=True):
                # An editor may have taken the last line break off a whole row.
                finished = len(cells) == len(self.columns) and _FINISHED_CELL.fullmatch(cells[-1])
                if finished or text[file.tell() - 1] in "\r\n":
                    end = file.tell()
        # A stray quote swallows the rows after it. Those are for `parse` to refuse, not to drop.
        return len(text) if "\r\n" in text[end:] else end

    def _adopt_heading(self, text: str) -> None:
        heading = text.lstrip().partition("\n")[0].partition("\r")[0][:10_000]
        for delimiter in ",;\t":
            columns = next(csv.reader([heading], delimiter=delimiter))
            if set(self._required) <= set(columns):
                self.columns, self._delimiter = columns, delimiter
                return
        raise ValueError(f"has no heading that names {' and '.join(self._required)}")

    def _join(self, cells: Sequence[str]) -> str:
        line = io.StringIO()
        csv.writer(line, delimiter=self._delimiter).writerow(cells)
        return line.getvalue()


def _is_cut_short(line: str) -> bool:
    """Whether this is the start of one of our JSON rows, or nothing."""
    with suppress(ValueError):
        json.loads(line)
        return False
    starts = ('{"image_id": ', '{"file_name": ')
    return "\n" not in line and any(start.startswith(line[: len(start)]) for start in starts)


def items_in(cell: Any) -> list[Any]:
    """A list, as JSON has it or as a table's cell does."""
    if isinstance(cell, str):
        return [item.strip() for item in cell.split(",") if item.strip()]
    return cell if isinstance(cell, list) else []


def to_cell(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(each, str | float) for each in value):
        value = ", ".join(map(str, value))
    if isinstance(value, str):  # A spreadsheet would run what looks like a formula.
        return "'" + value if _FORMULA.match(value) else value
    if isinstance(value, float):
        return f"{value:.4f}"
    return "" if value is None else json.dumps(value)


def from_cell(column: str, cell: str) -> Any:
    if column in _NUMBERS:
        with suppress(ValueError):
            return float(cell.replace(",", "."))
    if column == "reviewed" and cell.lower() in ("true", "false"):
        return cell.lower() == "true"
    cell = cell.removeprefix("'") if _FORMULA.match(cell) else cell
    if column == KEYWORDS[1]:
        with suppress(ValueError):
            return list(map(float, cell.split(",")))
    return cell
