"""A model that says the same of every photo: "man" is likeliest, then "dog", then "runs"."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import log_softmax

from lil_tf.inference.decoder import Decoder
from lil_tf.inference.ensemble import Ensemble
from lil_tf.models.kinds import Kind
from lil_tf.settings import Decoding
from lil_tf.text.object_words import PERSON
from lil_tf.text.vocabulary import RESERVED, Vocabulary
from lil_tf.vision.labels import LABELS

LOGITS = {"man": 3.0, "dog": 2.5, "runs": 2.0, "a": 0.0, "the": 0.0}
DOG, UNLABELLED = LABELS.index("dog"), 0
TWO_WORDS = Decoding(beam_width=1, min_length=2, max_length=2)


def saying(model, logits, careful):
    model.word_scores.kernel.assign(0 * model.word_scores.kernel)
    model.word_scores.bias.assign(np.float32([0] * len(RESERVED) + [*logits.values()]))
    return Decoder(
        Ensemble([model], Vocabulary((*RESERVED, *logits)), kinds=[Kind().with_care(careful)])
    )


@pytest.mark.parametrize(
    ("careful", "expected"),
    [
        (False, ["man man"] * 4),
        (True, ["man runs", "dog runs", "runs dog", "man dog"]),
    ],
)
def test_it_shuns_repeats_and_what_the_detector_did_not_see(
    random_model, random_features, careful, expected
):
    model = random_model(words=len(RESERVED) + len(LOGITS))
    features = random_features([1, 1, 0, 1])
    features.labels[:, 0] = [PERSON, DOG, 0, UNLABELLED]
    found = saying(model, LOGITS, careful).decode(features, TWO_WORDS)
    assert [row.best.text for row in found] == expected
    overruled = saying(model, LOGITS, not careful).decode(
        features, replace(TWO_WORDS, careful=careful)
    )
    assert [row.best.text for row in overruled] == expected
    own = dict(zip([*RESERVED, *LOGITS], log_softmax([0] * 4 + [*LOGITS.values()]), strict=True))
    for row in found:  # The costs choose the caption, and are no part of its probability.
        tokens = [*row.best.text.split(), "<end>"]
        assert row.best.log_prob == pytest.approx(sum(map(own.get, tokens)), abs=1e-4)


@pytest.mark.parametrize("pair", [("hills", "hill"), ("bush", "bushes")])
def test_a_plural_repeats_its_singular(random_model, random_features, pair):
    logits = {pair[0]: 3.0, pair[1]: 2.5, "grow": 2.0, "a": 0.0, "the": 0.0}
    model = random_model(words=len(RESERVED) + len(logits))
    (found,) = saying(model, logits, True).decode(random_features([1]), TWO_WORDS)
    assert found.best.text == f"{pair[0]} grow"


@pytest.mark.parametrize(
    ("article", "noun", "expected"),
    [("a", "okapi", "an"), ("an", "unicorn", "a"), ("a", "hourglass", "an"), ("a", "fox", "a")],
)
def test_articles_may_be_made_to_agree(random_model, random_features, article, noun, expected):
    logits = {"a": 0.0, "an": 0.0, "the": 0.0, noun: 2.0} | {article: 3.0}
    plain = saying(random_model(words=len(RESERVED) + len(logits)), logits, False).ensemble
    kinds, once = [Kind(articles_agree=True)], replace(TWO_WORDS, no_repeat_ngram=1)
    decoder = Decoder(Ensemble(plain.models, plain.vocabulary, kinds=kinds))
    for prefix, first in ("", expected), (article, article):
        (found,) = decoder.decode(random_features([1]), replace(once, prefix=prefix))
        assert found.best.text == f"{first} {noun}"


def test_a_word_that_fits_the_photo_may_be_favoured(random_model, random_features):
    model, features = random_model(has_lexicon=True), random_features([1])
    for weight in model.lexicon.weights:
        weight.assign(0 * weight)
    # "man" fits at -1 deviation and "runs" at +1, so they cost 2.2 and 0.2. "dog" has no vector.
    signs = np.float32([0] * len(RESERVED) + [-1, 0, 1, 0, 0])
    model.lexicon.vectors.assign(signs[:, None] * features.image)
    plain = saying(model, LOGITS, False).ensemble
    decoder = Decoder(Ensemble(plain.models, plain.vocabulary, kinds=[Kind(misfit_cost=1.0)]))
    for careful, expected in (None, "dog runs"), (False, "man dog"):
        once = replace(TWO_WORDS, no_repeat_ngram=1, careful=careful)
        assert decoder.decode(features, once)[0].best.text == expected
