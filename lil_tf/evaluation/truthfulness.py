"""Whether captions say what is there: content words, and invented objects (CHAIR)."""

from collections.abc import Iterable, Sequence

from lil_tf.evaluation.tally import Tally, ratio
from lil_tf.text.function_words import is_content
from lil_tf.text.object_words import PERSON, labels_named, mentions

CONTENT_METRICS = ("content_precision", "content_recall")
INVENTION_METRICS = ("chair_i", "chair_s", "chair_i_references", "invented_people")


def content_tallies(
    captions: Sequence[str], references: Sequence[Sequence[str]]
) -> dict[str, Tally]:
    """Takes, photo by photo, the tokenised caption and references."""
    said, true = [_content([text]) for text in captions], list(map(_content, references))
    right = [len(own & truth) for own, truth in zip(said, true, strict=True)]
    return {
        "content_precision": ratio(right, list(map(len, said))),
        "content_recall": ratio(right, list(map(len, true))),
    }


def labels_in(references: Sequence[Sequence[str]]) -> list[set[int]]:
    """The COCO ids that each photo's references may mean."""
    return [
        {label for text in photo for found in mentions(text.split()) for label in found.labels}
        for photo in references
    ]


def invention_tallies(
    captions: Sequence[str], named: Sequence[set[int]], detected: Sequence[Iterable[int]]
) -> dict[str, Tally]:
    """After Rohrbach et al. 2018, with detections in place of COCO's segmentations."""
    said = [mentions(text.split()) for text in captions]
    counts = list(map(len, said))

    def invented(truths: Iterable[set[int]]) -> list[int]:
        pairs = zip(said, truths, strict=True)
        return [sum(not found.labels & truth for found in own) for own, truth in pairs]

    by_both = invented(own.union(more) for own, more in zip(named, detected, strict=True))
    deserted = [PERSON not in own for own in named]
    people = [PERSON in labels_named(text.split()) for text in captions]
    return {
        "chair_i": ratio(by_both, counts),
        "chair_s": ratio([count > 0 for count in by_both]),
        "chair_i_references": ratio(invented(named), counts),
        "invented_people": ratio(list(map(min, people, deserted)), deserted),
    }


def _content(texts: Iterable[str]) -> set[str]:
    """A final s is dropped, so that "dogs" is "dog" and "sits" is "sit"."""
    return {word.removesuffix("s") for text in texts for word in text.split() if is_content(word)}
