"""Leaves a description's optional parts out at random, so that silence competes with a guess.

If a colour is left out with chance p, a search says "red" only where its probability is over
p / (1 - p). spaCy's parser proposes the cuts. It errs, so a cut is made only if other descriptions
show that what remains is English: nobody writes "on a background", so "white" stays.
"""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from lil_tf.text.function_words import takes_an

# These are nearly always true, so a model would fill its descriptions with them.
_FILLER = re.compile(r" (It is|They are) seen [^.]*\.|(,? and (it |they )?(is|are)|,) seen [^.]*")
_LISTING = ("has", "have", "wears", "wear", "holds", "hold")
_POINTING = ("front", "back", "other", "same", "next", "middle", "second", "far", "several", "many")
_FEWEST_WORDS = 4
_MANY_NOUNS = 20  # An adjective with fewer is part of a name, as in "hot dog".
_OFTEN_BARE = 0.15
_CONTEXT = 3  # Words before a cut.
_WELL_KNOWN, _COMMON = 12, 200  # Uses.
_SELDOM = 0.015
_COUNTS = ("three", "four")
_END = "."

Span = range


class Sentence(NamedTuple):
    words: list[str]  # Each with the space that follows it.
    cuts: list[Span]
    needed: list[Span]  # One of these must stay, or the verb would have nothing to say.
    choices: list[Span]  # The items of a list, of which some stay.


class Thinner:
    def __init__(self, descriptions: Iterable[str]) -> None:
        import spacy

        parser = spacy.load("en_core_web_sm", exclude=["ner", "lemmatizer"])
        sentences = sorted({own for text in descriptions for own in sentences_of(text)})
        parsed = list(parser.pipe(sentences, batch_size=512))
        self._ngrams, self._bare, self._uses = Counter[Any](), Counter[Any](), Counter[Any]()
        self._nouns_of: dict[str, set[str]] = defaultdict(set)
        self._tags: dict[str, Counter[str]] = defaultdict(Counter)
        for sentence in parsed:
            self._count(sentence)
        self._sentences = {own.text: self._analysed(own) for own in parsed}

    def caption(self, description: str, chance: float, draw: random.Random) -> str:
        return self._thinned(sentences_of(description)[0], chance, draw)

    def subject(self, description: str) -> str:
        """Of "A red fox stands in deep snow", "A red fox". A verb stays if it has an object."""
        words = self._sentences[sentences_of(description)[0]].words
        tags = [self._usual_tag(word.strip().lower()) for word in words]
        ends = (
            at
            for at, (word, tag) in enumerate(zip(words, tags, strict=True))
            if word[0] in ",." or (tag in ("ADP", "SCONJ") and word != "of " and word[-1] == " ")
        )
        end = next(ends, len(words))
        while end and tags[end - 1] not in ("NOUN", "PROPN"):
            end -= 1
        return _written([*words[:end], _END] if end else words)

    def description(self, description: str, chance: float, draw: random.Random) -> str:
        kept = [self.caption(description, chance, draw)]
        for sentence in sentences_of(description)[1:]:
            thinned = self._thinned(sentence, chance, draw)
            kept.append(thinned if len(thinned.split()) >= _FEWEST_WORDS else sentence)
        return " ".join(kept)

    def _thinned(self, text: str, chance: float, draw: random.Random) -> str:
        words, cuts, needed, choices = self._sentences[text]
        made = [cut for cut in cuts if draw.random() < chance]
        if needed and all(own in made for own in needed):
            made.remove(needed[0])
        gone = {place for cut in made for place in cut}

        def kept(span: Span) -> list[str]:
            return [words[place] for place in span if place not in gone]

        if not choices:
            return _written(kept(range(len(words))))
        items = [own for own in choices if draw.random() >= chance] or [draw.choice(choices)]
        listed = kept(items[0])
        for number, item in enumerate(items[1:], 2):
            listed += ["and " if number == len(items) else ", ", *kept(item)]
        before, after = range(choices[0].start), range(choices[-1].stop, len(words))
        return _written(kept(before) + listed + kept(after))

    def _usual_tag(self, word: str) -> str:
        """The parser often takes "stands" for a noun, but not most of the time."""
        return self._tags[word].most_common(1)[0][0]

    def _count(self, sentence: Any) -> None:
        words = [_plain(token) for token in sentence]
        for size in range(1, _CONTEXT + 2):
            self._ngrams.update(zip(*(words[at:] for at in range(size)), strict=False))
        for token in sentence:
            self._tags[token.lower_][token.pos_] += 1
        for noun in (token for token in sentence if token.pos_ == "NOUN"):
            adjectives = [own for own in noun.lefts if own.dep_ == "amod"]
            self._uses[_setting(noun)] += 1
            self._bare[_setting(noun)] += not adjectives
            self._uses[noun.lower_] += 1
            for adjective in adjectives:
                self._nouns_of[adjective.lower_].add(noun.lower_)
                self._uses[adjective.lower_, noun.lower_, None] += 1

    def _analysed(self, sentence: Any) -> Sentence:
        words = [token.text_with_ws for token in sentence]
        roots = [token for token in sentence if token.dep_ == "ROOT"]
        if len(roots) > 1 or sentence[-1].text != _END:
            return Sentence(words, [], [], [])
        choices = _items(roots[0])
        phrases = [own for own in _phrases(sentence) if self._joins(sentence, own)]
        cuts = [*self._adjectives(sentence), *phrases]
        complements = [own for own in roots[0].rights if own.dep_ not in ("punct", "cc", "conj")]
        needed = [_span(own) for own in complements if roots[0].pos_ in ("VERB", "AUX")]
        return Sentence(words, cuts, needed, choices)

    def _adjectives(self, sentence: Any) -> Iterator[Span]:
        for token in sentence:
            noun = token.head
            if token.dep_ == "nummod" and token.lower_ in _COUNTS and token.i == 0:
                yield range(1)
            if token.dep_ != "amod" or noun.i < token.i or token.pos_ not in ("ADJ", "VERB"):
                continue
            if token.lower_ in _POINTING or _setting(noun)[0] in _LISTING[:4]:
                continue  # "It has fur" says nothing.
            general = len(self._nouns_of[token.lower_]) >= _MANY_NOUNS
            habitual = 2 * self._uses[token.lower_, noun.lower_, None] > self._uses[noun.lower_]
            bare = self._bare[_setting(noun)] > _OFTEN_BARE * self._uses[_setting(noun)]
            if (span := _span(token)).stop > noun.i:
                continue
            around = {own.text for own in sentence[max(span.start - 1, 0) : span.stop + 1]}
            tied = (around - {own.text for own in token.subtree}) & {"-", ",", "and"}
            if general and bare and not habitual and not tied and self._is_said(sentence, span):
                yield span

    def _is_said(self, sentence: Any, adjective: Span) -> bool:
        """Nobody writes "and a back." A rare noun has had no chance to show that it stands bare."""
        word, *after = map(_plain, sentence[adjective.stop : adjective.stop + 2])
        if adjective.start == 0 or self._ngrams[word,] < _COMMON:
            return True
        return self._ngrams[_plain(sentence[adjective.start - 1]), word, *after] > 0

    def _joins(self, sentence: Any, cut: Span) -> bool:
        """Whether the words on the two sides of a cut follow each other elsewhere."""
        if cut.start < 2 or cut.stop >= len(sentence):
            return False
        if (following := sentence[cut.stop]).text == "and" and following.head.dep_ != "ROOT":
            return False  # As in "A man in a coat and a cap".
        context = tuple(map(_plain, sentence[max(cut.start - _CONTEXT, 0) : cut.start]))
        (earlier, before), after = context[-2:], _plain(following)
        if after == _END and self._usual_tag(before) == "VERB":
            return False
        endings = (context[at:] for at in range(len(context)))
        known = [own for own in endings if self._ngrams[own] >= _WELL_KNOWN]
        if known and self._ngrams[*known[0], after] < _SELDOM * self._ngrams[known[0]]:
            return False  # As after "with its head" or "stand side".
        if sentence[cut.start - 1].pos_ == "NOUN" and not before.endswith("s"):
            return self._ngrams[before, after] > 0
        if after == _END:
            return self._ngrams[before, after] > 0.1 * self._uses[before] + 1
        return self._ngrams[earlier, before, after] > 0


