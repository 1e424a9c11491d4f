"""Where a run begins: its description and first weights, new or taken from another run."""

import logging
from collections import Counter
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np

from lil_tf.data.records import Records
from lil_tf.errors import InputError
from lil_tf.models.calibration import Calibration
from lil_tf.models.catalog import Weights, get_weights, weights_digest
from lil_tf.models.kinds import LONG, LONG_PENALTY, SHORT, Kind
from lil_tf.models.runs import Description, Run
from lil_tf.models.verifier import Verifier
from lil_tf.models.word_vectors import WordVectors
from lil_tf.settings import (
    DESCRIPTION_KIND,
    FINE_TUNING,
    PLAIN_KIND,
    Architecture,
    Training,
    flag_of,
)
from lil_tf.text.vocabulary import END, UNKNOWN, Vocabulary
from lil_tf.trainer.objectives import LengthClasses
from lil_tf.trainer.survey import CaptionSurvey, survey_captions, survey_features

WORD_AXES = {
    "words": 0,
    "decoder.kernel": 1,
    "decoder.bias": 0,
    "lexicon.keys": 0,
    "lexicon.vectors": 0,
}
_FEATURE_DEVIATION = 0.7
_NEW_WORD_GAIN, _CODE_GAIN = 20, 100  # Of the learning rate.
_APART = 3  # A new kind whose code is nearer to the usual one seeps into it.
_EMBEDDINGS = ("words", "labels")
_EMBEDDING_GAIN = 6  # Smaller words and labels are drowned out by the features, for epochs.
_COMMON = 50  # A word that is seen far less often begins as its lexicon vector alone.
_DESCRIPTION_NGRAM = 4  # A long search would say one sentence over and over.


class Beginning(NamedTuple):
    description: Description
    weights: Weights
    lengths: LengthClasses
    parent_calibration: Calibration | None
    verifier: Verifier | None = None
    gains: Weights | None = None  # Factors of the learning rate.


def begin(
    records: Records,
    architecture: Architecture,
    settings: Training,
    parent: Run | None,
    lexicon: WordVectors | None = None,
) -> Beginning:
    if parent:
        parent.check_features(records, records.folder)
        if changes := differences(asdict(parent.architecture), asdict(architecture)):
            raise InputError(f"--init-from keeps its run's architecture, which has {changes}")
    if lexicon and lexicon.vectors.shape[1] != records.feature_size:
        raise InputError(
            f"--lexicon has vectors of size {lexicon.vectors.shape[1]}, but {records.folder} has "
            f"features of size {records.feature_size}. Both must come from one encoder."
        )
    captions = survey_captions(records)
    lengths = [length for own in captions.lengths.values() for length in own]
    kinds, classes = _kinds(captions, parent), _bounds(captions.lengths.get(PLAIN_KIND, lengths))
    if architecture.length_classes and kinds[0].name == PLAIN_KIND in captions.lengths:
        kinds, classes = _with_length_classes(kinds, classes, captions)
    if penalty := settings.repetition_penalty:
        kinds = tuple(replace(kind, repetition_penalty=penalty) for kind in kinds)
    vocabulary = parent.vocabulary.extended(records.vocabulary) if parent else records.vocabulary
    if lexicon:
        nouns = lexicon.nouns.intersection(vocabulary.words)
        vocabulary = replace(vocabulary, nouns=vocabulary.nouns | nouns)
    description = Description(
        architecture=architecture,
        vocabulary=vocabulary,
        encoder=records.encoder,
        encoder_digest=records.encoder_digest,
        detector_size=records.detector_size,
        feature_size=records.feature_size,
        max_length=max(*lengths, parent.max_length if parent else 0),
        kinds=kinds,
        training={
            **asdict(settings),
            "records": records.source,
            "init_from": weights_digest(get_weights(parent.model)) if parent else None,
            "lexicon": lexicon and weights_digest({"": lexicon.vectors}),
        },
    )
    weights = get_weights(description.build(seed=settings.seed))
    if lexicon:
        weights["lexicon.vectors"] = lexicon.of(vocabulary.words)
    if not parent:
        weights = _from_scratch(weights, description, records, captions)
        return Beginning(description, weights, classes, None)
    weights = _inherited(parent, weights, kinds)
    gains = _gains(weights, len(parent.vocabulary), settings.learning_rate)
    verifier = parent.verifier and parent.verifier.for_words(len(vocabulary))
    return Beginning(description, weights, classes, parent.calibration, verifier, gains)


def differences(before: dict[str, object], now: dict[str, object]) -> str:
    return ", ".join(
        f"{flag_of(name.removeprefix('has_'))} {before[name]} (not {value})"
        for name, value in now.items()
        if before.get(name, value) != value
    )


def _bounds(lengths: list[int]) -> LengthClasses:
    short, long = np.quantile(lengths, [0.25, 0.8], method="nearest")
    return LengthClasses(int(short), int(max(long, short + 1)))


