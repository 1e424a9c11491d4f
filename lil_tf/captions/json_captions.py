"""Finds the rows of captions in JSON, however they are nested."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from lil_tf.captions import headings
from lil_tf.captions.cells import name_in, photos_in_conversation
from lil_tf.captions.columns import (
    Column,
    ColumnFlags,
    Entry,
    Finder,
    Table,
    choose_columns,
    known_headings,
)
from lil_tf.captions.entries import Caption, Skipped, excerpt
from lil_tf.captions.json_values import Item, each, parse_json
from lil_tf.captions.names import looks_like_photo
from lil_tf.captions.rows import read_rows
from lil_tf.errors import InputError

_DEEPEST = 4
_GLANCE = 50  # Keys or items that tell what an object or a list is.
_KEY = "(key)"  # The heading of a map's keys.
_COCO_NAMES = ("file_name", "filename", "coco_url", "flickr_url", "url", "path", "file_path")


def read_json(
    path: str, text: str, flags: ColumnFlags, find: Finder
) -> Iterator[Caption | Skipped]:
    search = _Search(path, flags, find)
    items = parse_json(path, text)
    if len(items) == 1:
        search.value(*items[0], label="", split="", depth=0)
    else:
        search.items(items, split="", depth=0)
    tables = [
        Table(path, _headings(entries), entries) for entries in search.parts.values() if entries
    ]
    if not tables and not search.skipped_rows:
        raise InputError(f'{path} has no objects such as {{"file_name": ..., "text": ...}}')

    yield from search.skipped
    promise = [_promise(table, flags) for table in tables]
    most = max(promise, default=0)
    for table, own in zip(tables, promise, strict=True):
        if own == most:
            yield from read_rows(table, choose_columns(table, flags, find))
        else:
            place = f"{len(table.entries):,} from {table.entries[0].place}"
            yield Skipped("lists that hold no captions of photos", place)


class _Search:
    """Gathers rows into parts. Lists whose rows have the same keys make one part."""

    def __init__(self, path: str, flags: ColumnFlags, find: Finder) -> None:
        self.parts: dict[frozenset[Column], list[Entry]] = defaultdict(list)
        self.skipped: list[Skipped] = []
        self.skipped_rows = False
        self._path, self._flags, self._find = path, flags, find

    def value(self, place: str, value: Any, label: str, split: str, depth: int) -> None:
        if depth > _DEEPEST:
            self.skipped.append(Skipped("values that are nested too deeply", place))
        elif isinstance(value, list):
            self.items(_numbered(label or "item", value), split, depth)
        elif not isinstance(value, dict):
            self.skipped.append(Skipped("values that are not objects", place))
        elif (annotations := _coco_annotations(value)) is not None:
            self._add(self._coco(value, annotations, label), split)
        elif self._is_map(value):
            self._add(_map_rows(value), split)
        elif rows := self._columnar(value):
            self._add(_numbered(label or "row", rows), split)
        elif self._is_row(value):
            self._add([(place, value)], split)
        else:
            for key, values in value.items():
                name = f"{label} {excerpt(key)}".strip()
                own = headings.split_spelled(key) if not self._flags.no_split else None
                for inner in filter(_holds_rows, each(values)):
                    self.value(name, inner, name, own or split, depth + 1)

    def items(self, items: list[Item], split: str, depth: int) -> None:
        rows = []
        for place, item in items:
            if isinstance(item, list) and item and not isinstance(item[0], dict | list):
                rows.append((place, dict(enumerate(item))))  # ["a.jpg", "A dog"]
            elif isinstance(item, dict) and self._is_row(item) and not self._is_map(item, False):
                rows.append((place, item))
            else:
                self.value(place, item, place, split, depth + 1)
        self._add(rows, split)

    def _add(self, rows: Iterable[Item], split: str) -> None:
        if entries := [Entry(place, _flat(fields), split) for place, fields in rows]:
            self.parts[frozenset(entries[0].cells)] += entries

    def _names_photo(self, value: Any) -> bool:
        return looks_like_photo(name := name_in(value)) or bool(name and self._find(name))

    def _is_row(self, fields: dict[str, Any]) -> bool:
        inner = [key for key, value in fields.items() if _holds_rows(value)]
        if not inner:
            return True
        if any(headings.split_spelled(key) or key in ("images", "data") for key in inner):
            return False
        return any(
            looks_like_photo(name_in(value)) or (_means_photo(key) and self._names_photo(value))
            for key, value in _flat(fields, _DEEPEST - 1).items()
            if "." not in key or _means_photo(key.partition(".")[0])
        ) or any(map(photos_in_conversation, fields.values()))

    def _is_map(self, fields: dict[str, Any], by_id: bool = True) -> bool:
        """Whether each key is a photo's name or id, or the number of a row."""
        keys = list(islice(fields, _GLANCE))
        if any(looks_like_photo(key) for key in keys if "." in key):
            return True
        if not by_id or known_headings(keys, self._flags) or any(map(headings.split_spelled, keys)):
            return False
        if any(looks_like_photo(fields[key]) for key in keys):
            return False
        if any(self._find(key) for key in fields):
            return True
        return (
            bool(keys)
            and all(
                isinstance(row := fields[key], dict) and any(map(looks_like_photo, row.values()))
                for key in keys
            )
            and not self._columnar(fields)
        )

    def _columnar(self, fields: dict[str, Any]) -> list[dict[str, Any]]:
        """The rows of a table that is stored by columns, in one of pandas' ways."""
        names, data = fields.get("columns"), fields.get("data")
        if _is_list_of(names, str) and _is_list_of(data, list):
            return [dict(zip(fields["columns"], row, strict=False)) for row in fields["data"]]
        if len(fields) < 2 or any(map(headings.split_spelled, fields)):
            return []
        columns = {
            key: dict(enumerate(values)) if isinstance(values, list) else values
            for key, values in fields.items()
        }
        first = next(iter(columns.values()))
        if not all(isinstance(c, dict) and c.keys() == first.keys() for c in columns.values()):
            return []
        glances = (list(islice(column.values(), _GLANCE)) for column in columns.values())
        if not any(2 * sum(map(self._names_photo, g)) > len(g) for g in glances):
            return []
        return [{key: column[row] for key, column in columns.items()} for row in first]

    def _coco(self, document: dict[str, Any], annotations: list[Item], label: str) -> list[Item]:
        """Each annotation, with its image's name and split."""
        images: dict[Any, Any] = {}
        for place, image in _numbered(f"{label} images".strip(), _joined(document["images"])):
            fields = image if isinstance(image, dict) else {}
            own = {key: fields[key] for key in _COCO_NAMES if isinstance(fields.get(key), str)}
            if not own or not (number := name_in(fields.get("id", fields.get("image_id")))):
                self.skipped.append(Skipped('images with no "id" or "file_name"', place))
                continue
            # Of several names, the first that finds a photo.
            name = next(filter(self._find, own.values()), next(iter(own.values())))
            name = name_in(fields.get(self._flags.photo)) or name
            own = {k: v for k, v in fields.items() if _is_about_use(k) or k == self._flags.split}
            own |= {self._flags.photo or "file_name": name, "cocoid": number}
            if images.setdefault(number, own) != own:
                raise InputError(f"{self._path}: two images have the id {excerpt(number)}")

        keys = {key for _, fields in annotations if isinstance(fields, dict) for key in fields}
        if not self._flags.captions and not any(map(_means_caption, keys)):
            raise InputError(
                f'{self._path}: no annotation has a "caption". Is it COCO\'s captions file?'
            )
        rows = []
        for place, fields in annotations:
            if isinstance(fields, dict) and (
                own := images.get(name_in(fields.get("image_id")), {})
            ):
                del fields["image_id"]
                fields.pop("id", None)
                fields.update(own)
                rows.append((f"{label} {place}".strip(), fields))
            else:
                reason = 'annotations whose "image_id" is not among the images'
                self.skipped.append(Skipped(reason, place))
                self.skipped_rows = True
        return rows


