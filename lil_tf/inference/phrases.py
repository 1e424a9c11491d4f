"""Cuts the words about one object, such as "a red fire hydrant", out of captions of its box."""

import re
from collections.abc import Sequence

from lil_tf.text.function_words import is_content
from lil_tf.text.object_words import mentions

_DETERMINERS = ("a", "an", "the", "some", "another", "two", "three", "several", "many")
_COLOURS = {"black", "white", "red", "blue", "green", "yellow", "brown", "gray", "orange", "pink"}
_VERBS = {"sits", "stands", "lays", "lies", "has", "holds", "rides", "looks", "shows"}
_PART = re.compile(r"[\w'’-]+|[^\w\s]")


def phrase_for(label: int, captions: Sequence[str]) -> str:
    """From the first caption that names the detection. If none does, what the best one is about.

    Every word is the model's. A caption with no English structure to cut by is kept whole.
    """
    split = [_PART.findall(caption) for caption in captions]
    for words in split:
        for found in mentions(words):
            if label in found.labels:
                return _ending_at(words, found.start + len(found.text.split()))
    if not split or not split[0] or split[0][0].lower() not in _DETERMINERS:
        return captions[0] if captions else ""
    words = split[0]
    end = next((at for at in range(2, len(words)) if not _continues(words, at)), len(words))
    return _ending_at(words, end)


def _ending_at(words: list[str], end: int) -> str:
    start = end - 1
    while start and _continues(words, start - 1):
        start -= 1
    if start and words[start - 1].lower() in _DETERMINERS:
        start -= 1
    first, *rest = words[start:end]
    return " ".join([first.lower() if start == 0 and not first[1:].isupper() else first, *rest])


def _continues(words: list[str], at: int) -> bool:
    """Whether this word can stand inside a noun phrase."""
    word = words[at].lower()
    if word == "and":
        return at > 0 and words[at - 1].lower() in _COLOURS
    after_determiner = at > 0 and words[at - 1].lower() in _DETERMINERS  # "a parking meter"
    return (
        is_content(word) and word not in _VERBS and (after_determiner or not word.endswith("ing"))
    )
