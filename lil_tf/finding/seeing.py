"""The part of finding that runs the model."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice

import numpy as np

from lil_tf import storage
from lil_tf.errors import InputError
from lil_tf.features import PhotoFeatures, stack
from lil_tf.finding.space import Sights, Space
from lil_tf.inference.captioner import Captioner, Photos
from lil_tf.inference.keywords import NO_LEXICON
from lil_tf.models.catalog import get_weights, weights_digest
from lil_tf.models.runs import DESCRIPTION, WEIGHTS

_BATCH = 16


def files_of(captioner: Captioner) -> list[str]:
    return [storage.join(r.folder, file) for r in captioner.runs for file in (DESCRIPTION, WEIGHTS)]


@lru_cache(1)
def digest_of(captioner: Captioner) -> str:
    return "".join(weights_digest(get_weights(run.model)) for run in captioner.runs)


def empty_space(captioner: Captioner) -> tuple[Space, Sights]:
    """The run's words, and no photos."""
    lexicon, vocabulary = captioner.decoder.ensemble.lexicon, captioner.decoder.ensemble.vocabulary
    if lexicon is None:
        raise InputError(f"finding photos {NO_LEXICON}")
    words = np.where(vocabulary.is_content, vocabulary.words, "").tolist()
    space = Space.of(words, lexicon.vectors.numpy(), lexicon.centres.numpy()[0])
    return space, space.see(np.zeros([0, len(space.centre)]), np.zeros([0, len(words)]))


def see(captioner: Captioner, space: Space, features: Sequence[PhotoFeatures]) -> Sights:
    batch = stack(features)
    return space.see(batch.image, captioner.decoder.expected_words(batch))


def in_batches(captioner: Captioner, photos: Photos) -> Iterator[list[PhotoFeatures | str]]:
    """Each photo's features, or the reason why it has none."""
    encoded = captioner.encode(photos)
    while batch := list(islice(encoded, _BATCH)):
        yield batch
