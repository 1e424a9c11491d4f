"""A model that says "dog" and would then end, whatever it sees."""

import numpy as np
import pytest

from lil_tf.features import unstack
from lil_tf.inference.decoder import Decoder
from lil_tf.inference.ensemble import Ensemble
from lil_tf.inference.grounding import Grounder
from lil_tf.models.kinds import Kind
from lil_tf.settings import Decoding
from lil_tf.text.style import Style
from lil_tf.text.vocabulary import RESERVED, Vocabulary

WORDS = Vocabulary((*RESERVED, "dog", "seen", "today"), Style(capitals=True, closing="."))
KINDS = [
    Kind("framed", opening="Seen, a dog: ", ending=" today!", lower_inside=True),
    Kind("sure", min_length=3, sure_end=0.6),
    Kind("unsure", min_length=3, sure_end=0.8, ending=" (today)"),
]


@pytest.fixture(scope="module")
def decoder(random_model):
    model = random_model(model="neuraltalk", words=len(WORDS))
    model.word_scores.kernel.assign(0 * model.word_scores.kernel)
    model.word_scores.bias.assign(np.log([1e-9, 1e-9, 0.7, 1e-9, 0.2, 0.04, 0.06]))
    return Decoder(Ensemble([model], WORDS, kinds=KINDS))


@pytest.mark.parametrize(
    ("asked", "caption"),
    [
        ({"kind": "framed"}, "Seen, a dog: dog today!"),
        ({"kind": "framed", "prefix": "My"}, "My dog today!"),
        ({"kind": "framed", "prepend": "#1", "append": "#2"}, "#1 Seen, a dog: dog today! #2"),
        ({"kind": "framed", "ban": ["TODAY"]}, "Dog."),
        ({"kind": "framed", "ban": ["okapi"]}, "Seen, a dog: dog today!"),
        ({"kind": "sure"}, "Dog."),
        ({"kind": "sure", "min_length": 2}, "Dog dog."),
        ({"kind": "unsure"}, "Dog dog dog (today)"),
    ],
)
def test_a_kinds_ends_hold_unless_a_request_says_otherwise(
    decoder, random_features, asked, caption
):
    (found,) = decoder.decode(random_features([1]), Decoding(length_penalty=0, **asked))
    assert found.best.text == caption


def test_a_words_place_is_inside_the_frame(decoder, random_features):
    features, decoding = random_features([0]), Decoding(length_penalty=0)
    (found,) = decoder.decode(features, decoding)
    (word,) = Grounder(decoder).words(*unstack(features), found, decoding)
    assert (word.text, word.start) == ("dog", len("Seen, a dog: "))
