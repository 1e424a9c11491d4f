"""Runs an ensemble's graph from Python: arrays in, plain values out."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from lil_tf.errors import InputError
from lil_tf.features import Features, feature_specs
from lil_tf.graph_cache import CachedGraph
from lil_tf.graphs import traced
from lil_tf.inference.ensemble import Ensemble
from lil_tf.inference.keywords import NO_LEXICON, Keywords, expected_words
from lil_tf.inference.options import Options
from lil_tf.inference.search import Hypotheses
from lil_tf.inference.writer import Writer, Written
from lil_tf.settings import KIND_OF_LENGTH, Decoding
from lil_tf.text.vocabulary import START


class Candidate(NamedTuple):
    text: str
    log_prob: float
    ids: list[int]
    score: float = 0.0  # Its log probability, less penalties and risk.


class Decoded(NamedTuple):
    """One photo's beams or samples, best first."""

    candidates: list[Candidate]
    confidence: float
    given: int  # How many of each one's first ids are the prefix.
    keywords: tuple[tuple[str, float], ...] = ()  # With their scores.
    sentence_confidences: tuple[float, ...] = ()

    @property
    def best(self) -> Candidate:
        """Empty, if the options allow no caption or the model gives NaN."""
        return self.candidates[0] if self.candidates else Candidate("", 0.0, [])


class Decoder:
    """Traces each graph once, on first use, for any batch and any options.

    A batch is shared among `lanes` threads; see `hardware.count_lanes`. With `cache`, a later
    process need not trace them.
    """

    def __init__(self, ensemble: Ensemble, lanes: int = 1, cache: bool = False) -> None:
        self.ensemble, self._lanes = ensemble, lanes
        self.writer = writer = Writer(ensemble)
        features, options = feature_specs(ensemble.feature_size), Options.specs()
        tokens = tf.TensorSpec([None, None], tf.int32)
        # Fusing slows start-up, and saves no time here. In bfloat16 it saves a rounding.
        fuse = ensemble.models[0].compute_dtype != "float32"
        constants = ensemble.constants if cache else None

        def graph(name: str, function: Any, signature: list[Any], outputs: Any = 0) -> Any:
            cached = CachedGraph([name, constants], outputs, lambda: ensemble.variables)
            return traced(function, signature, fuse, cached if constants else None)

        written = _blank(Written)._replace(found=_blank(Hypotheses))
        self._write = graph("write", writer.write, [features, options], written)
        self._follow = graph("follow", writer.follow, [features, tokens, options])
        self._keywords = graph("keywords", writer.keywords, [features, options], _blank(Keywords))
        self._expected = graph("expected", partial(expected_words, ensemble), [features])
        self._warmed = False

    def warm_up(self, decoding: Decoding) -> None:
        """Traces the graph now, which a caller may do while it waits for a first photo."""
        if not self._warmed:
            self._warmed = True
            specs = feature_specs(self.ensemble.feature_size)
            none = (np.zeros([n or 0 for n in s.shape], s.dtype.as_numpy_dtype) for s in specs)
            self._decode(Features(*none), decoding)

    def check(self, decoding: Decoding) -> None:
        requests = self.writer.requests
        if decoding.length not in requests.lengths:
            raise InputError(
                f"--length {decoding.length} needs a run that learnt the kind "
                f"{KIND_OF_LENGTH[decoding.length]}. This one learnt: {', '.join(requests.kinds)}"
            )
        if decoding.keywords and not self.ensemble.lexicon:
            raise InputError(f"--keywords {NO_LEXICON}")
        if decoding.kind.strip().casefold() not in ("", *requests.kinds):
            known = ", ".join(requests.kinds)
            raise InputError(f"--kind is {decoding.kind!r}, but the run learnt only: {known}")
        if (
            decoding.prefix
            and decoding.max_length
            and not self.writer.has_room(Options.of(decoding, 1))[0]
        ):
            raise InputError(f"--prefix has more words than --max-length {decoding.max_length}")

    def decode(self, features: Features, decoding: Decoding) -> list[Decoded]:
        self.check(decoding)
        shares = self._in_lanes(lambda share, _: self._decode(share, decoding), features)
        return [row for share in shares for row in share]

    def expected_words(self, features: Features) -> np.ndarray:
        """[B, V]: how much the model is inclined to use each word."""
        return np.concatenate(self._in_lanes(lambda share, _: self._expected(share), features))

    def log_probs(
        self, features: Features, prefixes: Sequence[Sequence[int]], kind: str = ""
    ) -> np.ndarray:
        """[B, T + 1, V]: position t is the distribution of the word after t words of the prefix."""
        words = np.zeros([len(prefixes), 1 + max(map(len, prefixes))], np.int32)
        for row, prefix in zip(words, prefixes, strict=True):
            row[: len(prefix) + 1] = [START, *prefix]

        def follow(share: Features, rows: slice) -> tf.Tensor:
            return self._follow(
                share, words[rows], Options.of(Decoding(kind=kind), len(words[rows]))
            )

        return np.concatenate(self._in_lanes(follow, features))

    def _in_lanes(self, work: Callable[[Features, slice], Any], features: Features) -> list[Any]:
        count = len(features.image)
        if self._lanes == 1 or count < 2:
            return [work(features, slice(None))]
        size = -(-count // self._lanes)
        shares = [slice(first, first + size) for first in range(0, count, size)]
        parts = [Features(*(part[rows] for part in features)) for rows in shares]
        with ThreadPoolExecutor(self._lanes) as pool:
            return list(pool.map(work, parts, shares))

    def _decode(self, features: Features, decoding: Decoding) -> list[Decoded]:
        options = Options.of(decoding, len(features.image))
        written = tf.nest.map_structure(np.asarray, self._write(features, options))
        texts, confidence, of_sentences, sentences, found = written
        keywords: list[tuple[tuple[str, float], ...]] = [()] * len(texts)
        if decoding.keywords:
            words, scores, _ = map(np.asarray, self._keywords(features, options))
            keywords = [
                tuple((word.decode(), float(score)) for word, score in pairs if word)
                for pairs in map(zip, words, scores)
            ]

        def candidate(row: int, beam: int) -> Candidate:
            ids = found.ids[row, beam, : found.lengths[row, beam]].tolist()
            log_prob, score = (
                float(found.token_log_probs[row, beam].sum()),
                float(found.scores[row, beam]),
            )
            return Candidate(texts[row, beam].decode(), log_prob, ids, score)

        return [
            Decoded(
                [candidate(row, beam) for beam in range(count)],
                float(confidence[row]) if count else 0.0,
                int(found.given[row]),
                keywords[row],
                tuple(of_sentences[row, : sentences[row]].tolist()),
            )
            for row, count in enumerate(found.count)
        ]


def _blank(structure: Any) -> Any:
    return structure(*range(len(structure._fields)))
