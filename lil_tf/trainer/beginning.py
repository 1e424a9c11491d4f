"""Where a run begins: its description and first weights, new or taken from another run."""

from collections import Counter
from dataclasses import asdict, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from lil_tf.data.records import Records
from lil_tf.errors import InputError
from lil_tf.models.calibration import Calibration
from lil_tf.models.catalog import Weights, get_weights, weights_digest
from lil_tf.models.runs import Description, Run
from lil_tf.settings import Architecture, Training, flag_of
from lil_tf.text.vocabulary import END, UNKNOWN, Vocabulary
from lil_tf.trainer.objectives import LengthBounds

_SURVEYED_PHOTOS = 8192
_FEATURE_DEVIATION = 0.7
_EMBEDDINGS = ("words", "labels")
_EMBEDDING_GAIN = 6  # Smaller words and labels are drowned out by the features, for epochs.


class Beginning(NamedTuple):
    description: Description
    weights: Weights
    bounds: LengthBounds
    parent_calibration: Calibration | None


def begin(
    records: Records, architecture: Architecture, settings: Training, parent: Run | None
) -> Beginning:
    lengths, words, mean, deviation = _survey(records)
    short, long = np.quantile(lengths, [0.25, 0.8], method="nearest")
    bounds = LengthBounds(int(short), int(max(long, short + 1)))
    if parent:
        parent.check_features(records, records.folder)
        # No weight depends on `careful`.
        kept = replace(parent.architecture, careful=architecture.careful)
        if changes := differences(asdict(kept), asdict(architecture)):
            raise InputError(f"--init-from keeps its run's architecture, which has {changes}")
    description = Description(
        architecture=architecture,
        vocabulary=parent.vocabulary.extended(records.vocabulary) if parent else records.vocabulary,
        encoder=records.encoder,
        encoder_digest=records.encoder_digest,
        feature_size=records.feature_size,
        max_length=max(*lengths, parent.max_length if parent else 0),
        training={
            **asdict(settings),
            "records": records.source,
            "init_from": weights_digest(get_weights(parent.model)) if parent else None,
        },
    )
    weights = get_weights(description.build(seed=settings.seed))
    if parent:
        weights = _inherited(get_weights(parent.model), weights)
    else:
        weights |= {name: _EMBEDDING_GAIN * weights[name] for name in weights.keys() & _EMBEDDINGS}
        weights["decoder.bias"] = _log_frequencies(description.vocabulary, words, len(lengths))
        if architecture.standardize:
            weights |= {"feature_mean": mean, "feature_scale": _FEATURE_DEVIATION / deviation}
    if architecture.length_classes:
        weights["long_length"] = np.array(bounds.long - 1, np.float32)
    return Beginning(description, weights, bounds, parent.calibration if parent else None)


def differences(before: dict[str, object], now: dict[str, object]) -> str:
    return ", ".join(
        f"{flag_of(name)} {before[name]} (not {value})"
        for name, value in now.items()
        if before.get(name, value) != value
    )


def _survey(records: Records) -> tuple[list[int], Counter[str], np.ndarray, np.ndarray]:
    """Caption lengths, word counts, and the mean and deviation [2, D] of images and of objects."""
    lengths, words = list[int](), Counter[str]()
    counts, sums = np.zeros((2, 1)), np.zeros((2, 2, records.feature_size))
    for record in islice(records.read("train"), _SURVEYED_PHOTOS):
        lengths += map(len, record.words)
        words.update(word for caption in record.words for word in caption)
        for kind, vectors in enumerate([record.features.image[None], record.features.objects]):
            vectors = vectors.astype(np.float64)
            counts[kind] += len(vectors)
            sums[:, kind] += vectors.sum(axis=0), np.square(vectors).sum(axis=0)
    mean, mean_square = sums / counts.clip(1)
    variance = (mean_square - mean**2).clip(0)
    # A dimension that hardly varies here must not become huge on a photo where it does.
    floor = 0.01 * variance.mean(axis=1, keepdims=True)
    deviation = np.where(floor > 1e-12, np.sqrt(np.maximum(variance, floor)), 1)
    return lengths, words, mean.astype(np.float32), deviation.astype(np.float32)


def _log_frequencies(vocabulary: Vocabulary, words: Counter[str], captions: int) -> np.ndarray:
    """The softmax starts with these. Adam would take a thousand steps to move its bias so far."""
    counts = np.ones(len(vocabulary))
    np.add.at(counts, [END, *vocabulary.ids(words)], [captions, *words.values()])
    counts[vocabulary.is_gap | vocabulary.is_mark] = counts.mean()  # These are not counted.
    return (np.log(counts) - np.log(counts).mean()).astype(np.float32)


def _inherited(old: Weights, fresh: Weights) -> Weights:
    """Old words keep their weights. New ones start near the unknown word, which they were."""
    weights = dict(old)
    for name, axis in (("words", 0), ("decoder.kernel", 1), ("decoder.bias", 0)):
        new = np.arange(old[name].shape[axis], fresh[name].shape[axis])
        added = old[name].take([UNKNOWN], axis) + fresh[name].take(new, axis)
        if name == "decoder.bias":  # Together they get the unknown word's probability.
            added -= np.log(max(len(new), 1), dtype=np.float32)
        weights[name] = np.concatenate([old[name], added], axis)
    return weights
