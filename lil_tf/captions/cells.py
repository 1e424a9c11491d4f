"""What one cell of a table, or one JSON value, holds: a name, yes or no, or captions."""

import ast
import json
import re
from collections.abc import Iterable, Iterator
from statistics import fmean
from typing import Any, NamedTuple

from lil_tf.captions.headings import Rank, caption_rank, means_rejected
from lil_tf.captions.json_values import Repeated

_TRUTHS = {
    **dict.fromkeys(["true", "yes", "y", "t", "x", "1", "1.0"], True),
    **dict.fromkeys(["false", "no", "n", "f", "0", "0.0"], False),
}
_DEEPEST = 4

_OPENS_LIST = re.compile(
    r"""(?:array\(|c(?=\())?(?=[\[({]\s*(?:[\[({]\s*)*(?:u?['"]|nan,|None,|\]$))"""
)
_PIECE = re.compile(
    r"""u?(?P<text>"(?:[^"\\]|\\.)*+"?|'(?:[^'\\]|\\.)*+'?)(?P<unparted>\s+(?=['"]))?"""
    r"|\b(?:nan|None|True|False)\b|,\s*(?=[\])])|[()]",
    re.S,
)
_IN_JSON = {"nan": "null", "None": "null", "True": "true", "False": "false", "(": "[", ")": "]"}
_ESCAPE = re.compile(r"""\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5}|[\\'"nrt])""")

_SHORT_WORDS = "\u3040-\u30ff\u3400-\u9fff"  # Japanese and Chinese.
_LONG_WORDS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese and Khmer.
_NEEDLESS_SPACE = re.compile(
    rf" (?=[.,;:!?]( |$)|'s\b|n't\b)|(?<=[{_SHORT_WORDS}{_LONG_WORDS}]) (?![A-Za-z0-9])"
)
_MARKER = re.compile(r"</?(start|end|s|bos|eos|sos|pad)>|\[(cls|sep|pad)\]|(start|end)seq", re.I)
_ANSWERERS = ("gpt", "assistant", "model", "bot", "ai")


class Unusable(NamedTuple):
    reason: str


REJECTED = Unusable("captions marked as rejected or canned")
_NOT_TEXT = Unusable("captions that are not text")


def truth(value: Any) -> bool | None:
    return _TRUTHS.get(str(value).strip().lower()) if isinstance(value, str | int | float) else None


def name_in(value: Any) -> str:
    """A photo's name or id, or a split. A list of several photos names none."""
    value = unpacked(value)
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip() if type(value) in (str, int) else ""


def word_count(text: str) -> float:
    """An estimate, for scripts without spaces too."""
    if text.isascii():
        return len(text.split())
    short, long = (len(re.findall(f"[{script}]", text)) for script in (_SHORT_WORDS, _LONG_WORDS))
    return max(len(text.split()), short / 2 + long / 5)


def unpacked(value: Any) -> Any:
    """The list that a text spells, as JSON, Python, NumPy or R write it. Else the value itself."""
    if not isinstance(value, str) or not (opening := _OPENS_LIST.match(value)):
        return value
    text = re.sub(r",\s+dtype=[^()]{1,20}\)$", "", value[opening.end() :].rstrip())
    text = _PIECE.sub(_as_json, text)
    for attempt in (text, f"[{text[1:-1]}]" if text.endswith("}") else ""):  # Or a set.
        try:
            return json.loads(attempt)
        except (ValueError, RecursionError):
            continue
    cut_short = value.startswith("[") and re.search(r"""['"],? ?['"]""", value)
    return Unusable("lists of captions that cannot be read") if cut_short else value


def are_word_lists(values: Iterable[Any]) -> bool:
    """Whether most of the lists in a column spell one caption, word by word."""
    lists = [value for value in map(unpacked, values) if type(value) is list and len(value) > 1]
    return 2 * sum(map(_is_word_list, lists)) > len(lists)


def captions_in(value: Any, word_lists: bool = False, depth: int = 0) -> Iterator[str | Unusable]:
    """`word_lists` says that a list of single words is one caption."""
    value = unpacked(value)
    if depth > _DEEPEST:
        yield _NOT_TEXT
    elif isinstance(value, str | Unusable):
        yield value
    elif isinstance(value, dict):
        if any(means_rejected(key) and truth(mark) for key, mark in value.items()):
            yield REJECTED
        else:
            yield from captions_in(_caption_field(value), True, depth + 1)
    elif not isinstance(value, list):
        yield _NOT_TEXT
    elif word_lists and not isinstance(value, Repeated) and _is_word_list(value):
        words = " ".join(word for word in value if not _MARKER.fullmatch(word))
        yield _NEEDLESS_SPACE.sub("", words)
    elif any(map(_speaker, value)):
        yield from _first_answer(value)
    else:
        for item in value:
            yield from captions_in(item, True, depth + 1)


def photos_in_conversation(value: Any) -> list[Any]:
    """Chat formats put the photo among the parts of a message."""
    turns = filter(_speaker, value) if isinstance(value, list) else ()
    found = [
        part.get("image") or part.get("image_url") or part.get("url") or part.get("path")
        for turn in turns
        for part in _parts(turn)
    ]
    return [photo.get("url") if isinstance(photo, dict) else photo for photo in found if photo]


def _as_json(piece: re.Match[str]) -> str:
    if (text := piece["text"]) is None:
        return _IN_JSON.get(piece[0], "")
    if len(text) < 2 or text[0] != text[-1]:
        return text
    inner = text[1:-1].replace("\\/", "/")
    inner = _ESCAPE.sub(lambda escape: ast.literal_eval(f'"{escape[0]}"'), inner)
    return json.dumps(inner) + ("," if piece["unparted"] else "")  # NumPy writes no commas.


def _is_word_list(items: list[Any]) -> bool:
    if len(items) < 2 or not all(isinstance(item, str) for item in items):
        return False
    words = [item for item in items if item.strip()]
    return bool(words) and fmean(map(word_count, words)) < 1.5 and not all(map(str.istitle, words))


def _caption_field(fields: dict[str, Any]) -> Any:
    for key in ("raw", "caption", "text"):
        if key in fields:
            return fields[key]
    ranks = {key: caption_rank(key) for key, v in fields.items() if isinstance(v, str | list)}
    best = max([Rank.UNKNOWN, *ranks.values()])
    keys = [key for key, rank in ranks.items() if rank == best]
    return fields[keys[0]] if len(keys) == 1 else None


def _speaker(turn: Any) -> str:
    if isinstance(turn, dict) and ("value" in turn or "content" in turn or "parts" in turn):
        return str(turn.get("from") or turn.get("role") or "").lower()
    return ""


def _parts(turn: dict[str, Any]) -> list[dict[str, Any]]:
    content = turn.get("value", turn.get("content", turn.get("parts")))
    parts = content if isinstance(content, list) else [content]
    return [part if isinstance(part, dict) else {"text": part} for part in parts]


def _first_answer(turns: list[Any]) -> Iterator[str | Unusable]:
    """Later answers are to other questions, such as "What colour is it?"."""
    answers = [turn for turn in turns if _speaker(turn) in _ANSWERERS]
    if not answers:
        yield Unusable("conversations with no answer")
        return
    texts = (part.get("text") for part in _parts(answers[0]))
    yield " ".join(text for text in texts if isinstance(text, str)).replace("<image>", "")
    yield from [Unusable("answers after a conversation's first")] * (len(answers) - 1)
