"""Puts photos in train, val and test: by lists, by the caption file, or by a seeded draw."""

import hashlib
import logging
from collections.abc import Iterable, Mapping

from lil_tf.data.columns import SPLIT_SPELLINGS, ColumnFlags, known_headings
from lil_tf.data.entries import excerpt
from lil_tf.data.json_captions import is_json, parse_json
from lil_tf.data.names import looks_like_photo
from lil_tf.data.table_captions import split_rows
from lil_tf.data.text_file import read_text
from lil_tf.errors import InputError

SPLITS = ("train", "val", "test")
_FEWEST_TO_SPLIT = 10
_MOST_HELD_OUT = 5000

_log = logging.getLogger("lil_tf")


def split_named(spelling: str, place: str) -> str:
    if (split := SPLIT_SPELLINGS.get(spelling.strip().lower())) is None:
        raise InputError(f'{place}: "{excerpt(spelling)}" is not a split. Use train, val or test.')
    return split


def read_split_list(path: str, encoding: str) -> list[str]:
    """Names or ids: one a line, a column of a table, or a JSON list."""
    text = read_text(path, encoding)
    if is_json(path, text):
        values = [value for _, value in parse_json(path, text)]
        if len(values) != 1 or not isinstance(values[0], list):
            raise InputError(f"{path} is not a JSON list of photo names or ids")
        return [str(value) for value in values[0]]
    lines = text.split("\n")
    names = []
    for row in split_rows(path, text, ColumnFlags())[1]:
        photos = [value for value in row.values if looks_like_photo(value)]
        line = lines[row.line - 1].strip()
        if len(photos) == 1 and looks_like_photo(line) and row.cells[-1].startswith(" "):
            photos = [line]  # "Paris, May.jpg"
        if photos or names or not known_headings(row.cells, ColumnFlags()):
            names += photos or [next(filter(None, row.values))]
    return names


def seeded_order(names: Iterable[str], seed: int, purpose: str) -> list[str]:
    """A shuffle that does not depend on the order given, nor on any library's generator."""
    return sorted(names, key=lambda n: hashlib.sha256(f"{purpose} {seed} {n}".encode()).digest())


def complete_splits(
    names: Iterable[str], given: Mapping[str, set[str]], seed: int
) -> dict[str, set[str]]:
    """Fills in what the user left open. With no train split, the photos left over are train."""
    splits = {split: set(given.get(split, ())) for split in SPLITS}
    if not splits["train"]:
        splits["train"] = set(names) - splits["val"] - splits["test"]
    if not splits["train"]:
        raise InputError("every photo is in val or test, so none is left for the train split")

    wanted = [] if splits["val"] else ["val"] if any(given.values()) else ["val", "test"]
    order = seeded_order(splits["train"], seed, "split")
    if wanted and len(order) < _FEWEST_TO_SPLIT:
        _log.warning(f"There is no val split: drawing one takes {_FEWEST_TO_SPLIT} train photos.")
    elif wanted:
        size = min(max(2, len(order) // 10), _MOST_HELD_OUT)  # CIDEr needs two photos.
        for index, split in enumerate(wanted):
            splits[split] = set(order[index * size : (index + 1) * size])
            splits["train"] -= splits[split]
            _log.info(f"No {split} split was given: drew {size:,} photos with --seed {seed}.")
    return {split: members for split, members in splits.items() if members}
