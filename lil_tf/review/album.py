"""A folder of photos under review. Each change is read from, and saved to, its metadata.jsonl."""

import hashlib
import itertools
import posixpath
import re
import threading
import time
import unicodedata
from dataclasses import dataclass

import tensorflow as tf

from lil_tf import storage
from lil_tf.captions.result_formats import Row
from lil_tf.captions.results import Result, is_draft
from lil_tf.review.saved import caption_key, read_rows, rows_in_sidecar, rows_in_table, write_rows
from lil_tf.vision.files import find_photos

_OF_THE_DRAFT = ("log_prob", "words", "n_best")  # Keys that describe one wording only.


@dataclass(frozen=True)
class Entry:
    name: str
    text: str | None
    confidence: float | None
    reviewed: bool | None  # None for a caption that came with the folder, and does not say.
    length: str | None  # Of a draft written since the album was opened.
    removed: bool
    rank: float  # Lower comes first.
    time: int  # Lets the page pass over a reply that a later one has overtaken.


class ChangedElsewhere(Exception):
    def __init__(self, entry: Entry) -> None:
        self.entry = entry


class Album:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.id = hashlib.sha256(folder.encode()).hexdigest()[:16]
        self.length: str | None = None  # The one that was asked for last.
        self._metadata = storage.join(folder, "metadata.jsonl")
        self._removed_file = storage.join(folder, ".lil-tf-removed.jsonl")
        self._lock = threading.Lock()
        self._drafts: dict[str, tuple[str, str]] = {}  # A photo's draft, and its length.
        self._ranks: dict[str, float] = {}
        self._imported: list[Row] = []
        self._scan()
        self._load()
        self._import()

    def entries(self) -> list[Entry]:
        with self._lock:
            self._scan()
            self._load()
            return [self._entry(name) for name in self._names]

    def results(self) -> list[Result]:
        """The captions of the photos that are not removed."""
        with self._lock:
            self._load()
            return [
                {
                    "image_id": name,
                    "caption": row[self._key],
                    "confidence": None,
                    **{key: row[key] for key in row if key not in ("file_name", self._key)},
                }
                for name in self._names
                for row in self._rows_of.get(name, [])
                if row.get(self._key)
            ]

    def path(self, name: str) -> str | None:
        """Only the album's photos have one, so a request can name no other file."""
        return storage.join(self.folder, name) if name in self._names else None

    def add(self, name: str, content: bytes, rank: float) -> Entry:
        """Copies a photo in. It replaces no file, and a photo that is there is not added twice."""
        with self._lock:
            name = self._store(_plain_file_name(name), content)
            self._ranks[name] = rank
        return self.set_removed(name, False)

    def draft(self, name: str, length: str, result: Result, replace: bool) -> Entry:
        """Saves the model's caption if the photo has none, or with `replace` over its draft."""
        with self._lock:
            self._load()
            self.length, entry = length, self._entry(name)
            if not entry.removed and (entry.text is None or (replace and entry.reviewed is False)):
                self._write(name, result["caption"], result["confidence"], reviewed=False)
                self._drafts[name] = result["caption"], length
            return self._entry(name)

    def review(self, name: str, text: str, was: str | None, reviewed: bool) -> Entry:
        """Saves a person's caption. `was` is the one that they saw."""
        with self._lock:
            self._load()
            entry = self._entry(name)
            if entry.removed or (entry.reviewed is not False and entry.text not in (was, text)):
                raise ChangedElsewhere(entry)
            confidence = entry.confidence if text == entry.text else None
            # Only a model's words go back to being a draft, because a draft may be replaced.
            self._write(name, text, confidence, reviewed or (None if confidence is None else False))
            return self._entry(name)

    def set_removed(self, name: str, removed: bool) -> Entry:
        """Moves the photo's rows out of the metadata, or back. Its file stays."""
        with self._lock:
            self._load()
            # Rows are added before they are taken away, so that a crash between loses none.
            if removed and name not in self._removed_of:
                rows = self._rows_of.get(name, [{"file_name": name}])
                write_rows(self._removed_file, self._removed + rows)
                write_rows(self._metadata, self._without(name, self._rows))
            elif not removed and name in self._removed_of:
                rows = [row for row in self._removed_of[name] if len(row) > 1]
                write_rows(self._metadata, self._rows + ([] if name in self._rows_of else rows))
                write_rows(self._removed_file, self._without(name, self._removed))
            self._load()
            return self._entry(name)

    def _scan(self) -> None:
        found = find_photos([self.folder]) if tf.io.gfile.exists(self.folder) else []
        self._by_spelling = {_spelling(photo.name): photo.name for photo in found}
        self._names = dict.fromkeys(photo.name for photo in found)

    def _load(self) -> None:
        """Reads the files anew, because an editor or another command may have changed them."""
        rows, self._removed = read_rows(self._metadata), read_rows(self._removed_file)
        self._key = caption_key(rows + self._removed)
        known = self._by_photo(rows + self._removed)
        self._rows = rows + [
            {self._key if key == "text" else key: value for key, value in row.items()}
            for row in self._imported
            if self._photo_of(row) not in known
        ]
        self._rows_of = self._by_photo(self._rows)
        # A photo that has gained a row since, by hand or by command, is back.
        self._removed_of = self._by_photo(
            [row for row in self._removed if self._photo_of(row) not in self._rows_of]
        )

    def _import(self) -> None:
        """Finds captions in other files. They are copied to the metadata when it is next saved."""
        self._imported = rows_in_table(self.folder)
        self._load()
        for name in self._names:
            if name not in self._rows_of and name not in self._removed_of:
                self._imported += rows_in_sidecar(self.folder, name)

    def _photo_of(self, row: Row) -> str:
        name: str = row["file_name"]
        if name in self._names:
            return name
        return self._by_spelling.get(_spelling(name.removeprefix(self.folder + "/")), name)

    def _by_photo(self, rows: list[Row]) -> dict[str, list[Row]]:
        grouped: dict[str, list[Row]] = {}
        for row in rows:
            grouped.setdefault(self._photo_of(row), []).append(row)
        return grouped

    def _without(self, name: str, rows: list[Row]) -> list[Row]:
        return [row for row in rows if self._photo_of(row) != name]

    def _entry(self, name: str) -> Entry:
        row = (self._rows_of.get(name) or self._removed_of.get(name) or [{}])[0]
        text, confidence = row.get(self._key) or None, row.get("confidence")
        reviewed = False if is_draft(row) else (True if row.get("reviewed") else None)
        drafted, length = self._drafts.get(name, (None, None))
        return Entry(
            name=name,
            text=text,
            confidence=confidence if _is_share(confidence) else None,
            reviewed=reviewed,
            length=length if reviewed is False and text == drafted else None,
            removed=name in self._removed_of,
            rank=self._ranks.get(name, 0),
            time=time.time_ns() // 1000,
        )

    def _write(self, name: str, text: str, confidence: float | None, reviewed: bool | None) -> None:
        if name not in self._rows_of:
            self._rows_of[name] = [{"file_name": name}]
            self._rows += self._rows_of[name]
        row = self._rows_of[name][0]
        if row.get(self._key) != text:
            for key in _OF_THE_DRAFT:
                row.pop(key, None)
        row.update({self._key: text, "confidence": confidence, "reviewed": reviewed})
        if reviewed is None:
            for key in ("reviewed", "log_prob"):
                row.pop(key, None)
        write_rows(self._metadata, self._rows)

    def _store(self, wanted: str, content: bytes) -> str:
        stem, extension = posixpath.splitext(wanted)
        for number in itertools.count(1):
            name = wanted if number == 1 else f"{stem} ({number}){extension}"
            path = storage.join(self.folder, name)
            if is_new := not tf.io.gfile.exists(path):
                storage.write_bytes(path, content)
            if is_new or (name in self._names and storage.read_bytes(path) == content):
                break
        self._scan()
        if name in self._names:
            return name
        tf.io.gfile.remove(path)
        return self._store(f"{wanted}.jpg", content)  # Without a photo's extension it is not found.


def _plain_file_name(name: str) -> str:
    """One visible file, whose name every file system takes."""
    last = re.split(r"[/\\]", name)[-1]
    stem, extension = posixpath.splitext(re.sub(r'[\x00-\x1f<>:"|?*]', "_", last).lstrip(". "))
    return (stem.encode()[:180].decode(errors="ignore") or "photo") + extension[:8]


def _spelling(name: str) -> str:
    return unicodedata.normalize("NFC", posixpath.normpath(name.replace("\\", "/")))


def _is_share(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value <= 1
