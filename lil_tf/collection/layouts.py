"""A metadata file's text as records that can be changed one at a time, leaving the others' bytes.

Reading raises ValueError, with the cause.
"""

import csv
import io
import json
import re
from collections.abc import Sequence

from lil_tf.captions.result_formats import Row, from_cell, to_cell

_MARK = "\ufeff"


class JsonRecords:
    heading, ending = "", "\n"
    columns: Sequence[str] = ()  # Each row has its own.

    def __init__(self, text: str) -> None:
        self.heading = _MARK * text.startswith(_MARK)
        self.ending = "\r\n" if "\r\n" in text else "\n"

    def split(self, text: str) -> list[str]:
        return io.StringIO(text, newline="\n").readlines()  # Not splitlines: U+2028 is text.

    def parse(self, record: str) -> Row | None:
        try:
            row = json.loads(record) if record.strip() else None
        except json.JSONDecodeError as error:
            raise ValueError(f"is not valid JSON: {error.msg}") from None
        if not isinstance(row, dict | None):
            raise ValueError("is not a JSON object")
        return row

    def value(self, column: str, cell: object) -> object:
        return cell

    def format(self, row: Row, ours: Sequence[str]) -> str:
        # Half of a surrogate pair goes back as the JSON escape that it came as.
        text = json.dumps(row, ensure_ascii=False).encode(errors="backslashreplace").decode()
        return text + self.ending


class CsvRecords:
    """Cells stay text, other than those of our own columns."""

    def __init__(self, text: str) -> None:
        line = re.match(r"\ufeff?[^\r\n]*(\r\n|\r|\n|$)", text)
        assert line
        self.heading, self.ending = line[0], line[1] or "\r\n"
        for self._delimiter in ";\t,":  # noqa: B020
            self._headings = self._cells(self.heading.removeprefix(_MARK), strict=False)
            if "file_name" in self._headings:
                break
        self.columns = [  # Spreadsheets leave columns with no heading.
            heading if heading and heading not in self._headings[:at] else f"@{at}"
            for at, heading in enumerate(self._headings)
        ]

    def split(self, text: str) -> list[str]:
        file, ends = io.StringIO(text, newline=""), [0]
        try:
            ends += [file.tell() for _ in csv.reader(file, delimiter=self._delimiter, strict=True)]
        except csv.Error as error:
            raise ValueError(f"is not valid CSV: {error}") from None
        return [text[start:end] for start, end in zip(ends, ends[1:], strict=False)]

    def parse(self, record: str) -> Row | None:
        cells = self._cells(record)
        if any(cells[len(self.columns) :]):
            raise ValueError("has more cells than headings: put quotes around its caption")
        return {key: cell for key, cell in zip(self.columns, cells, strict=False) if cell} or None

    def value(self, column: str, cell: object) -> object:
        return from_cell(column, str(cell))

    def format(self, row: Row, ours: Sequence[str]) -> str:
        cells = ((key, row.get(key)) for key in self.columns)
        return self._join(
            [
                cell if isinstance(cell, str) and key not in ours else to_cell(cell)
                for key, cell in cells
            ]
        )

    def widened(self, records: list[str], columns: list[str]) -> list[str]:
        """The heading and these records, with more columns."""
        heading = _MARK * self.heading.startswith(_MARK) + self._join([*self._headings, *columns])
        blanks = [""] * (len(self.columns) + len(columns))
        return [heading, *(self._join((self._cells(r) + blanks)[: len(blanks)]) for r in records)]

    def _cells(self, record: str, strict: bool = True) -> list[str]:
        try:
            return next(csv.reader([record], delimiter=self._delimiter, strict=strict), [])
        except csv.Error as error:
            raise ValueError(f"is not valid CSV: {error}") from None

    def _join(self, cells: Sequence[str]) -> str:
        line = io.StringIO()
        csv.writer(line, delimiter=self._delimiter).writerow(cells)
        return line.getvalue().removesuffix("\r\n") + self.ending
