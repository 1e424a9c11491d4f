"""What the journal knows of one photo.

A line's `action` is draft, write, accept, remove, restore, keywords or undo; see, for what was
found in a file; move, for a rename; file or fail, once the form was written or could not be; join
or migrate.
"""

import hashlib
import os
from typing import Any, NamedTuple

PERSON, FOUND, MODEL = "person", "found", "model:"  # A text that was only found is a person's too.
WAITING = ".moving-"  # Begins the name under which a note waits until its photo is found.
_SAMPLES, _SAMPLE_BYTES = 4, 4096  # A folder may hold hundreds of gigabytes.


class Note(NamedTuple):
    """All that the journal says of one photo. No list or dict here is ever changed."""

    photo: str = ""  # Its fingerprint, by which it is found after a rename.
    stamp: list[int] = []  # Of its file when the fingerprint was taken.
    earlier: list[Any] = []  # Those two as they were, if it has changed since its caption did.
    text: str = ""
    by: str = ""  # PERSON, FOUND, or MODEL and its name.
    confidence: float | None = None
    lines: bool = False  # Each line of the text is a caption.
    reviewed: str = ""  # The digest of the text that a person accepted.
    removed: bool = False
    drafts: dict[str, list[Any]] = {}  # Every draft so far: digest -> model, confidence.
    known: list[str] = []  # The digests of people's texts, the latest first.
    former: list[str] = []  # People's texts that had to give way.
    disowned: list[str] = []  # The digests of an earlier photo of this name.
    form: str = ""  # Where the text is kept: a sidecar's extension, or a table's path from here.
    sidecar: str = ""  # Settles whose a.txt is, should a.png join a.jpg.
    row: str = ""  # Its name in the table, which goes stale when its folder is renamed.
    rows: list[dict[str, Any]] = []  # Its rows, while they are out of the table.
    saved: str = ""  # What the form held when we last looked.
    pending: bool = False  # The form has yet to be written.
    waiting: bool = False  # The text is a draft that is kept out of the form.
    filing: list[str] | None = None  # All its keywords, until the files have them.
    guessed: list[str] = []  # The model's keywords, of those in its XMP sidecar.
    added: list[str] = []  # A person's keywords that no file has a place for,
    dropped: list[str] = []  # and those that a person took away.


NO_NOTE = Note()


def fingerprint(path: str) -> str:
    """The file's size, and a digest of a few parts of it. Is "" if it cannot be read."""
    digest = hashlib.sha256()
    try:
        with open(path, "rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            for part in range(_SAMPLES):
                file.seek(max(0, size - _SAMPLE_BYTES) * part // (_SAMPLES - 1))
                digest.update(file.read(_SAMPLE_BYTES))
    except OSError:
        return ""
    return f"{size}-{digest.hexdigest()[:16]}"
