"""How each kind of a taught model is searched: as the parent's was, or as the captions are."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from os.path import commonprefix

import tensorflow as tf

from lil_tf.data.records import Record
from lil_tf.models.kinds import LONG, SHORT, Kind
from lil_tf.settings import PLAIN_KIND
from lil_tf.teaching.frame import FEWEST_FOR_A_FRAME
from lil_tf.text.function_words import is_content
from lil_tf.text.spelling import Speller
from lil_tf.text.vocabulary import UNKNOWN, Vocabulary
from lil_tf.text.words import all_composed, tokenize

_SURE_END = 0.7  # A taught caption may be shorter than any of the parent's.
_RISK_IN_A_FRAME = 1 / 3  # Of the parent's weight. Chosen on val, where more was no truer.


def searched(
    kind: Kind,
    parents: Sequence[Kind],
    taught: Sequence[Record],
    words: Vocabulary,
    for_all: bool,
    framed: int = 0,
) -> Kind:
    """`kind` is as `fit` left it, and `for_all` whether the captions hold for any photo.

    `framed` of the parent's own captions were learnt beside them, in the first kind.
    """
    source = PLAIN_KIND if kind.name in (SHORT, LONG) else kind.name
    captions = sorted({text for record in taught for text in record.of_kind(source).captions})
    old = next((own for own in parents if own.name == kind.name), None)
    if old and not captions:
        return old
    if old and not for_all:  # Other photos are still described in the parent's way.
        return replace(
            old, max_length=kind.max_length, sure_end=_SURE_END, opening="", last_word=""
        )
    if old and source == parents[0].name:  # The verifier knows that share of the wording.
        share = framed / (framed + len(captions))
        kind = replace(kind, risk_weight=round(_RISK_IN_A_FRAME * share * old.risk_weight, 1))
    if len(captions) < FEWEST_FOR_A_FRAME:
        return kind
    rows = Speller(words).read(tf.constant(all_composed(captions))).to_list()
    opening = list(takewhile(lambda token: token != UNKNOWN, commonprefix(rows)))
    # Thirty captions may well begin with "a" by chance.
    while opening and not (words.is_content | words.is_gap)[opening[-1]]:
        opening.pop()
    last, *others = {"".join(own[-1:]) for own in tokenize(captions)}
    return replace(
        kind,
        opening=" ".join(words.words[token] for token in opening),
        last_word=last if is_content(last) and last in words and not others else "",
    )
