"""What the tests of describing photos share: tiny random runs, one real encoder, real photos."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

from lil_tf.features import stack
from lil_tf.inference.decoder import Decoder
from lil_tf.inference.ensemble import Ensemble
from lil_tf.models.catalog import get_weights
from lil_tf.models.kinds import Kind
from lil_tf.models.runs import Description, load_run, save_weights
from lil_tf.settings import Architecture
from lil_tf.text.vocabulary import RESERVED, Vocabulary
from lil_tf.vision.encoder import Encoder
from lil_tf.vision.encoding import Encoding

WORDS = ("a", "the", "dog", "cat", "café", "runs", "sleeps", "狗", "<b>", "on", "grass", ".")
_SHARED_NETWORKS = property(cache(Encoder.networks.func))  # Equal encoders have one hash.
KINDS = ("caption", "description", "short", "long")


@cache
def _one(encoder):
    encoder.fetch()  # Now, so that no test's output has the notice of a first download.
    return encoder


def shared_encoder():
    return _one(Encoder("dinov2-small", precision="auto"))


@pytest.fixture(scope="module", autouse=True)
def one_encoder():
    """Loading and tracing the real encoder takes seconds, so every command gets the same one."""
    shared_encoder()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Encoder, "networks", _SHARED_NETWORKS)
        yield


def random_run(folder, encoder="dinov2-small", feature_size=384, seed=0, **architecture):
    """Saves a run whose captions depend on the image, the objects and the length asked for."""
    sizes = Architecture(hidden_size=16, **architecture)
    kinds = tuple(map(Kind, KINDS if sizes.length_classes else KINDS[:1]))
    words = Vocabulary(RESERVED + WORDS)
    description = Description(sizes, words, encoder, feature_size, 8, {}, kinds=kinds)
    description.save(str(folder))
    random, blank = np.random.default_rng(seed), get_weights(description.build())
    weights = {name: random.normal(size=old.shape) for name, old in blank.items()}
    if "inner.bias" in weights:  # Every object must count, not just the last one read.
        weights["inner.bias"] = np.repeat([0, 9, 9, 0], 16)  # Open forget and output gates.
        weights["inner.kernel"] *= 0.02
        weights["inner.recurrent_kernel"] *= 0.02
    weights["feature_scale"] = np.full((2, feature_size), feature_size**-0.5)
    save_weights(str(folder), weights)
    return str(folder)


def photo(name):
    """The path of one of scikit-image's photos."""
    return str(Path(pytest.importorskip("skimage.data").__file__).with_name(name))


@cache
def features_of(name):
    (features,) = Encoding(shared_encoder()).each([photo(name)])
    return features


def decoder_of(*folders):
    return Decoder(Ensemble.of([load_run(folder) for folder in folders]))


def letters(count):
    """A plain vocabulary with `count` ids in all."""
    return Vocabulary(RESERVED + tuple("abcdefghijklmnop"[: count - len(RESERVED)]))


def caption_of(decoder, name, decoding):
    return decoder.decode(stack([features_of(name)]), decoding)[0].best.text