def _coco_annotations(document: dict[str, Any]) -> list[Item] | None:
    if _holds_rows(document.get("images")):
        for key in ("annotations", "captions", "sentences"):
            if isinstance(document.get(key), list) and _holds_rows(rows := _joined(document[key])):
                return _numbered(key, rows)
    return None


def _map_rows(fields: dict[str, Any]) -> Iterator[Item]:
    for key, values in fields.items():
        for value in each(values):
            own = value if isinstance(value, dict) else {"caption": value}
            yield f'key "{excerpt(key)}"', {_KEY: key, **own}


def _flat(fields: dict[Any, Any], depth: int = 0) -> dict[Any, Any]:
    """{"caption": {"en": ...}} gets the key "caption.en", which a flag can name."""
    if not any(isinstance(value, dict | list) for value in fields.values()):
        return fields
    flat: dict[str, Any] = {}
    for key, value in fields.items():
        if isinstance(value, dict) and depth < _DEEPEST:
            flat |= {f"{key}.{inner}": cell for inner, cell in _flat(value, depth + 1).items()}
        else:
            flat[key] = value
            if photos := photos_in_conversation(value):
                flat[f"{key}.image"] = photos
    return flat


def _headings(entries: list[Entry]) -> dict[Column, str]:
    return {key: key if isinstance(key, str) else "" for entry in entries for key in entry.cells}


def _promise(table: Table, flags: ColumnFlags) -> bool:
    """Whether a part looks like captions of photos, and not like licences or categories."""
    keys = list(table.headings.values())
    cells = (cell for entry in table.entries[:_GLANCE] for cell in entry.cells.values())
    if any(looks_like_photo(name_in(cell)) for cell in cells) or _KEY in keys:
        return len(keys) > 1
    return known_headings(keys, flags) == 2


def _means_photo(key: str) -> bool:
    return headings.means_photo(key) or headings.means_photo_id(key) or key == "id"


def _means_caption(key: str) -> bool:
    return headings.caption_rank(key) > headings.Rank.UNKNOWN


def _is_about_use(key: str) -> bool:
    return headings.means_split(key) or headings.may_mean_split(key) or headings.means_rejected(key)


def _holds_rows(value: Any) -> bool:
    glance = value[:_GLANCE] if isinstance(value, list) else []
    return isinstance(value, dict) or any(isinstance(item, dict | list) for item in glance)


def _is_list_of(value: Any, kind: type) -> bool:
    return isinstance(value, list) and all(isinstance(item, kind) for item in value)


def _joined(value: Any) -> list[Any]:
    """A key's list, or all its lists."""
    return [item for part in each(value) for item in (part if isinstance(part, list) else [part])]


def _numbered(label: str, values: list[Any]) -> list[Item]:
    return [(f"{label} {number}", value) for number, value in enumerate(values, 1)]
