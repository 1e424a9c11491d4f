"""The lexicon against a NumPy reading of docs/model.md."""

import numpy as np
from numpy.testing import assert_allclose

from lil_tf.models.catalog import get_weights
from lil_tf.text.vocabulary import START


def test_the_logits_follow_the_equations(random_model, random_features):
    model, features = random_model(has_lexicon=True), random_features([3])
    model.lexicon.vectors.assign(model.lexicon.vectors * (np.arange(9) != 8)[:, None])
    weights = {name.removeprefix("lexicon."): own for name, own in get_weights(model).items()}
    vectors, words = weights["vectors"], [START, 5, 8, 5]

    def fit(vector, centre):
        products = vectors @ (vector / np.linalg.norm(vector) - weights["centres"][centre])
        return products / np.sqrt(np.mean(products[:8] ** 2))

    photo = fit(features.image[0], 0)
    best = np.max([fit(vector, 1) for vector in features.objects[0, :3]], axis=0)
    fits = np.array([photo, (photo - 2.5).clip(0), (best - 2.5).clip(0)])
    keys = weights["keys"] + 10 * vectors @ weights["to_key"]
    memory, state = model.start(features)
    for time, word in enumerate(words):
        logits, state = model.step(np.int32([word]), state, memory)
        hidden = state.hidden.numpy()[0]
        gates = hidden @ weights["gate_kernel"] / 4 + weights["gate_bias"]
        expected = hidden @ (weights["decoder.kernel"] + weights["to_output"] @ vectors.T)
        expected += weights["decoder.bias"] + gates[:3] @ fits
        for ago, said in enumerate(words[time:0:-1], 1):
            traits = [*keys[said], photo[said] / 2.5, 1]
            expected[said] += gates[3:] @ traits + weights["recency"][0, -ago]
        assert_allclose(logits[0], expected, rtol=1e-4, atol=1e-4)


def test_a_photo_of_nans_spoils_no_other(random_model, random_features):
    model, features = random_model(has_lexicon=True), random_features([2, 1])
    words = np.int32([[START, 4]] * 2)
    before = model((features, words))[0]
    features.image[1] = features.objects[1] = np.nan
    assert_allclose(model((features, words))[0], before, atol=1e-6)
