"""The captions that a folder holds, as rows of its metadata.jsonl. Unknown keys are kept."""

import posixpath
from collections.abc import Iterable
from itertools import product

import tensorflow as tf

from lil_tf import storage
from lil_tf.captions.result_formats import JsonLines, Row
from lil_tf.captions.results import read_results
from lil_tf.captions.text_file import read_text
from lil_tf.errors import InputError
from lil_tf.settings import SIDECARS


def read_rows(path: str) -> list[Row]:
    """Refuses a file that it does not understand, because saving would replace it."""
    if not tf.io.gfile.exists(path):
        return []
    try:
        rows = JsonLines().parse(storage.read_bytes(path).decode("utf-8-sig"))
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except ValueError as error:
        raise InputError(
            f"{path} {error}. Mend it, or finish a stopped `lil-tf caption` with --skip-existing."
        ) from None
    for number, row in enumerate(rows, 1):
        if not (isinstance(row, dict) and isinstance(row.get("file_name"), str)):
            raise InputError(f'{path}: row {number} has no "file_name"')
        if not isinstance(row.get(caption_key([row])), str | None):
            raise InputError(f"{path}: row {number} has a caption that is not one text")
    return rows


def write_rows(path: str, rows: Iterable[Row]) -> None:
    # Half of a surrogate pair goes back as the JSON escape that it came as.
    storage.write_bytes(path, "".join(JsonLines().pieces(rows)).encode(errors="backslashreplace"))


def caption_key(rows: list[Row]) -> str:
    """Many image folders say "caption" for "text", and a file must keep to one of the two."""
    return next((key for key in ("text", "caption") if any(key in row for row in rows)), "text")


def rows_in_table(folder: str) -> list[Row]:
    path = storage.join(folder, "metadata.csv")
    results = read_results(path) if tf.io.gfile.exists(path) else []
    return [{"file_name": r.pop("image_id"), "text": r.pop("caption"), **r} for r in results]


def rows_in_sidecar(folder: str, name: str) -> list[Row]:
    for stem, extension in product((name, posixpath.splitext(name)[0]), SIDECARS):
        path = storage.join(folder, stem + extension)
        if tf.io.gfile.exists(path):
            try:
                lines = read_text(path, "utf-8").split("\n")
            except InputError:
                raise InputError(f"{path} cannot be read as UTF-8 text") from None
            return [{"file_name": name, "text": line.strip()} for line in lines if line.strip()]
    return []
