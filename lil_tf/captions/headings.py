"""What a column's heading, or a JSON key, says about its content."""

import re
import unicodedata
from enum import IntEnum
from functools import lru_cache

_SPLITS = {
    **dict.fromkeys(["train", "training", "trainval", "restval"], "train"),
    **dict.fromkeys(["val", "valid", "validate", "validation", "dev", "eval", "evaluation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
_AROUND_A_SPLIT = r"\b(set|split|data|images|photos|captions|annotations)\b| |set$"

# These are compared with a heading's `words`.
_IMAGE = "image|img|photo|picture|pic|foto|bild|imagen"
PHOTO = re.compile(
    rf"(?=.)({_IMAGE})? ?(file|datei)? ?(name|path|url)?s?|({_IMAGE}|coco|flickr|file) ?id"
)
SPLIT = re.compile(r"(\w+ ){0,2}\w*splits?( \w+)?")
MAYBE_SPLIT = re.compile(r".*\b(set|subset|dataset|partition|phase|fold)\b.*")
REJECTED = re.compile(r".*\b(rejected|precanned|canned|spam|deleted|excluded)")
DESCRIPTION = re.compile(
    rf"(({_IMAGE}) ?)?((long|detailed) ?)?(description|paragraph)s?"
    r"|(long|detailed) ?captions?|captions? ?(long|detailed)"
)
_CAPTION = re.compile(r"caption|\bcaps?\b|l[eé]genda?|leyenda|didascalia|unterschrift|bijschrift")
_TEXT = re.compile(
    rf"\b({_IMAGE})?(description|desc|sentence|texte?|alt|alttext|paragraph|raw|beschreibung"
    r"|descripci[oó]n|conversation|message|dialog|dialogue|answer|response|output|completion"
    r"|assistant|suffix|phrase)s?\b"
)
_DETAIL = re.compile(
    r"^(is|has|n|num|ocr|negative) |\b(id|number|num|count|length|len|score|source|author|by|lang"
    r"|language|locale|type|kind|model|index|date|time|confidence|status|quality|version|style"
    r"|rating|url|path|file|photographer|owner|user|licen[cs]e|copyright|credit|hash|question"
    r"|instruction|query|prefix|error|annotator|reviewer|note|remark|role|colou?r)s?$"
)


class Rank(IntEnum):
    """How surely a heading means captions."""

    DETAIL = 0  # author, caption_source
    UNKNOWN = 1
    PERHAPS = 2  # comment, which is the caption in Flickr30k and a note elsewhere
    TEXT = 3  # text, description, answer
    CAPTION = 4  # caption, caption_en


@lru_cache(4096)
def words(heading: str) -> str:
    """Is "image caption" for "imageCaption_2", so numbered columns share it."""
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", heading[:200]))
    return " ".join(re.findall(r"[^\W\d_]+", text.casefold()))


def plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading[:200].casefold())


def means(pattern: re.Pattern[str], heading: str) -> bool:
    return bool(pattern.fullmatch(words(heading)))


@lru_cache(4096)
def caption_rank(heading: str) -> Rank:
    text = words(heading)
    if text.count(" ") > 4:  # A sentence, and not a heading.
        return Rank.UNKNOWN
    if _DETAIL.search(text):
        return Rank.DETAIL
    if re.search(r"\b(comments?|tokens|tokenized)\b", text):
        return Rank.PERHAPS
    if _CAPTION.search(text):
        return Rank.CAPTION
    return Rank.TEXT if _TEXT.search(text) else Rank.UNKNOWN


def split_spelled(text: str) -> str | None:
    """The split that "Validation", "val2017" or "test_set" means."""
    return _SPLITS.get(re.sub(_AROUND_A_SPLIT, "", words(text)))


def split_marked(heading: str) -> str | None:
    """The split that a column of yes and no, such as is_test, is about."""
    return split_spelled(words(heading).removeprefix("is"))
