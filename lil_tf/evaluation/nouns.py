"""Which of the references' nouns a caption names, and in what order (Sec. 4.4.2)."""

from collections.abc import Iterable, Sequence

from lil_tf.evaluation.parsing import NOUN_TAGS, parse
from lil_tf.evaluation.tally import Tally, ratio

POSITIONS = (1, 2, 3, 4, 5)
NOUN_METRICS = (
    *("noun_precision", "noun_recall", "noun_repeat_rate"),
    *(f"noun_{kind}_{position}" for kind in ("precision", "recall") for position in POSITIONS),
)

_Nouns = Sequence[str]


def find_nouns(captions: Iterable[str]) -> dict[str, list[str]]:
    """The lemmas of each tokenised caption's nouns, in order."""
    distinct = list(dict.fromkeys(captions))
    parsed = parse((caption.split() for caption in distinct), dependencies=False)
    return {
        caption: [token.lemma_.lower() for token in tokens if token.pos_ in NOUN_TAGS]
        for caption, tokens in zip(distinct, parsed, strict=True)
    }


def noun_tallies(
    captions: Sequence[_Nouns], references: Sequence[Sequence[_Nouns]]
) -> dict[str, Tally]:
    """Takes, photo by photo, the nouns of the caption and of each reference."""
    truths = [{noun for nouns in photo for noun in nouns} for photo in references]

    def right(part: slice) -> list[int]:
        return [len(truth & set(c[part])) for c, truth in zip(captions, truths, strict=True)]

    def precision(part: slice) -> Tally:
        return ratio(right(part), [len(set(nouns[part])) for nouns in captions])

    def recall(part: slice) -> Tally:
        return ratio(right(part), [len(truth) for truth in truths])

    return {
        "noun_precision": precision(slice(None)),
        "noun_recall": recall(slice(None)),
        "noun_repeat_rate": repeat_rate([[nouns] for nouns in captions]),
        **{f"noun_precision_{k}": precision(slice(k - 1, k)) for k in POSITIONS},
        **{f"noun_recall_{k}": recall(slice(k)) for k in POSITIONS},
    }


def repeat_rate(photos: Sequence[Sequence[_Nouns]]) -> Tally:
    """The share of sentences that have some noun twice. A photo may have several sentences."""
    repeating = [sum(len(set(nouns)) < len(nouns) for nouns in photo) for photo in photos]
    return ratio(repeating, [len(photo) for photo in photos])
