"""Tokenises for scoring as pycocoevalcap does, with a close stand-in where Java is missing."""

import logging
import re
from collections.abc import Sequence
from typing import NamedTuple

from pycocoevalcap.tokenizer.ptbtokenizer import PUNCTUATIONS, STANFORD_CORENLP_3_4_1_JAR

from lil_tf.errors import InputError
from lil_tf.evaluation.java import JARS, run_java

_STANFORD = (
    *("-cp", str(JARS / "tokenizer" / STANFORD_CORENLP_3_4_1_JAR)),
    *("edu.stanford.nlp.process.PTBTokenizer", "-preserveLines", "-lowerCase"),
)

# Thai, Lao, Myanmar, Khmer, kana and Han. Stanford would make one token of a whole sentence.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U000323af]"
)
_BLANK = re.compile(r"[\s\x00-\x1f。、，！？]+")

_LETTER = r"(?:[^\W_]|[\u0300-\u1fff])"  # \w leaves out combining marks.
_CLITIC = rf"(?:n't|'(?:s|re|ve|ll|d|m))(?!{_LETTER})"
_SUFFIX = re.compile(rf"(?<=\w)(?={_CLITIC})|(?<=\bcan)(?=not\b)|(?<=\b[gw][oa]n)(?=na\b)")
_TOKEN = re.compile(
    rf"""{_CLITIC} | 'n'
    | (?:[a-z]\.){{2,}} | (?:mrs?|ms|dr|st|mt|jr|vs|etc)\.
    | \d+(?:[.,:]\d+)+(?:-{_LETTER}+)*
    | {_LETTER}+(?:[-/'&_.@]{_LETTER}+)*
    | [?!]+ | \S""",
    re.VERBOSE,
)
_SPELLINGS = str.maketrans(dict.fromkeys('"“”–—…', " ") | dict.fromkeys("‘’", "'"))
_BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}


class Tokenized(NamedTuple):
    captions: list[str]  # Lower-case tokens with spaces between, and no punctuation.
    tokenizer: str


def tokenize_for_scoring(captions: Sequence[str]) -> Tokenized:
    # Stanford ends a line at \r, U+2028 and others, which would shift every later caption.
    lines = [_BLANK.sub(" ", _UNSPACED.sub(r" \g<0> ", caption)).strip() for caption in captions]
    try:
        rows = [line.rstrip().split(" ") for line in run_java(_STANFORD, lines)]
        name = "Stanford PTBTokenizer 3.4.1"
    except InputError as error:
        rows = [_imitate_stanford(line) for line in lines]
        name = "lil-tf's Python stand-in for PTBTokenizer"
        logging.getLogger("lil_tf").warning("%s, so captions are split by %s.", error, name)
    kept = [" ".join(token for token in row if token not in PUNCTUATIONS) for row in rows]
    return Tokenized(kept, name)


def _imitate_stanford(line: str) -> list[str]:
    spaced = _SUFFIX.sub(" ", line.lower().translate(_SPELLINGS))
    return [_BRACKETS.get(token, token) for token in _TOKEN.findall(spaced)]
