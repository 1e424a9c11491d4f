"""Google Takeout's sidecars: a photo's "description" is in a JSON file beside it."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from lil_tf.captions.columns import Finder
from lil_tf.captions.entries import Caption, excerpt
from lil_tf.captions.json_values import parse_json
from lil_tf.captions.names import looks_like_photo
from lil_tf.captions.text_file import read_text

# Takeout cuts long names anywhere, and numbers a.jpg.json's namesake a.jpg(1).json for a(1).jpg.
_NAME = re.compile(r"(?is)(.+?)(\.|\.s|\.su|\.sup[a-z-]*)?(\(\d+\))?\.json")
_CUT_AT = 46


def read_takeout(root: str, files: Sequence[str], find: Finder) -> Iterator[Caption]:
    """`files` are the names below `root`. An album's metadata.json is of no photo, so is left."""
    for file in files:
        if not (parts := _NAME.fullmatch(file)):
            continue
        name, copy = parts[1], parts[3] or ""
        cut = len(posixpath.basename(name)) >= _CUT_AT and not looks_like_photo(name)
        if not (cut or looks_like_photo(name) or find(name + copy)):
            continue
        path = posixpath.join(root, file)
        for _, fields in parse_json(path, read_text(path, "utf-8")):
            if isinstance(fields, dict) and isinstance(text := fields.get("description"), str):
                ending = posixpath.splitext(str(fields.get("title")))[1]
                if cut:  # The photo's own name is cut one character later.
                    own = posixpath.splitext(str(fields.get("title")))[0][: _CUT_AT + 1]
                    name = posixpath.join(posixpath.dirname(name), own + ending)
                stem, ending = posixpath.splitext(name) if looks_like_photo(name) else (name, "")
                if text.strip():
                    yield Caption(stem + copy + ending, text, excerpt(file))
