"""Captions in JSON: COCO, Karpathy, JSON Lines, lists of objects and name-to-captions maps."""

import json
import re
from collections.abc import Iterator
from typing import Any

from lil_tf.data.columns import SAMPLE_ROWS, ColumnFlags, choose_columns
from lil_tf.data.entries import Caption, Skipped, excerpt
from lil_tf.data.names import looks_like_photo
from lil_tf.errors import InputError

_OPENING = re.compile(r'\s*(\{\s*["}]|\[\s*([{\["\]]|\d+\s*[,\]]))')
_SPACE = re.compile(r"\s*")

_Item = tuple[str, Any]  # A place in the file, and the value there.


def is_json(path: str, text: str) -> bool:
    return path.lower().endswith((".json", ".jsonl")) or bool(_OPENING.match(text))


def parse_json(path: str, text: str) -> list[_Item]:
    """The file's values: one for JSON, and one a line for JSON Lines."""
    decoder = json.JSONDecoder(strict=False)
    values = []
    line, counted, end = 1, 0, 0
    while (space := _SPACE.match(text, end)) and (start := space.end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not valid JSON: {error}") from None
        values.append((f"line {line}", value))
    return values


def read_json(path: str, text: str, flags: ColumnFlags) -> Iterator[Caption | Skipped]:
    items = parse_json(path, text)
    document = items[0][1] if len(items) == 1 else None
    if isinstance(document, list):
        items = _numbered("item", document)
    elif isinstance(document, dict):
        tables = {key: _numbered(key, v) for key, v in document.items() if _is_table(v)}
        if {"images", "annotations"} <= tables.keys():
            return _read_coco(path, tables["images"], tables["annotations"])
        if any(map(looks_like_photo, document)):
            return (
                entry
                for name, texts in document.items()
                for entry in _entries(Caption(name, "", f'key "{excerpt(name)}"'), texts)
            )
        if not any(map(looks_like_photo, document.values())):
            main = tables.get("annotations") or tables.get("images")
            items = main or max(tables.values(), key=len, default=items)
    return _read_objects(path, items, flags)


def _read_coco(
    path: str, images: list[_Item], annotations: list[_Item]
) -> Iterator[Caption | Skipped]:
    names: dict[str, str] = {}
    for place, image in images:
        fields = image if isinstance(image, dict) else {}
        name = fields.get("file_name") or fields.get("filename") or fields.get("coco_url")
        if not isinstance(name, str) or "id" not in fields:
            yield Skipped('images with no "id" or "file_name"', place)
        elif names.setdefault(_name(image["id"]), name) != name:
            raise InputError(f"{path}: two images have the id {excerpt(_name(image['id']))}")
    if not any(isinstance(value, dict) and "caption" in value for _, value in annotations):
        raise InputError(f'{path}: no annotation has a "caption". Is it COCO\'s captions file?')
    for place, annotation in annotations:
        key = _name(annotation.get("image_id")) if isinstance(annotation, dict) else ""
        if key in names:
            caption = Caption(names[key], "", place, image_id=_number(key))
            yield from _entries(caption, annotation.get("caption"))
        else:
            yield Skipped('annotations whose "image_id" is not among the images', place)


def _read_objects(path: str, items: list[_Item], flags: ColumnFlags) -> Iterator[Caption | Skipped]:
    """Reads objects as the rows of a table. Karpathy's images are such objects, too."""
    objects = [value for _, value in items if isinstance(value, dict)]
    keys = list(dict.fromkeys(key for value in objects[:SAMPLE_ROWS] for key in value))
    if not keys:
        raise InputError(f'{path} has no objects such as {{"file_name": ..., "text": ...}}')
    sample = [[value.get(key) for key in keys] for value in objects[:SAMPLE_ROWS]]
    columns = choose_columns(path, keys, sample, flags)
    for place, value in items:
        if not isinstance(value, dict):
            yield Skipped("values that are not objects", place)
            continue
        name = _name(value.get(keys[columns.photo]))
        if keys[columns.photo] == "filename" and not looks_like_photo(value.get("filepath")):
            name = f"{_name(value.get('filepath'))}/{name}".removeprefix("/")
        split = "" if columns.split is None else _name(value.get(keys[columns.split]))
        caption = Caption(name, "", place, split, _number(_name(value.get("cocoid"))))
        texts = [value[keys[column]] for column in columns.captions if value.get(keys[column])]
        for text in texts or [""]:
            yield from _entries(caption, text)


def _entries(caption: Caption, value: Any) -> Iterator[Caption | Skipped]:
    """`value` is a caption or a list of them; each is a string or an object that holds one."""
    for text in value if isinstance(value, list) else [value]:
        if isinstance(text, dict):
            text = next((text[key] for key in ("raw", "caption", "text") if key in text), None)
        if isinstance(text, str):
            yield caption._replace(text=text)
        else:
            yield Skipped("captions that are not text", caption.place)


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(item, dict) for item in value)


def _numbered(label: str, values: list[Any]) -> list[_Item]:
    return [(f"{excerpt(label)} {number}", value) for number, value in enumerate(values, 1)]


def _name(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip() if isinstance(value, str | int) else ""


def _number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,18}", text) else None
