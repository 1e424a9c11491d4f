"""The words that a model knows, and their ids."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import tensorflow as tf

from lil_tf import storage
from lil_tf.errors import InputError
from lil_tf.text.words import join_words

PAD, START, END, UNKNOWN = range(4)
RESERVED = ("<pad>", "<start>", "<end>", "<unk>")
_FILE = "vocabulary.txt"


@dataclass(frozen=True)
class Vocabulary:
    """A word's id is its position in `words`, which begins with RESERVED."""

    words: tuple[str, ...]

    @classmethod
    def from_counts(cls, counts: Counter[str], min_count: int) -> "Vocabulary":
        kept = [word for word, count in counts.items() if count >= min_count]
        return cls(RESERVED + tuple(sorted(kept, key=lambda word: (-counts[word], word))))

    @classmethod
    def load(cls, folder: str, digest: str) -> "Vocabulary":
        """Reads a folder's vocabulary, which must be the one that the folder was made with."""
        path = storage.join(folder, _FILE)
        vocabulary = cls(tuple(storage.read_bytes(path).decode(errors="replace").split()))
        if vocabulary.digest != digest:
            raise InputError(
                f"{path} is vocabulary {vocabulary.digest}, but {folder} was made with "
                f"vocabulary {digest}. Put the original file back."
            )
        return vocabulary

    def save(self, folder: str) -> None:
        storage.write_bytes(storage.join(folder, _FILE), ("\n".join(self.words) + "\n").encode())

    def __len__(self) -> int:
        return len(self.words)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256("\n".join(self.words).encode()).hexdigest()[:16]

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words)}

    def ids(self, words: Iterable[str]) -> list[int]:
        return [self._ids.get(word, UNKNOWN) for word in words]

    def extended(self, other: "Vocabulary") -> "Vocabulary":
        """Adds the other's new words at the end, so that every old word keeps its id."""
        return Vocabulary(self.words + tuple(w for w in other.words if w not in self._ids))

    def spell(self, ids: tf.Tensor) -> tf.Tensor:
        """ids [..., T] -> captions [...]. Reserved ids leave no trace."""
        spellings = tf.constant([""] * len(RESERVED) + list(self.words[len(RESERVED) :]))
        return join_words(tf.gather(spellings, ids))
