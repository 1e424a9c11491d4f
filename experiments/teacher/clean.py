"""Keeps the teacher's plain statements, and drops its guesses, lore, readings and repeats."""

import re
from collections.abc import Iterable

_ASIDE = re.compile(
    r",? (?:which (?:is likely|is a|is essential|adds?|gives?|creates?|suggests|makes?|provides?)"
    r"|adding|creating|giving|making it|providing|enhancing|contributing|highlighting|emphasizing"
    r"|implying|allowing|as if|as indicated|as evidenced|perhaps|probably|typical of|so it|but it"
    r"|(?:and|that|which) (?:it |they )?(?:appears?|seems?) to)\b.*"
)
_FRAMING = re.compile(
    r" (?:(?:is|are) (?:shown|displayed|captured|pictured|depicted|visible)|can be seen)"
    r"(?= (?:on|in|with|from|against)\b(?! the (?:back|fore)ground))"
    r"| (?:pictured )?(?:in|of) (?:the|this|a) (?:photo|picture|frame)\b"
)
_OPENING = re.compile(
    r"^A (?:close[- ]up(?: shot| view| photo| photograph)?|photo|photograph|picture) "
    r"(?:of|shows|captures|depicts) (?=an? |two |several |some )"
)
_GUESS = re.compile(
    r"\d|n't|\b(?:atmosphere|mood|sense of|impression|seems?|may|might|could|would|should|maybe"
    r"|potentially|typical(?:ly)?|commonly|often|usually|known|native|species|used (?:for|to|in)"
    r"|designed|brand|logo|written|writing|letters?|lettering|words?|text|name[ds]?|number|reads?"
    r"|labell?ed|watermark|no|not|nothing|focus|focal|composition|perspective|viewer|description"
    r"|caption|subject|you|your|our|my|oriented|quality|captur\w+|aesthetic|appeal\w*|inviting"
    r"|interesting|enjoying|unclear|type of|lived|popular|characterized|belongs"
    r"|genus|breed|found (?:in|on|throughout))\b|^The (?:photo|picture|scene)\b",
    re.IGNORECASE,
)
_DEFINITION = re.compile(r"(?:An?|The) (?:[\w'-]+ ){1,3}(?:is|are) (?:an?|the|one)\b")
_ONLY_A_PLACE = re.compile(
    r"\b(?:in the (?:center|foreground)|featured|visible|shown|displayed)\.$"
)
_CUT_SHORT = re.compile(
    r"\b(?:is|are|and|an?|the|of|with|located|positioned|placed|situated|looking|facing)\.$"
)
# A small model cannot tell left from right, so it would learn to guess.
_SIDE = re.compile(r"\b(?:left|right)\b")
_HAND = re.compile(r"\b(?:left|right) (?=hand|arm|wrist|foot|leg|shoulder)")
_BESIDE = re.compile(r"\b(?:to|on) the (?:left|right)(?: side)? of\b")
_ON_A_SIDE = re.compile(r",? (?:to|on) the (?:left|right)(?: side)?(?=$|,)")
_FILLER = frozenset(
    """a an the of in on at to with and or is are has have its it his her their there that this some
    very he she they them be being appears appear also""".split()  # noqa: SIM905
)
_MOST_WORDS = 60


def captions_and_descriptions(texts: Iterable[str]) -> tuple[list[str], list[str]]:
    """A caption is a text's first sentence."""
    found = [sentences for sentences in map(_kept_sentences, texts) if sentences]
    captions = [own[0] for own in found if 5 <= len(own[0].split()) <= 20]
    captions = [text for text in captions if not _ONLY_A_PLACE.search(text)]
    descriptions = [" ".join(own) for own in found if len(own) > 1]
    descriptions = [text for text in descriptions if len(text.split()) >= 20]
    return list(dict.fromkeys(captions)), list(dict.fromkeys(descriptions))


def _kept_sentences(text: str) -> list[str]:
    kept: list[str] = []
    said: set[str] = set()
    for sentence in map(_plain, re.findall(r"[A-Z][^.!?]*(?=\.(?: |$))", " ".join(text.split()))):
        words = re.findall("[a-z]+", sentence.lower())
        stems = {re.sub(r"(ing|es|ed|s|e)$", "", word) for word in words if word not in _FILLER}
        out_of_place = _SIDE.search(sentence) if kept else _DEFINITION.match(sentence)
        doubtful = out_of_place or _GUESS.search(sentence) or _CUT_SHORT.search(sentence)
        if (doubtful and not kept) or len(" ".join([*kept, sentence]).split()) > _MOST_WORDS:
            break
        if not doubtful and len(stems - said) >= max(1, len(stems) / 3):
            kept.append(sentence)
            said |= stems
    return kept


def _plain(sentence: str) -> str:
    sentence = _FRAMING.sub("", _ASIDE.sub("", _OPENING.sub("", sentence)))
    sentence = _ON_A_SIDE.sub("", _BESIDE.sub("beside", _HAND.sub("", sentence)))
    return f"{sentence[0].upper()}{sentence[1:].rstrip(' ,')}."
