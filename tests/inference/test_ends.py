"""A model that says "dog" and would then end, whatever it sees."""

import numpy as np
import pytest

from lil_tf.inference.decoder import Decoder
from lil_tf.inference.ensemble import Ensemble
from lil_tf.models.kinds import Kind
from lil_tf.settings import Decoding
from lil_tf.text.vocabulary import RESERVED, Vocabulary

WORDS = Vocabulary((*RESERVED, "dog", "seen", "today"))
KINDS = [
    Kind("framed", opening="seen", last_word="today"),
    Kind("sure", min_length=3, sure_end=0.6),
    Kind("unsure", min_length=3, sure_end=0.8),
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
        ({"kind": "framed"}, "seen today"),
        ({"kind": "framed", "prefix": "dog"}, "dog today"),
        ({"kind": "framed", "ban": ["seen", "today"]}, "dog"),
        ({"kind": "framed", "max_length": 1}, "seen"),
        ({"kind": "sure"}, "dog"),
        ({"kind": "sure", "min_length": 2}, "dog dog"),
        ({"kind": "unsure"}, "dog dog dog"),
    ],
)
def test_a_kinds_ends_hold_unless_a_request_says_otherwise(
    decoder, random_features, asked, caption
):
    (found,) = decoder.decode(random_features([1]), Decoding(length_penalty=0, **asked))
    assert found.best.text == caption
