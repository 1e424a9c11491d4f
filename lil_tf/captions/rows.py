"""Turns a table's rows into captions, once its columns are chosen."""

import logging
import re
from collections.abc import Iterator, Mapping
from typing import Any

from lil_tf.captions.cells import REJECTED, Unusable, captions_in, name_in, truth, unpacked
from lil_tf.captions.columns import Column, Columns, Entry, Sample, Table
from lil_tf.captions.entries import Caption, Skipped, excerpt
from lil_tf.captions.headings import means_rejected, plain, split_marked
from lil_tf.captions.names import looks_like_photo

_log = logging.getLogger("lil_tf")


def read_rows(table: Table, columns: Columns) -> Iterator[Caption | Skipped]:
    """Also says which columns it reads, so that a wrong choice is seen at once."""
    sample = Sample(table)
    rejections = {column for column, heading in table.headings.items() if means_rejected(heading)}
    by_heading = {plain(heading): column for column, heading in table.headings.items()}
    _log.info(_describe(table, sample, columns))

    order = {column: index for index, column in enumerate(columns.captions)}
    word_lists = {column: sample.word_lists(column) for column in order}
    for entry in table.entries:
        cells = entry.cells
        caption = Caption(
            photo=_photo(cells, columns.photo),
            text="",
            place=entry.place,
            split=_split(entry, table, columns.splits),
            image_id=_number(cells.get(by_heading.get("cocoid"))),
            reviewed=truth(cells.get(by_heading.get("reviewed"))),
        )
        filled = sorted((c for c in cells if c in order and cells[c]), key=order.__getitem__)
        texts = [text for c in filled for text in captions_in(cells[c], word_lists[c])]
        marks = [unpacked(cells[column]) for column in cells if column in rejections]
        for index, text in enumerate(texts or [""]):
            text = REJECTED if marks and any(_is_set(mark, index) for mark in marks) else text
            if isinstance(text, Unusable):
                yield Skipped(text.reason, f"{excerpt(caption.photo)} ({entry.place})")
            else:
                yield caption._replace(text=text)


def _describe(table: Table, sample: Sample, columns: Columns) -> str:
    used = {columns.photo, *columns.captions, *columns.splits}
    roles = {
        "photo": [columns.photo],
        "captions": columns.captions,
        "split": columns.splits,
        "other text, not read": [c for c in table.headings if c not in used and sample.prose(c)],
    }
    parts = (f"{role}: {sample.listed(own)}" for role, own in roles.items() if own)
    return f"Columns of {table.path}: {'; '.join(parts)}"


def _photo(cells: Mapping[Any, Any], column: Column) -> str:
    name = name_in(cells.get(column))
    if name and column == "filename" and not looks_like_photo(cells.get("filepath")):  # Karpathy's.
        return f"{name_in(cells.get('filepath'))}/{name}".removeprefix("/")
    return name


def _split(entry: Entry, table: Table, columns: list[Column]) -> str:
    unmarked = entry.split
    for column in columns:
        value, marked = entry.cells.get(column), split_marked(table.headings[column])
        if not marked or (truth(value) is None and value not in ("", None)):
            return name_in(value) or entry.split
        if truth(value):
            return marked
        unmarked = "val" if marked == "train" else unmarked or "train"
    return unmarked


def _is_set(mark: Any, index: int) -> bool:
    """A mark is for the whole row, or is a list with one for each caption."""
    return any(map(truth, mark[index : index + 1] if isinstance(mark, list) else [mark]))


def _number(value: Any) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,18}", text := name_in(value)) else None
