"""The English words that name and describe nothing. The list is model-labelled."""

import re

FUNCTION_WORDS = frozenset(
    """a an the this that these those some any each every other others another both all no not
    and or but as while if so than then very also just too
    is are was were be been being am has have had having do does did can will would may
    he she it they them him his her hers its their we our you your i my me
    itself himself herself themselves there here who whom whose which what where when how
    of in on at to by for from with without into onto upon within through across along alongside
    around over under underneath beneath above below behind beside between among near next
    up down out off away against about toward towards past inside outside atop during like
    's ' n't it's that's there's""".split()  # noqa: SIM905
)


def is_content(word: str) -> bool:
    """Of a word in lower case."""
    return word not in FUNCTION_WORDS and any(map(str.isalnum, word))


def takes_an(word: str) -> bool:
    """Whether a word in lower case begins with the sound of a vowel."""
    return bool(
        re.match(r"(?!uni[^dnm]|u[bkrst][aeiou]|eu|ewe|one\b)[aeiou]|hour|hon[eo][sr]|x-", word)
    )
