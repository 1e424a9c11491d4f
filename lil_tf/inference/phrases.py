"""Cuts the words about one object, such as "a red fire hydrant", out of captions of its box."""

import re
from collections.abc import Sequence

from lil_tf.text.function_words import is_content, takes_an
from lil_tf.text.object_words import mentions
from lil_tf.vision.labels import LABELS

_DETERMINERS = ("a", "an", "the", "some", "another", "two", "three", "several", "many")
_COLOURS = {"black", "white", "red", "blue", "green", "yellow", "brown", "gray", "orange", "pink"}
_VERBS = {"sits", "stands", "lays", "lies", "has", "holds", "rides", "looks", "shows"}
_PART = re.compile(r"[\w'’-]+|[^\w\s]")


def phrase_for(label: int, captions: Sequence[str]) -> str:
    """From the first caption that names the detection.

    If none does, it is what the best one is about, as the detector calls a fox a bear. But where
    that is something else which the detector knows, it is the detection's own name. A caption with
    no English structure to cut by is kept whole.
    """
    split = [_PART.findall(caption) for caption in captions]
    for words in split:
        for found in mentions(words):
            if label in found.labels:
                return _agreeing(_ending_at(words, found.start + len(found.text.split())))
    if not split or not split[0] or split[0][0].lower() not in _DETERMINERS:
        return captions[0] if captions else ""
    words = split[0]
    end = next((at for at in range(2, len(words)) if not _continues(words, at)), len(words))
    # "A pair of" and "a close up of" name nothing yet.
    unfinished = {"of", "up"}.intersection(words[end : end + 1])
    if LABELS[label] and (unfinished or mentions(words[:end])):
        return _agreeing(f"a {LABELS[label]}")
    return _agreeing(_ending_at(words, end))


def _agreeing(phrase: str) -> str:
    """Not "a skis", nor "a oven"."""
    phrase = phrase.removesuffix("'s")
    article, _, rest = phrase.partition(" ")
    if article in ("a", "an") and re.search(r"(?<![su])s$|^broccoli$", rest):
        return rest
    return f"an {rest}" if article == "a" and takes_an(rest) else phrase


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