def sentences_of(text: str) -> list[str]:
    parts = _FILLER.sub("", text).strip().split(f"{_END} ")
    return [f"{own.removesuffix(_END)}{_END}" for own in parts]


def _phrases(sentence: Any) -> Iterator[Span]:
    """Prepositional phrases and further clauses, with the comma and "and" before them."""
    for token in sentence:
        place = token.dep_ == "prep" and token.lower_ not in ("of", "to", "from", "like", "as")
        clause = token.dep_ in ("advcl", "acl", "relcl") or (
            token.dep_ == "conj" and token.head.dep_ == "ROOT" and token.pos_ in ("VERB", "AUX")
        )
        if (place or clause) and token.head.i < token.i:
            start, stop = _span(token).start, min(_span(token).stop, len(sentence) - 1)
            while sentence[start - 1].text in (",", "and"):
                start -= 1
            # A phrase may have been given the end of a list that began before it.
            in_list = "," in sentence[:start].text.rpartition(" and ")[2]
            if not (in_list and "and" in sentence[start:stop].text.split()):
                yield range(start, stop)


def _items(verb: Any) -> list[Span]:
    """Of "It has orange fur, a white chest and a bushy tail"."""
    listed = [own for own in verb.rights if own.dep_ == "dobj" and verb.lower_ in _LISTING]
    if not listed or not listed[0].conjuncts:
        return []
    nouns, sentence = sorted([listed[0], *listed[0].conjuncts]), verb.doc
    starts = [noun.left_edge.i for noun in nouns]
    stops = [start - 1 - (sentence[start - 2].text == ",") for start in starts[1:]]
    parted = all(sentence[start - 1].text in (",", "and") for start in starts[1:])
    if not parted or any(noun.pos_ != "NOUN" or not noun.n_lefts for noun in nouns):
        return []
    return list(map(range, starts, [*stops, nouns[-1].right_edge.i + 1]))


def _span(token: Any) -> Span:
    return range(token.left_edge.i, token.right_edge.i + 1)


def _plain(token: Any) -> str:
    return "a" if token.lower_ == "an" else token.lower_


def _setting(noun: Any) -> tuple[str, str]:
    """A noun, and the word that governs it: "shirt" is often bare, but seldom after "wears"."""
    if noun.dep_ == "conj" and noun.head.pos_ == "NOUN":
        return _setting(noun.head)[0], noun.lower_
    return noun.head.lower_ if noun.dep_ in ("pobj", "dobj") else "", noun.lower_


def _written(words: Sequence[str]) -> str:
    text = ""
    for word, following in zip(words, [*words[1:], ""], strict=True):
        if word.lower() in ("a ", "an "):
            word = "an " if takes_an(following.lower()) else "a "
        if word[0] in ",.":
            text = text.rstrip()
        elif word == "and ":
            text = f"{text.rstrip()} "
        text += word
    return text[0].upper() + text[1:]
