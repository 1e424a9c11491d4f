"""Google Takeout's sidecars: a photo's "description" is in a JSON file beside it."""

import json
import posixpath
import re
from collections.abc import Iterator, Sequence

from lil_tf.captions.columns import Finder
from lil_tf.captions.entries import Caption, Skipped, excerpt
from lil_tf.captions.names import looks_like_photo
from lil_tf.captions.text_file import read_text
from lil_tf.errors import InputError

# Takeout cuts long names anywhere, and numbers a.jpg.json's namesake a.jpg(1).json for a(1).jpg.
_NAME = re.compile(r"(?is)(.+?)(\.|\.s|\.su|\.sup[a-z-]*)?(\(\d+\))?\.json")
_CUT_AT = 46


def read_takeout(root: str, files: Sequence[str], find: Finder) -> Iterator[Caption | Skipped]:
    """`files` are the names below `root`. An album's metadata.json is of no photo, so is left."""
    for parts in filter(None, map(_NAME.fullmatch, files)):
        file, name, copy = parts[0], parts[1], parts[3] or ""
        whole = looks_like_photo(name)
        cut = not whole and len(posixpath.basename(name)) >= _CUT_AT
        if not (whole or cut or find(name + copy)):
            continue
        try:
            fields = json.loads(read_text(posixpath.join(root, file), "utf-8"))
        except (InputError, ValueError, RecursionError):  # Other programs keep a.json too.
            yield from [Skipped("JSON sidecars that cannot be read", excerpt(file))] * whole
            continue
        text = fields.get("description") if isinstance(fields, dict) else None
        if isinstance(text, str) and text.strip():
            stem, ending = posixpath.splitext(name) if whole else (name, "")
            if cut:  # The photo's own name is cut one character later.
                title, ending = posixpath.splitext(str(fields.get("title")))
                stem = posixpath.join(posixpath.dirname(name), title[: _CUT_AT + 1])
            yield Caption(stem + copy + ending, text, excerpt(file))
