"""What a column's heading, or a JSON key, says about its content."""

import re
import unicodedata
from enum import IntEnum
from functools import lru_cache

_LONGEST = 200
_MOST_WORDS = 5  # More than these make a sentence, and not a heading.

_SPLITS = {
    **dict.fromkeys(["train", "training", "trainval", "restval"], "train"),
    **dict.fromkeys(["val", "valid", "validate", "validation", "dev", "eval", "evaluation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_AROUND_A_SPLIT = {"set", "split", "data", "images", "photos", "captions", "annotations"}

# These are compared in lower case, without spaces and punctuation.
_IMAGE = "image|img|photo|picture|pic|foto|bild|imagen"
_PHOTO = re.compile(rf"({_IMAGE})?(file|datei)?(name|path|url)?s?")
_PHOTO_ID = re.compile(rf"({_IMAGE}|coco|flickr|file)id")
_CAPTION = re.compile(r"caption|^caps?$|l[eé]genda?|leyenda|didascalia|bildunterschrift|bijschrift")
_TEXT = re.compile(
    rf"({_IMAGE})?(description|desc|sentence|texte?|alt|alttext|paragraph|raw|beschreibung"
    r"|descripci[oó]n)s?"
)
_ANSWER = re.compile(
    r"(conversation|message|dialog|dialogue|answer|response|output|completion|assistant|suffix"
    r"|phrase)s?"
)
_DETAIL = re.compile(
    r"(id|number|num|count|length|len|score|source|author|by|lang|language|locale|type|model|index"
    r"|date|time|confidence|status|quality|version|style|rating|url|path|file|photographer|owner"
    r"|user|licen[cs]e|copyright|credit|hash|question|instruction|query|prefix|error|annotator"
    r"|reviewer|note|remark|role|color|colour)s?"
)
_DETAIL_OPENINGS = {"is", "has", "n", "num", "ocr", "negative"}
_REJECTED = {"rejected", "precanned", "canned", "spam", "deleted", "excluded"}


class Rank(IntEnum):
    """How surely a heading means captions."""

    DETAIL = 0  # author, caption_source
    UNKNOWN = 1
    PERHAPS = 2  # comment, which is the caption in Flickr30k and a note elsewhere
    LIKELY = 3  # text_en, answer
    TEXT = 4  # text, description
    CAPTION = 5  # caption, caption_en


@lru_cache(4096)
def heading_words(heading: str) -> tuple[str, ...]:
    """The words of "imageCaption_2" are "image", "caption" and "2"."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", heading[:_LONGEST]))
    return tuple(re.findall(r"[^\W\d_]+|\d+", text.casefold()))


def plain(heading: str) -> str:
    return "".join(heading_words(heading))


def series(heading: str) -> str:
    """The same for caption, caption_1 and Caption 2."""
    return "".join(_without_numbers(heading))


@lru_cache(4096)
def caption_rank(heading: str) -> Rank:
    words = _without_numbers(heading)
    if not 0 < len(words) <= _MOST_WORDS:
        return Rank.UNKNOWN
    if _DETAIL.fullmatch(words[-1]) or words[0] in _DETAIL_OPENINGS:
        return Rank.DETAIL
    if {"comment", "comments", "tokens", "tokenized"} & set(words):
        return Rank.PERHAPS
    if any(map(_CAPTION.search, words)):
        return Rank.CAPTION
    if _TEXT.fullmatch("".join(words)):
        return Rank.TEXT
    if any(_TEXT.fullmatch(word) or _ANSWER.fullmatch(word) for word in words):
        return Rank.LIKELY
    return Rank.UNKNOWN


def means_photo(heading: str) -> bool:
    return bool(plain(heading) and _PHOTO.fullmatch(plain(heading)))


def means_photo_id(heading: str) -> bool:
    return bool(_PHOTO_ID.fullmatch(plain(heading)))


def means_split(heading: str) -> bool:
    words = _without_numbers(heading)
    return len(words) <= 3 and any(word.endswith(("split", "splits")) for word in words)


def may_mean_split(heading: str) -> bool:
    return bool(
        {"set", "subset", "dataset", "partition", "phase", "fold"} & {*heading_words(heading)}
    )


@lru_cache(4096)
def means_rejected(heading: str) -> bool:
    return bool(_REJECTED.intersection(heading_words(heading)[-1:]))


def split_spelled(text: str) -> str | None:
    """The split that "Validation", "val2017" or "test_set" means."""
    words = [word for word in _without_numbers(text) if word not in _AROUND_A_SPLIT]
    return _SPLITS.get("".join(words).removesuffix("set"))


def split_marked(heading: str) -> str | None:
    """The split that a column of yes and no, such as is_test, is about."""
    return split_spelled(plain(heading).removeprefix("is"))


def _without_numbers(heading: str) -> list[str]:
    return [word for word in heading_words(heading) if not word.isdecimal()]
