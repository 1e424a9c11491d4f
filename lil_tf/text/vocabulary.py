"""The tokens that a model knows, their ids, and the style that they are written in."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from lil_tf import storage
from lil_tf.errors import InputError
from lil_tf.text.function_words import FUNCTION_WORDS, is_content
from lil_tf.text.style import MARKS, Style
from lil_tf.text.words import STOPS

PAD, START, END, UNKNOWN = range(4)
RESERVED = ("<pad>", "<start>", "<end>", "<unk>")
VOCABULARY = "vocabulary.txt"
_COMMONEST = 6


@dataclass(frozen=True)
class Vocabulary:
    """A token's id is its position in `words`, which begins with RESERVED.

    With no style, captions are plain lower case. With one, there are gaps and marks too.
    """

    words: tuple[str, ...]
    style: Style | None = None
    # Of the latest training captions. Unless given they come first, as `from_counts` sorts.
    commonest: tuple[str, ...] = field(default=(), compare=False)
    nouns: frozenset[str] = field(default=frozenset(), compare=False)  # Known from a lexicon.

    def __post_init__(self) -> None:
        first = self.words[len(RESERVED) :][:_COMMONEST]
        object.__setattr__(self, "commonest", tuple(self.commonest or first))

    @classmethod
    def from_counts(cls, counts: Counter[str], min_count: int) -> "Vocabulary":
        kept = [word for word, count in counts.items() if count >= min_count]
        return cls(RESERVED + tuple(sorted(kept, key=lambda word: (-counts[word], word))))

    @classmethod
    def load(cls, folder: str, saved: dict[str, Any]) -> "Vocabulary":
        """Reads a folder's vocabulary, which must be the one that `save` described."""
        path = storage.join(folder, VOCABULARY)
        vocabulary = cls(
            tuple(re.findall(r"[^\r\n]+", storage.read_bytes(path).decode(errors="replace"))),
            Style(**saved["style"]) if saved.get("style") else None,
            saved.get("commonest", ()),
            frozenset(saved.get("nouns", "").split()),
        )
        if vocabulary.digest != saved["vocabulary"]:
            raise InputError(
                f"{path} is vocabulary {vocabulary.digest}, but {folder} was made with "
                f"vocabulary {saved['vocabulary']}. Put the original file back."
            )
        return vocabulary

    def save(self, folder: str) -> dict[str, Any]:
        """Writes the tokens, and returns the entries that the folder's description must have."""
        storage.write_bytes(
            storage.join(folder, VOCABULARY), ("\n".join(self.words) + "\n").encode()
        )
        style = self.style and asdict(self.style)
        saved = {"vocabulary": self.digest, "commonest": self.commonest, "style": style}
        return saved | {"nouns": " ".join(sorted(self.nouns))}

    def __len__(self) -> int:
        return len(self.words)

    def __contains__(self, word: object) -> bool:
        return word in self._ids

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256("\n".join(self.words).encode()).hexdigest()[:16]

    @cached_property
    def is_mark(self) -> np.ndarray:
        return np.array([word in MARKS for word in self.words])

    @cached_property
    def is_word(self) -> np.ndarray:
        """[V]: what lengths and scores count. Plain captions count the stops inside them too."""
        stops = () if self.style else tuple(STOPS)
        spelled = [word in stops or any(map(str.isalnum, word)) for word in self.words]
        return np.array(spelled) & ~self.is_mark & (np.arange(len(self)) >= UNKNOWN)

    @property
    def is_faithful(self) -> bool:
        """Whether captions are written as they were typed."""
        return bool(self.style and self.style.faithful)

    @property
    def is_english(self) -> bool:
        return len(FUNCTION_WORDS.intersection(self.commonest)) > 1

    @cached_property
    def is_content(self) -> np.ndarray:
        """[V]: words that name or describe something. Outside English, all but the commonest."""
        common = () if self.is_english else self.commonest
        return self.is_word & np.array([is_content(w) and w not in common for w in self.words])

    @cached_property
    def is_noun(self) -> np.ndarray:
        return np.array([word in self.nouns for word in self.words])

    @cached_property
    def other_number(self) -> np.ndarray:
        """[V]: the id of a content word's regular English plural or singular, or else PAD."""
        other = np.full(len(self), PAD, np.int32)
        for singular, word in enumerate(self.words):
            plural = self._ids.get(word + ("es" if word.endswith(("s", "x", "ch", "sh")) else "s"))
            if plural and self.is_content[singular] and self.is_content[plural]:
                other[singular], other[plural] = plural, singular
        return other

    @cached_property
    def is_gap(self) -> np.ndarray:
        return ~self.is_word & ~self.is_mark & (np.arange(len(self)) >= len(RESERVED))

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words)}

    def ids(self, words: Iterable[str]) -> list[int]:
        return [self._ids.get(word, UNKNOWN) for word in words]

    def styled(self, style: Style, tokens: Iterable[str]) -> "Vocabulary":
        added = tuple(token for token in tokens if token not in self)
        return Vocabulary(self.words + added, style, self.commonest, self.nouns)

    def extended(self, other: "Vocabulary") -> "Vocabulary":
        """Takes the other's style, and its new tokens at the end, so that old ids stay."""
        style = other.style and other.style.inheriting(self.style, other)
        added = tuple(word for word in other.words if word not in self)
        return Vocabulary(self.words + added, style, other.commonest, self.nouns)
