"""METEOR 1.5. Java aligns each caption; the score of any set of photos follows from its counts."""

from collections.abc import Sequence

import numpy as np
from pycocoevalcap.meteor.meteor import METEOR_JAR

from lil_tf.errors import InputError
from lil_tf.evaluation.java import JARS, run_java
from lil_tf.evaluation.tally import Tally

_COMMAND = (
    *("-Xmx2G", "-jar", str(JARS / "meteor" / METEOR_JAR)),
    *("-", "-", "-stdio", "-l", "en", "-norm"),
)

# The English parameters of Denkowski and Lavie (2014).
_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_STAGE_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])  # Exact, stem, synonym, paraphrase.

# A reply's columns. Pairs are (caption, reference); _MATCHES is [stage, content or function, 2].
_LENGTHS, _FUNCTION_WORDS, _MATCHES = slice(0, 2), slice(2, 4), slice(4, 20)
_CHUNKS, _ALIGNED, _COLUMNS = 20, slice(21, 23), 23


def meteor(systems: Sequence[Sequence[str]], references: Sequence[Sequence[str]]) -> list[Tally]:
    """One tally for each system's tokenised captions, all from one Java process."""
    requests = [list(map(_request, captions, references)) for captions in systems]
    distinct = list(dict.fromkeys(line for lines in requests for line in lines))
    counts = dict(zip(distinct, map(_counts, run_java(_COMMAND, distinct)), strict=True))
    return [Tally(np.stack([counts[line] for line in lines]), _score) for lines in requests]


def _request(caption: str, references: Sequence[str]) -> str:
    return " ||| ".join(text.replace("|||", " ") for text in ["SCORE", *references, caption])


def _counts(reply: str) -> np.ndarray:
    try:
        counts = np.array(reply.split(), float).reshape(_COLUMNS)
    except ValueError:
        raise InputError(f"Java answered {reply[:80]!r} in place of counts") from None
    matched = counts[_MATCHES].reshape(-1, 2).sum(axis=0)
    if counts[_CHUNKS] == 1 and (matched == counts[_LENGTHS]).all():
        counts[_CHUNKS] = 0  # A perfect match is not fragmented.
    return counts


def _score(totals: np.ndarray) -> np.ndarray:
    function_words = totals[:, _FUNCTION_WORDS]
    lengths = _DELTA * (totals[:, _LENGTHS] - function_words) + (1 - _DELTA) * function_words
    matches = totals[:, _MATCHES].reshape(-1, 4, 2, 2)
    matched = np.einsum("rskp,s,k->rp", matches, _STAGE_WEIGHTS, [_DELTA, 1 - _DELTA])
    precision, recall = (matched / lengths).T
    mean = precision * recall / (_ALPHA * precision + (1 - _ALPHA) * recall)
    fragmentation = totals[:, _CHUNKS] / totals[:, _ALIGNED].mean(axis=1)
    return np.nan_to_num(mean * (1 - _GAMMA * fragmentation**_BETA))  # 0 if nothing matched.
