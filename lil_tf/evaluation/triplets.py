"""Subject-verb-object prediction (Sec. 4.4.3): given the first two, where does the object rank?

`predict` stores `rank_objects`' answer in its results, so that scoring needs no model.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from lil_tf.evaluation.parsing import NOUN_TAGS, parse
from lil_tf.evaluation.tally import Tally, ratio
from lil_tf.text.vocabulary import RESERVED, UNKNOWN, Vocabulary

CUTOFFS = (1, 5, 10, 15, 20)
TRIPLET_METRICS = tuple(f"triplet_recall_{cutoff}" for cutoff in CUTOFFS)

_BATCH = 256


class Triplet(NamedTuple):
    subject: str
    verb: str  # "catches", "plays with", or just "in": the paper counts a preposition as one.
    object: str
    prompt: tuple[str, ...]  # Subject and verb, with the caption's articles: "a dog catches the".


def find_triplets(captions: Iterable[list[str]]) -> list[list[Triplet]]:
    """The triplets of each tokenised caption."""
    return [list(_triplets(tokens)) for tokens in parse(captions, dependencies=True)]


def rank_objects(
    references: Sequence[Sequence[list[str]]],
    next_word_log_probs: Callable[[Sequence[int], Sequence[Sequence[int]]], np.ndarray],
    vocabulary: Vocabulary,
) -> list[list[dict[str, Any]]]:
    """For each photo, the value of its result's "triplets" key.

    references: each photo's tokenised references (`Record.words`).
    next_word_log_probs: positions in `references` [N], word ids without START [N, any] -> [N, V]

    Rank 1 is the likeliest word of the vocabulary. An object outside it has rank None.
    """
    found = iter(find_triplets(words for photo in references for words in photo))
    photos = [dict.fromkeys(t for _ in photo for t in next(found)) for photo in references]
    questions = [
        (photo, triplet, target)
        for photo, triplets in enumerate(photos)
        for triplet in triplets
        if (target := vocabulary.ids([triplet.object])[0]) != UNKNOWN
    ]
    questions.sort(key=lambda question: len(question[1].prompt))  # Less padding in a batch.
    for start in range(0, len(questions), _BATCH):
        batch = questions[start : start + _BATCH]
        log_probs = next_word_log_probs(
            [photo for photo, _, _ in batch], [vocabulary.ids(t.prompt) for _, t, _ in batch]
        )
        for (photo, triplet, target), row in zip(batch, np.asarray(log_probs), strict=True):
            # Ties count against the model, or one that knows nothing would rank everything first.
            photos[photo][triplet] = int(np.sum(~(row[len(RESERVED) :] < row[target])))
    return [
        [
            {"subject": t.subject, "verb": t.verb, "object": t.object, "rank": rank}
            for t, rank in ranks.items()
        ]
        for ranks in photos
    ]


def triplet_tallies(photos: Sequence[Sequence[dict[str, Any]]]) -> dict[str, Tally]:
    ranks = [[triplet["rank"] or np.inf for triplet in photo] for photo in photos]
    return {
        metric: ratio([sum(r <= cutoff for r in photo) for photo in ranks], list(map(len, ranks)))
        for metric, cutoff in zip(TRIPLET_METRICS, CUTOFFS, strict=True)
    }


def _triplets(tokens: Any) -> Iterator[Triplet]:
    for target in tokens:
        if target.pos_ not in NOUN_TAGS or target.dep_ not in ("dobj", "pobj"):
            continue
        link = [target.head]
        while link[0].dep_ in ("prep", "agent", "dative"):  # "jumps out of" has two.
            link.insert(0, link[0].head)
        if link[0].pos_ in NOUN_TAGS:
            subject = link.pop(0)
        else:
            subject = _subject(link[0])
            link += [child for child in link[0].children if child.dep_ == "prt"]
        if link and subject is not None and subject.pos_ in NOUN_TAGS:
            verb = [token.lower_ for token in sorted(link, key=lambda token: token.i)]
            prompt = (*_article(subject), subject.lower_, *verb, *_article(target))
            yield Triplet(subject.lower_, " ".join(verb), target.lower_, prompt)


def _subject(verb: Any) -> Any:
    """Who does it: the verb's subject, the noun that it describes, or the main verb's subject."""
    for child in verb.children:
        if child.dep_ in ("nsubj", "nsubjpass") and child.tag_ not in ("WDT", "WP"):
            return child
    if verb.dep_ in ("acl", "relcl") or verb.head.pos_ in NOUN_TAGS:
        return verb.head
    return _subject(verb.head) if verb.dep_ in ("conj", "advcl", "xcomp") else None


def _article(noun: Any) -> list[str]:
    before = {child.lower_ for child in noun.lefts}
    if before & {"a", "an"}:  # Chosen afresh: without its adjective, "an old man" is "a man".
        return ["an" if noun.lower_[0] in "aeiou" else "a"]
    return ["the"] if "the" in before else []