def _kinds(captions: CaptionSurvey, parent: Run | None) -> tuple[Kind, ...]:
    """A parent's come first. Then plain captions, the commonest others, and descriptions.

    Short and long come last, where runs of earlier versions have theirs.
    """
    lengths = captions.lengths
    kinds = {
        kind.name: replace(kind, max_length=kind.max_length or parent.max_length)
        for kind in (parent.kinds if parent else ())
        if parent
    }
    order = sorted(
        lengths, key=lambda k: (k != PLAIN_KIND, k == DESCRIPTION_KIND, -len(lengths[k]))
    )
    for name in order:
        new = Kind(name, no_repeat_ngram=_DESCRIPTION_NGRAM * (name == DESCRIPTION_KIND))
        kind = kinds.get(name, new)
        # What suited the parent's captions must not hold these to a length that they lack.
        fewest = min(kind.min_length, *lengths[name])
        most = max(kind.max_length, *lengths[name])
        # Nor may its verifier, which never saw such text, steer these or cut them short.
        unverified = replace(kind, risk_weight=0.0, min_confidence=0.0)
        unframed = replace(unverified, opening="", ending="", lower_inside=False)
        kinds[name] = replace(unframed, min_length=fewest, max_length=most)
    if (usual := next(iter(kinds))) not in lengths:
        logging.getLogger("lil_tf").warning(
            f"Warning: no caption here is of the run's usual kind, {usual}. Ask for what it "
            f"learns now with --kind {order[0]}."
        )
    first, *others = kinds.values()
    return first, *sorted(others, key=lambda kind: (kind.name == LONG, kind.name == SHORT))


def _with_length_classes(
    kinds: tuple[Kind, ...], classes: LengthClasses, captions: CaptionSurvey
) -> tuple[tuple[Kind, ...], LengthClasses]:
    """Short and long are learnt from plain captions, unless there are captions of those kinds."""
    # The code chooses what is said. Left alone, a search would stop at its first chance.
    long = replace(
        kinds[0], name=LONG, min_length=classes.long - 1, repetition_penalty=LONG_PENALTY
    )
    derived = {
        kind.name: kind
        for kind in (replace(kinds[0], name=SHORT), long)
        if kind.name not in captions.lengths
    }
    named = {kind.name: kind for kind in kinds} | derived
    codes = (list(named).index(name) * (name in derived) for name in (SHORT, LONG))
    return tuple(named.values()), LengthClasses(classes.short, classes.long, *codes)


def _from_scratch(
    weights: Weights, description: Description, records: Records, captions: CaptionSurvey
) -> Weights:
    features, vocabulary = survey_features(records), description.vocabulary
    counts = _counts(vocabulary, captions.words, sum(map(len, captions.lengths.values())))
    weights |= {name: _EMBEDDING_GAIN * weights[name] for name in weights.keys() & _EMBEDDINGS}
    if "codes" in weights:  # Length classes begin alike, and other kinds apart.
        apart = [kind.name in captions.lengths for kind in description.kinds[1:]]
        weights["codes"] *= np.where([False, *apart], _EMBEDDING_GAIN, 1)[:, None]
    # Adam would take a thousand steps to move the softmax's bias so far.
    weights["decoder.bias"] = (np.log(counts) - np.log(counts).mean()).astype(np.float32)
    if description.architecture.standardize:
        weights["feature_mean"] = features.mean
        weights["feature_scale"] = _FEATURE_DEVIATION / features.deviation
    if description.architecture.has_lexicon:
        weights["lexicon.centres"] = features.mean_direction
        own = np.where(weights["lexicon.vectors"].any(axis=1), counts / (counts + _COMMON), 1)
        weights["words"] *= own[:, None]
        weights["decoder.kernel"] *= own
    return weights


def _counts(vocabulary: Vocabulary, words: Counter[str], captions: int) -> np.ndarray:
    counts = np.ones(len(vocabulary))
    np.add.at(counts, [END, *vocabulary.ids(words)], [captions, *words.values()])
    counts[vocabulary.is_gap | vocabulary.is_mark] = counts.mean()  # These are not counted.
    return counts


def _inherited(parent: Run, fresh: Weights, kinds: tuple[Kind, ...]) -> Weights:
    """Old words keep their weights. New ones start near the unknown word, which they were."""
    weights = dict(old := get_weights(parent.model))
    for name in WORD_AXES.keys() & old.keys():
        axis = WORD_AXES[name]
        new = np.arange(old[name].shape[axis], fresh[name].shape[axis])
        added = old[name].take([UNKNOWN], axis) + fresh[name].take(new, axis)
        if name == "decoder.bias":  # Together they get the unknown word's probability.
            added -= np.log(max(len(new), 1), dtype=np.float32)
        weights[name] = np.concatenate([old[name], added], axis)
    if "codes" in fresh:  # A new kind starts near the usual one.
        codes = old.get("codes", 0 * fresh["codes"][:1])
        known = dict(zip((kind.name for kind in parent.kinds), codes, strict=True))
        pairs = zip(kinds, fresh["codes"], strict=True)
        weights["codes"] = np.array(
            [known.get(kind.name, codes[0] + _APART * own) for kind, own in pairs]
        )
    return weights


def _gains(weights: Weights, inherited_words: int, rate: float) -> Weights:
    """New words and control codes have far to go, and disturb nothing else on their way."""
    # They are already as fast as is stable, so a higher rate only lets the rest catch up.
    share = FINE_TUNING["learning_rate"] / max(rate, FINE_TUNING["learning_rate"])
    of_words, of_codes = (max(gain * share, 1) for gain in (_NEW_WORD_GAIN, _CODE_GAIN))
    gains = {"codes": np.array(of_codes, np.float32)}
    for name in WORD_AXES.keys() & weights.keys():
        axis, shape = WORD_AXES[name], weights[name].shape
        own = np.where(np.arange(shape[axis]) < inherited_words, 1, of_words).astype(np.float32)
        gains[name] = np.expand_dims(own, [other for other in range(len(shape)) if other != axis])
    return gains
