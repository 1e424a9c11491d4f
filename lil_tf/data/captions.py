"""Reads captions in any of the layouts that docs/data.md lists."""

import posixpath
from collections.abc import Iterator

import tensorflow as tf

from lil_tf import storage
from lil_tf.data.columns import ColumnFlags
from lil_tf.data.entries import Caption, Skipped, excerpt
from lil_tf.data.json_captions import is_json, read_json
from lil_tf.data.table_captions import read_table
from lil_tf.data.text_file import read_text
from lil_tf.limits import MAX_CAPTION_CHARACTERS

_NO_FLAGS = ColumnFlags()


def read_captions(
    path: str, encoding: str = "utf-8", flags: ColumnFlags = _NO_FLAGS
) -> tuple[list[Caption], list[Skipped]]:
    """`path` is a caption file, or a folder with a .txt file for each photo."""
    if tf.io.gfile.isdir(path):
        entries = _read_folder(path, "", encoding)
    else:
        text = read_text(path, encoding)
        entries = (read_json if is_json(path, text) else read_table)(path, text, flags)

    captions, skipped = [], []
    for entry in entries:
        if isinstance(entry, Skipped):
            skipped.append(entry)
        elif not entry.photo:
            skipped.append(Skipped("captions that name no photo", entry.place))
        elif len(entry.text) > MAX_CAPTION_CHARACTERS:
            reason = f"captions over the limit of {MAX_CAPTION_CHARACTERS:,} characters"
            skipped.append(Skipped(reason, f"{excerpt(entry.photo)} ({entry.place})"))
        else:
            # JSON can hold half of a surrogate pair, which UTF-8 cannot.
            text = " ".join(entry.text.split()).encode(errors="replace").decode()
            captions.append(entry._replace(text=text))
    return captions, skipped


def _read_folder(root: str, below: str, encoding: str) -> Iterator[Caption | Skipped]:
    for file in sorted(tf.io.gfile.listdir(storage.join(root, below) if below else root)):
        if file.startswith("."):
            continue
        name = storage.join(below, file.rstrip("/"))
        path = storage.join(root, name)
        stem, extension = posixpath.splitext(name)
        if tf.io.gfile.isdir(path):
            yield from _read_folder(root, name, encoding)
        elif extension.lower() == ".txt":
            lines = enumerate(read_text(path, encoding).split("\n"), 1)
            for number, line in [pair for pair in lines if pair[1].strip()] or [(1, "")]:
                yield Caption(stem, line, f"{excerpt(name)} line {number}")
