"""English grammar, from spaCy."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from lil_tf.errors import InputError

NOUN_TAGS = ("NOUN", "PROPN")

_MODEL = "en_core_web_sm"


def parse(captions: Iterable[Sequence[str]], *, dependencies: bool) -> Iterator[Any]:
    """A spaCy Doc for each caption's words, with tags and lemmas. Token i is word i."""
    pipeline = _pipeline()
    from spacy.tokens import Doc

    # The model learnt from whole sentences, and takes more verbs for nouns without their marks.
    sentences = (
        [word if index else word.capitalize() for index, word in enumerate([*words, "."])]
        for words in captions
    )
    return pipeline.pipe(
        (Doc(pipeline.vocab, words=words) for words in sentences),
        disable=[] if dependencies else ["parser"],
    )


@cache
def _pipeline() -> Any:
    try:
        import spacy
    except ImportError:
        raise InputError(
            "spaCy is not installed: install lil-tf's parse extra, "
            f"then run `python -m spacy download {_MODEL}`"
        ) from None
    try:
        return spacy.load(_MODEL, exclude=["ner"])
    except OSError:
        raise InputError(
            f"spaCy's English model is not installed: run `python -m spacy download {_MODEL}`"
        ) from None
