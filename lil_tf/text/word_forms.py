"""The singular and plural of English nouns, as far as spelling tells. It needs no TensorFlow."""

import re

_IRREGULAR = dict(
    pair.split(":")
    for pair in """men:man women:woman children:child people:person feet:foot teeth:tooth
    geese:goose mice:mouse oxen:ox cacti:cactus fungi:fungus busses:bus skies:sky leaves:leaf
    """.split()  # noqa: SIM905
)
_SPELLINGS = {"doughnut": "donut", "racquet": "racket", "yoghurt": "yogurt", "barbeque": "barbecue"}
_ENDINGS = [
    (r"(?<=.[^s])s$", ""),
    (r"(?<=[a-z])(s|x|z|ch|sh|o)es$", r"\1"),
    (r"ies$", "y"),
    (r"ves$", "f"),
    (r"ves$", "fe"),
    (r"(?<=...)men$", "man"),
]


def singulars(word: str) -> list[str]:
    """What a word in lower case may be the plural of, the likeliest first. Some are no words."""
    if word in _IRREGULAR:
        return [_IRREGULAR[word]]
    return [re.sub(ending, new, word) for ending, new in _ENDINGS if re.search(ending, word)]


def one_spelling(word: str) -> str:
    return _SPELLINGS.get(word, word).replace("-", "")


def forms_of(word: str) -> list[str]:
    """The word, and then what may be its other number."""
    plurals = [word + "s", word + "es", word[:-1] + "ies", re.sub("fe?$", "ves", word)]
    plurals += [word.replace("man", "men"), *_IRREGULAR]
    return [word, *singulars(word), *(each for each in plurals if word in singulars(each))]
