"""Every metric of every system, on all, long and short descriptions, with intervals."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np

from lil_tf.captions.results import Result
from lil_tf.errors import InputError
from lil_tf.evaluation import overlap, truthfulness
from lil_tf.evaluation.matching import Matched
from lil_tf.evaluation.meteor import meteor
from lil_tf.evaluation.nouns import NOUN_METRICS, find_nouns, noun_tallies, repeat_rate
from lil_tf.evaluation.tally import Estimate, Tally, estimate, ratio, resample
from lil_tf.evaluation.tokenizer import tokenize_for_scoring
from lil_tf.evaluation.triplets import TRIPLET_METRICS, triplet_tallies

STANDARD_METRICS = ("Bleu_1", "Bleu_2", "Bleu_3", "Bleu_4", "METEOR", "ROUGE_L", "CIDEr")
TRUTH_METRICS = (*truthfulness.CONTENT_METRICS, *truthfulness.INVENTION_METRICS)
CONFIDENCE_METRICS = ("CIDEr_least_sure", "CIDEr_surest")
_METRICS = (
    *(*STANDARD_METRICS, "length", "distinct"),
    *(*TRUTH_METRICS, *CONFIDENCE_METRICS, *NOUN_METRICS, *TRIPLET_METRICS),
)
_REFERENCE_METRICS = ("length", "noun_repeat_rate")

Scores = dict[str, dict[str, Estimate | None]]  # By subset, then metric. None: not computed.
_Draws = dict[str, dict[str, np.ndarray]]  # The same, as scores under `resample`'s weights.


@dataclass(frozen=True)
class Texts:
    """Tokenised for scoring, photo by photo."""

    references: list[list[str]]
    systems: dict[str, list[str]]
    tokenizer: str


@dataclass(frozen=True)
class Comparison:
    matched: Matched
    texts: Texts
    long_above: float
    subsets: dict[str, np.ndarray]  # [N] bool
    scores: dict[str, Scores]  # By system.
    differences: dict[str, dict[str, Scores]]  # A system minus each earlier one.
    references: Scores
    photo_cider: dict[str, np.ndarray]  # [N] by system; empty if CIDEr is undefined.
    tallies: dict[str, dict[str, Tally]]  # By system, then metric.
    missing: dict[str, str]  # What could not be computed, and why.

    @property
    def counts(self) -> dict[str, int]:
        return {subset: int(chosen.sum()) for subset, chosen in self.subsets.items()}

    def as_json(self) -> dict[str, Any]:
        first = next(iter(self.scores.values()))
        return {
            **{
                subset: {name: (s := scores[name]) and s.value for name in STANDARD_METRICS}
                for subset, scores in first.items()
            },
            "photos": self.counts,
            "long_above": self.long_above,
            "tokenizer": self.texts.tokenizer,
            "missing": self.missing,
            "warnings": self.matched.warnings,
            "references": _plain(self.references),
            "results": _plain(self.scores),
            "differences": _plain(self.differences),
        }


def compare(matched: Matched, *, long_above: float | None, with_meteor: bool) -> Comparison:
    """A photo is long if its references average over `long_above` words; None means the median."""
    texts = _tokenize(matched)
    tallies, reference_tallies, missing = _count(matched, texts, with_meteor)
    lengths = np.divide(*reference_tallies["length"].counts.T)
    threshold = float(np.median(lengths)) if long_above is None else long_above
    long = lengths > threshold
    subsets = {"all": np.ones_like(long), "long": long, "short": ~long}

    draws: dict[str, _Draws] = {name: {subset: {} for subset in subsets} for name in tallies}
    reference_draws: _Draws = {subset: {} for subset in subsets}
    photo_cider = {}
    for subset, chosen in subsets.items():
        if not chosen.any():
            missing[f"Scores on {subset}"] = "no photo is in this subset; try --long-above median"
            continue
        weights = resample(chosen)
        if chosen.sum() == 1:
            missing[f"CIDEr on {subset}"] = "it is undefined for one photo"
            weights, cider = weights[:1], {}  # Resampling one photo says nothing of the spread.
        else:
            rows = overlap.cider(list(texts.systems.values()), texts.references, chosen)
            cider = dict(zip(tallies, rows, strict=True))
        if subset == "all":
            photo_cider = cider
        reference_draws[subset] = _draw(reference_tallies, weights)
        for name, own in tallies.items():
            if cider:
                quarters = _by_confidence(matched.systems[name], cider[name], chosen)
                own = own | {"CIDEr": ratio(cider[name]), **quarters}
            draws[name][subset] = _draw(own, weights)
            # Resampling repeats photos, so this share has no bootstrap interval.
            distinct = {texts.systems[name][photo] for photo in chosen.nonzero()[0]}
            draws[name][subset]["distinct"] = np.array([len(distinct) / chosen.sum()])

    names = list(draws)
    return Comparison(
        matched=matched,
        texts=texts,
        long_above=threshold,
        subsets=subsets,
        scores={name: _estimates(draws[name], _METRICS) for name in names},
        differences={
            name: {other: _difference(draws[name], draws[other]) for other in names[:position]}
            for position, name in enumerate(names)
            if position
        },
        references=_estimates(reference_draws, _REFERENCE_METRICS),
        photo_cider=photo_cider,
        tallies=tallies,
        missing=missing,
    )


def _tokenize(matched: Matched) -> Texts:
    references = [photo.references for photo in matched.photos]
    captions = [[result["caption"] for result in own] for own in matched.systems.values()]
    tokenized = tokenize_for_scoring(list(chain(*references, *captions)))
    lines = iter(tokenized.captions)
    return Texts(
        references=[list(islice(lines, len(texts))) for texts in references],
        systems={name: list(islice(lines, len(references))) for name in matched.systems},
        tokenizer=tokenized.tokenizer,
    )


def _count(
    matched: Matched, texts: Texts, with_meteor: bool
) -> tuple[dict[str, dict[str, Tally]], dict[str, Tally], dict[str, str]]:
    """Each system's tallies, the references' tallies, and the reasons for those left out."""
    references, systems = texts.references, list(texts.systems.values())
    tallies = overlap.bleu(systems, references)
    for own, captions, rouge in zip(
        tallies, systems, overlap.rouge(systems, references), strict=True
    ):
        own.update(ROUGE_L=rouge, length=_mean_length([caption] for caption in captions))
    reference_tallies = {"length": _mean_length(references)}
    missing = {}

    named, detected = truthfulness.labels_in(references), [p.labels for p in matched.photos]
    for own, captions in zip(tallies, systems, strict=True):
        own.update(truthfulness.content_tallies(captions, references))
        if any(named):
            own.update(truthfulness.invention_tallies(captions, named, detected))
        if any(named) and not matched.detected:
            del own["chair_i"], own["chair_s"]
    if not any(named):
        missing["Invented objects"] = "no reference names one of COCO's objects in English"
    elif not matched.detected:
        missing["CHAIR-i and CHAIR-s"] = "they need the detections in prepared records"

    try:
        if not with_meteor:
            raise InputError("left out by --no-meteor")
        for own, tally in zip(tallies, meteor(systems, references), strict=True):
            own["METEOR"] = tally
    except InputError as error:
        missing["METEOR"] = str(error)

    try:
        nouns = find_nouns(chain(*references, *systems))
    except InputError as error:
        missing["Noun scores"] = str(error)
    else:
        truths = [[nouns[text] for text in photo] for photo in references]
        reference_tallies["noun_repeat_rate"] = repeat_rate(truths)
        for own, captions in zip(tallies, systems, strict=True):
            own.update(noun_tallies([nouns[caption] for caption in captions], truths))

    unranked = []
    for own, (name, results) in zip(tallies, matched.systems.items(), strict=True):
        if all("triplets" in result for result in results):
            own.update(triplet_tallies([result["triplets"] for result in results]))
        else:
            unranked.append(name)
    if unranked:
        missing["Triplet recall"] = f"{', '.join(unranked)} did not come from predict --triplets"
    return dict(zip(texts.systems, tallies, strict=True)), reference_tallies, missing


def _by_confidence(
    results: list[Result], cider: np.ndarray, chosen: np.ndarray
) -> dict[str, Tally]:
    """CIDEr of the quarters of the chosen photos that a system is least and most sure of."""
    sureness = [result.get("confidence") for result in results]
    size = int(chosen.sum()) // 4
    if not size or not all(isinstance(value, int | float) for value in sureness):
        return {}
    ranked = [photo for photo in np.argsort(np.array(sureness), kind="stable") if chosen[photo]]
    masks = (np.isin(np.arange(len(cider)), part) for part in (ranked[:size], ranked[-size:]))
    return {name: ratio(cider * m, m) for name, m in zip(CONFIDENCE_METRICS, masks, strict=True)}


def _mean_length(photos: Iterable[list[str]]) -> Tally:
    words = [[len(text.split()) for text in photo] for photo in photos]
    return ratio(list(map(sum, words)), list(map(len, words)))


def _draw(tallies: Mapping[str, Tally], weights: np.ndarray) -> dict[str, np.ndarray]:
    return {metric: tally.scores(weights) for metric, tally in tallies.items()}


def _estimates(draws: _Draws, metrics: Iterable[str]) -> Scores:
    return {
        subset: {name: estimate(own[name]) if name in own else None for name in metrics}
        for subset, own in draws.items()
    }


def _difference(ours: _Draws, theirs: _Draws) -> Scores:
    """Paired, since both were scored on the same draws of photos."""
    gaps = {
        subset: {name: own[name] - theirs[subset][name] for name in own.keys() & theirs[subset]}
        for subset, own in ours.items()
    }
    return _estimates(gaps, _METRICS)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return value and value._asdict()
