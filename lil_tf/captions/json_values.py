"""Parses JSON and JSON Lines, and loses no value of a repeated key."""

import json
import re
from typing import Any

from lil_tf.errors import InputError

_OPENING = re.compile(r'\s*(\{\s*["}]|\[\s*([{\["\]]|\d+\s*[,\]]))')
_SPACE = re.compile(r"\s*")

Item = tuple[str, Any]  # A place in the file, and the value there.


class Repeated(list[Any]):
    """The different values of a key that one object has more than once."""


def is_json(path: str, text: str) -> bool:
    return path.lower().endswith((".json", ".jsonl")) or bool(_OPENING.match(text))


def parse_json(path: str, text: str) -> list[Item]:
    """The file's values: one for JSON, and one a line for JSON Lines."""
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_object)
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


def each(value: Any) -> list[Any]:
    """A key's values, be they one or several."""
    return value if isinstance(value, Repeated) else [value]


def flat(fields: dict[Any, Any], depth: int = 4) -> dict[Any, Any]:
    """{"caption": {"en": ...}} gets the key "caption.en", which a flag can name."""
    cells: dict[Any, Any] = {}
    for key, value in fields.items():
        if isinstance(value, dict) and depth:
            cells |= {f"{key}.{inner}": cell for inner, cell in flat(value, depth - 1).items()}
        else:
            cells[key] = value
    return cells


def numbered(label: str, values: list[Any]) -> list[Item]:
    return [(f"{label} {number}".strip(), value) for number, value in enumerate(values, 1)]


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) == len(pairs):
        return fields
    groups = {key: Repeated() for key in fields}
    for key, value in pairs:
        if value not in groups[key][:1]:
            groups[key].append(value)
    return {key: group if len(group) > 1 else group[0] for key, group in groups.items()}
