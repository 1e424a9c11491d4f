"""What one cell of a table, or one JSON value, holds: a name, yes or no, or captions."""

import ast
import json
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from statistics import fmean
from typing import Any, NamedTuple

from lil_tf.captions.conversations import answers, is_conversation
from lil_tf.captions.headings import REJECTED, Rank, caption_rank, means

_TRUTHS = {
    **dict.fromkeys(["true", "yes", "y", "t", "x", "1", "1.0"], True),
    **dict.fromkeys(["false", "no", "n", "f", "0", "0.0"], False),
}
_LIST = re.compile(
    r"""(?:array\(|c(?=\())?([\[({][\s\[({]*(?:u?['"]|nan,|None,|\]$).*?)(, +dtype=\w+\))?""", re.S
)
_STRING_OR_NAN = re.compile(r"""("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')(\s+(?=['"]))?|\bnan\b""")
_SHORT_WORDS = "\u3040-\u30ff\u3400-\u9fff"  # Japanese and Chinese.
_LONG_WORDS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese and Khmer.
_HALF_WORD = re.compile(f"[{_SHORT_WORDS}]|[{_LONG_WORDS}]{{1,3}}")
_NEEDLESS_SPACE = re.compile(
    rf" (?=[.,;:!?]( |$)|'s\b|n't\b)|(?<=[{_SHORT_WORDS}{_LONG_WORDS}]) (?![A-Za-z0-9])"
)
_MARKER = re.compile(r"</?(start|end|s|bos|eos|sos|pad)>|\[(cls|sep|pad)\]|(start|end)seq", re.I)


class Unusable(NamedTuple):
    reason: str


MARKED_BAD = Unusable("captions marked as rejected or canned")


def truth(value: Any) -> bool | None:
    return _TRUTHS.get(str(value).strip().lower()) if isinstance(value, str | int | float) else None


def name_in(value: Any) -> str:
    """A photo's name or id, a split or a kind. A list of several photos names none."""
    value = unpacked(value)
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip() if type(value) in (str, int) else ""


def word_count(text: str) -> float:
    """An estimate, for scripts without spaces too."""
    return max(len(text.split()), 0 if text.isascii() else len(_HALF_WORD.findall(text)) / 2)


def unpacked(value: Any) -> Any:
    """The list that a text spells, as JSON, Python, NumPy or R write it. Else the value itself."""
    if not isinstance(value, str) or not (found := _LIST.fullmatch(value.rstrip())):
        return value
    with suppress(ValueError, RecursionError):
        return json.loads(found[1])
    # NumPy writes no commas.
    text = _STRING_OR_NAN.sub(lambda m: (m[1] or "None") + "," * bool(m[2]), found[1])
    with suppress(Exception), warnings.catch_warnings(action="ignore"):  # It raises five kinds.
        items = ast.literal_eval(text)
        if isinstance(items, set):
            return sorted(items)
        return value if isinstance(items, str) else list(items) if type(items) is tuple else items
    cut_short = value.startswith("[") and re.search(r"""['"],? ?['"]""", value)
    return Unusable("lists of captions that cannot be read") if cut_short else value


def are_word_lists(values: Iterable[Any]) -> bool:
    """Whether most of the lists in a column spell one caption, word by word."""
    lists = [value for value in map(unpacked, values) if type(value) is list and len(value) > 1]
    return 2 * sum(map(_is_word_list, lists)) > len(lists)


def _is_word_list(items: Any) -> bool:
    if type(items) is not list or len(items) < 2 or not all(isinstance(i, str) for i in items):
        return False
    return fmean(map(word_count, items)) < 1.5 and not all(map(str.istitle, items))


def captions_in(value: Any, word_lists: bool = False, depth: int = 0) -> Iterator[str | Unusable]:
    """`word_lists` says that a list of single words is one caption."""
    value = unpacked(value)
    if isinstance(value, str | Unusable):
        yield value
    elif depth > 4 or not isinstance(value, dict | list):
        yield Unusable("captions that are not text")
    elif isinstance(value, dict):
        bad = any(means(REJECTED, str(key)) and truth(mark) for key, mark in value.items())
        yield from [MARKED_BAD] if bad else captions_in(_caption_field(value), True, depth + 1)
    elif is_conversation(value):  # Later answers are to other questions: "What colour is it?"
        yield said[0] if (said := answers(value)) else Unusable("conversations with no answer")
        yield from [Unusable("answers after a conversation's first")] * (len(said) - 1)
    elif word_lists and _is_word_list(value):
        yield _NEEDLESS_SPACE.sub("", " ".join(w for w in value if not _MARKER.fullmatch(w)))
    else:
        for item in value:
            yield from captions_in(item, True, depth + 1)


def _caption_field(fields: dict[Any, Any]) -> Any:
    keys = [key for key in ("raw", "caption", "text") if key in fields][:1]
    ranks = {k: caption_rank(str(k)) for k, v in fields.items() if not keys and type(v) is not int}
    best = max([Rank.UNKNOWN, *ranks.values()])
    keys = keys or [key for key, rank in ranks.items() if rank == best]
    return fields[keys[0]] if len(keys) == 1 else None
