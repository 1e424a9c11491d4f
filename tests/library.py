"""A tiny run with a lexicon, in which axis i of a photo's vector is the i-th of THINGS."""

import numpy as np

from lil_tf.features import PhotoFeatures
from lil_tf.models.catalog import get_weights
from lil_tf.models.runs import Description, save_weights
from lil_tf.settings import Architecture
from lil_tf.text.vocabulary import RESERVED, Vocabulary

THINGS = ["fox", "waterfall", "puppy", "café", "idiot", "monkey", "running", "owl"]
PLURALS = {"foxes": "fox", "puppies": "puppy"}
SIZE = 64


def lexicon_run(folder, encoder=None, has_lexicon=True):
    """Its model likes all words alike, so the lexicon decides."""
    things = [*THINGS, *(f"thing{number}" for number in range(SIZE - len(THINGS)))]
    words = (*RESERVED, "a", "the", *things, *PLURALS)
    vocabulary = Vocabulary(words, nouns=frozenset(words[6:]) - {"running"})
    architecture = Architecture(hidden_size=4, has_lexicon=has_lexicon)
    description = Description(architecture, vocabulary, encoder, SIZE, 4, {})
    description.save(str(folder))
    weights = {name: np.zeros_like(old) for name, old in get_weights(description.build()).items()}
    weights["decoder.bias"][words.index("a")] = 0.1
    if has_lexicon:
        axes = np.eye(SIZE) - 1 / SIZE
        plurals = [0.9 * axes[things.index(word)] for word in PLURALS.values()]
        weights["lexicon.vectors"][6:] = [*axes, *plurals]
    save_weights(str(folder), weights)
    return str(folder)


def showing(inside=None, label=18, **strengths):
    """The features of a photo of these things, with one object of the detector's `label`."""

    def vector(own):
        return np.float32([own.get(thing, 0) for thing in THINGS] + [0] * (SIZE - len(THINGS)))

    box = np.float32([[0, 0, 1, 1]]), np.ones(1, np.float32), np.int32([label])
    return PhotoFeatures(vector(strengths), vector(inside or strengths)[None], *box)
