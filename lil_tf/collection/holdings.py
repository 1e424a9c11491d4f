"""All that a folder holds of one photo, who wrote each of its captions, and which one wins."""

import hashlib
import posixpath
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from lil_tf.captions.result_formats import KEYWORDS, Row, items_in
from lil_tf.collection.notes import Note
from lil_tf.settings import XMP

# In memory, a row has these keys for its photo and its caption, whatever its table calls them.
NAME, TEXT = "@name", "@text"
_SAME_CONFIDENCE = 0.0005  # A table has four decimals.

Content = list[Row] | str  # The photo's rows in a table, or the text of a sidecar or its own file.


class Wording(NamedTuple):
    """The photo's caption as one file has it."""

    file: str  # From the root. For one that the notes hold, the file that it came from, or "".
    content: Content  # Less a table's drafts, where a person's rows are beside them.
    text: str  # As it is shown, with several captions on several lines.
    digest: str
    draft: bool
    reviewed: bool
    edited: bool  # It was a draft, and was changed in an editor.
    confidence: float | None
    embedded: bool  # The file is the photo.

    @property
    def in_text_file(self) -> bool:
        return self.in_sidecar and not self.embedded and kind_of(self.file) != XMP

    @property
    def in_sidecar(self) -> bool:
        return isinstance(self.content, str)

    @property
    def has_lines(self) -> bool:
        """Whether each line of `text` is a caption of its own."""
        return self.in_text_file or len(texts_in(self.content)) > 1


@dataclass(frozen=True)
class Holding:
    name: str
    note: Note
    contents: Mapping[str, Content]  # By file, in the order that settles a tie.
    problem: str = ""  # Why one of its sidecars cannot be read.
    subjects: tuple[str, ...] | None = None  # The keywords of its XMP sidecar, if that has any.
    own_keywords: tuple[str, ...] = ()  # Those inside the photo, which the sidecar's replace.

    @cached_property
    def wordings(self) -> list[Wording]:
        """The winner first. A person's beats a draft, and one not seen before beats the others.

        The one inside the photo yields to any other person's, as we could never correct it.
        """
        found = (self.wording(*pair) for pair in [*self.contents.items(), *self.held])
        known = self.note.known
        return sorted(
            filter(None, found),
            key=lambda each: (
                each.draft,
                each.embedded,
                known.index(each.digest) if each.digest in known else -1,
            ),
        )

    @property
    def winner(self) -> Wording | None:
        return self.wordings[0] if self.wordings else None

    @property
    def is_a_persons(self) -> bool:
        """A file that cannot be read may well be."""
        return bool(self.problem or (self.winner and not self.winner.draft))

    @property
    def xmp(self) -> str | None:
        """The sidecar that `subjects` are in."""
        return next((file for file in self.contents if kind_of(file) == XMP), None)

    @property
    def keywords(self) -> list[str]:
        loose = [*(self.own_keywords if self.subjects is None else ()), *self.note.added]
        loose += [word for row in self._rows for word in keywords_in(row)]
        kept = (word for word in loose if word not in self.note.dropped)
        return list(dict.fromkeys([*(self.subjects or ()), *kept]))

    @property
    def guesses(self) -> set[str]:
        """The keywords that only a model has given it."""
        in_rows = {word for row in self._rows if has_guesses(row) for word in keywords_in(row)}
        theirs = {*self.note.added, *self.own_keywords, *(self.subjects or ())}
        return {*self.note.guessed, *in_rows - theirs}

    def in_peoples_words(self) -> list[str]:
        guesses, texts = self.guesses, [each.text for each in self.wordings if not each.draft]
        return texts + [word for word in self.keywords if word not in guesses]

    @property
    def _rows(self) -> list[Row]:
        return [row for own in self.contents.values() if not isinstance(own, str) for row in own]

    @property
    def held(self) -> list[tuple[str, Content]]:
        folder = posixpath.dirname(self.name)
        return [
            (each["file"] and posixpath.normpath(posixpath.join(folder, each["file"])), each["as"])
            for each in self.note.held
        ]

    def wording(self, file: str, content: Content) -> Wording | None:
        rows = [{TEXT: content}] if isinstance(content, str) else content
        rows = [row for row in rows if texts_in([row])]
        if not rows:
            return None
        embedded = file == self.name  # A library may have copied a sidecar's draft into it.
        kind = XMP if embedded else kind_of(file)
        drafts = [each[1:] for each in self.note.drafts if each[0] == kind]
        theirs = [row for row in rows if not self._is_draft(row, drafts)]
        rows = theirs or rows[-1:]
        texts = texts_in(rows)
        text = "\n".join(map(one_line, texts)) if len(texts) > 1 else texts[0]
        digest = digest_of(text)
        accepted = digest == self.note.reviewed
        reviewed = bool(theirs) and (accepted or rows[0].get("reviewed") is True)
        in_sidecar = isinstance(content, str)
        edited = bool(theirs) and not (reviewed or embedded)
        edited = edited and (bool(drafts) if in_sidecar else says_draft(rows[0]))
        confidence = None if edited else _share(rows[0].get("confidence"))
        if confidence is None:
            confidence = self.note.confidence if accepted else dict(map(tuple, drafts)).get(digest)
        own = content if in_sidecar else rows
        return Wording(file, own, text, digest, not theirs, reviewed, edited, confidence, embedded)

    def _is_draft(self, row: Row, drafts: list[list[Any]]) -> bool:
        digest = digest_of(" ".join(texts_in([row])))
        if row.get("reviewed") is True or digest == self.note.reviewed:
            return False
        if any(digest == noted for noted, _ in drafts):
            return True
        # Nobody who mends a draft in an editor sets the mark. They leave its confidence too, or
        # delete it, where another model's draft would bring its own.
        confidence = _share(row.get("confidence"))
        return says_draft(row) and not any(
            confidence is None or abs(confidence - (noted or 0)) < _SAME_CONFIDENCE
            for _, noted in drafts
        )


def says_draft(row: Row) -> bool:
    """A "confidence" alone may be a person's."""
    reviewed = row.get("reviewed")
    return reviewed is False or (reviewed is None and row.get("log_prob") is not None)


def keywords_in(row: Row) -> list[str]:
    return [word for word in items_in(row.get(KEYWORDS[0])) if isinstance(word, str)]


def has_guesses(row: Row) -> bool:
    """A model's keywords have a score each, and a person's have none."""
    return KEYWORDS[1] in row and len(items_in(row[KEYWORDS[1]])) == len(keywords_in(row))


def texts_in(content: Iterable[Row] | str) -> list[str]:
    cells = [content] if isinstance(content, str) else [row.get(TEXT) for row in content]
    texts = (text for cell in cells for text in (cell if isinstance(cell, list) else [cell]))
    return [text.strip() for text in texts if isinstance(text, str) and text.strip()]


def kind_of(file: str) -> str:
    return file[file.rfind(".") :].lower()


def one_line(text: str) -> str:
    return " ".join(text.split())


def digest_of(text: str) -> str:
    """Alike for texts that differ only as two editors may save one."""
    plain = unicodedata.normalize("NFC", one_line(text)).encode(errors="surrogatepass")
    return hashlib.sha256(plain).hexdigest()[:12]


def _share(value: Any) -> float | None:
    return value if type(value) in (int, float) and 0 <= value <= 1 else None
