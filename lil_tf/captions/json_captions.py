"""Finds the rows of captions in JSON, however they are nested."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

from lil_tf.captions import coco, label_studio
from lil_tf.captions.cells import name_in
from lil_tf.captions.columns import ColumnFlags, Entry, Finder, Table, known_headings
from lil_tf.captions.conversations import is_conversation, photos_shown
from lil_tf.captions.entries import Caption, Skipped, excerpt
from lil_tf.captions.headings import PHOTO, means, split_spelled
from lil_tf.captions.json_values import each, flat, numbered, parse_json
from lil_tf.captions.names import looks_like_photo
from lil_tf.captions.rows import read_rows
from lil_tf.errors import InputError

_DEEPEST = 6
_GLANCE = 50  # Keys or items that tell what an object or a list is.
_KEY = "(key)"  # The heading of a map's keys.
_SHOWN = ".(image)"  # Ends the heading of the photos inside a conversation.


def read_json(
    path: str, text: str, flags: ColumnFlags, find: Finder
) -> Iterator[Caption | Skipped]:
    search, items = _Search(path, flags, find), parse_json(path, text)
    for place, value in items:
        search.visit(value, place if len(items) > 1 else "", ())
    tables = [
        Table(path, {k: k if isinstance(k, str) else "" for e in rows for k in e.cells}, rows)
        for rows in search.lists.values()
    ]
    wanted = [table for table in tables if _holds_captions(table, flags)]
    if not wanted and any({"title", "description"} <= table.headings.keys() for table in tables):
        raise InputError(f"{path} names no photo. If it is Google Takeout's, give its folder.")
    if not tables and not search.knows_layout:
        raise InputError(f'{path} has no objects such as {{"file_name": ..., "text": ...}}')
    yield from search.skipped
    for table in tables:
        if table in wanted or not wanted:
            yield from read_rows(table, table.choose(flags, find))
        else:
            place = f"{len(table.entries):,} from {table.entries[0].place}"
            yield Skipped("lists that hold no captions of photos", place)


class _Search:
    def __init__(self, path: str, flags: ColumnFlags, find: Finder) -> None:
        self.lists: dict[tuple[str, ...], list[Entry]] = defaultdict(list)  # By the keys above.
        self.skipped: list[Skipped] = []
        self.knows_layout = False
        self._path, self._flags, self._find = path, flags, find

    def visit(self, value: Any, place: str, keys: tuple[str, ...], depth: int = 0) -> None:
        if depth > _DEEPEST or not isinstance(value, dict | list):
            self.skipped.append(Skipped("values that are not objects", place))
        elif isinstance(value, list) and place and value and not _holds_rows(value[:1]):
            self._add((place, dict(enumerate(value))), keys)  # ["a.jpg", "A dog"]
        elif isinstance(value, list):
            for own, item in numbered(place or "item", value):
                self.visit(item, own, keys, depth + 1)
        elif (rows := self._rows(value, place)) is not None:
            self.knows_layout = True
            for row in rows:
                self._add(row, keys)
        else:
            for key, values in value.items():
                for inner in filter(_holds_rows, each(values)):
                    self.visit(inner, f"{place} {excerpt(key)}".strip(), (*keys, key), depth + 1)

    def _add(self, row: Any, keys: tuple[str, ...]) -> None:
        if isinstance(row, Skipped):
            self.skipped.append(row)
        else:
            splits = [] if self._flags.no_split else list(filter(None, map(split_spelled, keys)))
            self.lists[keys].append(Entry(row[0], _cells(row[1]), "".join(splits[-1:])))

    def _rows(self, fields: dict[str, Any], place: str) -> Any:
        """Its rows, or None if the object only wraps lists of them."""
        if label_studio.is_task(fields):
            return label_studio.rows_of(fields, place or "the task")
        if coco.is_coco(fields):
            return coco.rows_of(self._path, fields, place, self._flags, self._find)
        if self._is_map(fields):
            return [
                (f'key "{excerpt(key)}"', {_KEY: key, **(v if type(v) is dict else {"caption": v})})
                for key, values in fields.items()
                for v in each(values)
            ]
        inner = [key for key, value in fields.items() if _holds_rows(value)]
        if any(split_spelled(key) for key in inner):
            return None
        if rows := self._by_columns(fields):
            return numbered(place or "row", rows)
        photos = (v for k, v in _cells(fields).items() if self._names_photo(k, v))
        if not inner or (not {"images", "data"}.intersection(inner) and any(photos)):
            return [(place or "line 1", fields)]
        return None

    def _names_photo(self, key: str, value: Any) -> bool:
        if key == "id" or means(PHOTO, key.partition(".")[0]) or key.endswith(_SHOWN):
            return looks_like_photo(name := name_in(value)) or bool(name and self._find(name))
        return "." not in key and looks_like_photo(name_in(value))

    def _is_map(self, fields: dict[str, Any]) -> bool:
        """Whether each key is a photo's name or id, or the number of a row."""
        keys = list(islice(fields, _GLANCE))
        if any(looks_like_photo(key) for key in keys if "." in key):
            return True
        if known_headings(keys, self._flags) or any(map(split_spelled, keys)):
            return False
        rows = (row.values() if isinstance(row := fields[key], dict) else () for key in keys)
        if keys and "data" not in keys and all(any(map(looks_like_photo, row)) for row in rows):
            return True
        by_id = "".join(keys).isdecimal() or any(map(self._find, fields))
        return by_id and not any(looks_like_photo(fields[key]) for key in keys)

    def _by_columns(self, fields: dict[str, Any]) -> list[dict[str, Any]]:
        """The rows of a table that is stored in one of pandas' ways."""
        names, data = fields.get("columns"), fields.get("data")
        if (
            isinstance(names, list)
            and isinstance(data, list)
            and all(type(r) is list for r in data)
        ):
            return [dict(zip(map(str, names), row, strict=False)) for row in data]
        columns = {k: dict(enumerate(v)) if type(v) is list else v for k, v in fields.items()}
        first: Any = next(iter(columns.values()), None)
        if not all(isinstance(c, dict) and c.keys() == first.keys() for c in columns.values()):
            return []
        glances = ([*islice(column.values(), _GLANCE)] for column in columns.values())
        named = (2 * sum(self._names_photo("id", v) for v in own) > len(own) for own in glances)
        rows = first if len(columns) > 1 and any(named) else ()
        return [{key: column[row] for key, column in columns.items()} for row in rows]


def _cells(fields: dict[Any, Any]) -> dict[Any, Any]:
    cells = flat(fields)
    chats = {key: photos_shown(value) for key, value in cells.items() if is_conversation(value)}
    return cells | {f"{key}{_SHOWN}": photos for key, photos in chats.items() if photos}


def _holds_captions(table: Table, flags: ColumnFlags) -> bool:
    """Whether a list looks like captions of photos, and not like licences or categories."""
    keys = list(table.headings.values())
    if _KEY in keys or table.mostly(table.headings, lambda cell: looks_like_photo(name_in(cell))):
        return len(keys) > 1
    return known_headings(keys, flags) == 2


def _holds_rows(value: Any) -> bool:
    glance = value[:_GLANCE] if isinstance(value, list) else []
    return isinstance(value, dict) or any(isinstance(item, dict | list) for item in glance)
