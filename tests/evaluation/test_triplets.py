import numpy as np
import pytest

from lil_tf.evaluation import triplets
from lil_tf.evaluation.triplets import find_triplets, rank_objects
from lil_tf.text.vocabulary import RESERVED, Vocabulary

pytestmark = pytest.mark.usefixtures("english")

VOCABULARY = Vocabulary((*RESERVED, "a", "man", "is", "riding", "horse", "bike", "holding"))


@pytest.mark.parametrize(
    ("caption", "expected"),
    [
        (
            "a small girl in the grass plays with fingerpaints",
            ["a girl in the grass", "a girl plays with fingerpaints"],
        ),
        (
            "an old man wearing a blue shirt is riding a young elephant",
            ["a man wearing a shirt", "a man riding an elephant"],
        ),
        (
            "the boy holds a ball and eats an apple",
            ["the boy holds a ball", "the boy eats an apple"],
        ),
        ("a woman who is holding a baby", ["a woman holding a baby"]),
        ("a dog is jumping out of the water", ["a dog jumping out of the water"]),
        ("he is holding it", []),
        ("", []),
    ],
)
def test_triplets_keep_subject_verb_and_articles_only(caption, expected):
    (found,) = find_triplets([caption.split()])
    assert [" ".join([*triplet.prompt, triplet.object]) for triplet in found] == expected


def test_each_object_is_ranked_under_its_own_photo_and_prompt(monkeypatch):
    monkeypatch.setattr(triplets, "_BATCH", 2)
    captions = [
        ["a man is riding a horse", "a man is riding a horse", "a man is holding a bike"],
        ["he is holding it"],
        ["a man is riding a horse", "a man is riding a camel"],
    ]
    likeliest = {
        (0, "a man riding a"): ["<end>", "horse"],
        (0, "a man holding a"): ["horse", "man", "bike"],
        (2, "a man riding a"): ["bike", "horse"],
    }

    def model(photos, prefixes):
        log_probs = np.full((len(photos), len(VOCABULARY)), -99.0)
        for row, photo, prefix in zip(log_probs, photos, prefixes, strict=True):
            words = likeliest[photo, " ".join(VOCABULARY.words[i] for i in prefix)]
            row[VOCABULARY.ids(words)] = -np.arange(len(words))
        return log_probs

    ranked = rank_objects([[c.split() for c in photo] for photo in captions], model, VOCABULARY)
    assert ranked[0][0] == {"subject": "man", "verb": "riding", "object": "horse", "rank": 1}
    assert [[t["rank"] for t in photo] for photo in ranked] == [[1, 3], [], [2, None]]


@pytest.mark.parametrize("log_prob", [-2.0, np.nan])
def test_a_model_that_knows_nothing_ranks_last(log_prob):
    ((triplet,),) = rank_objects(
        [[["a", "man", "is", "riding", "a", "horse"]]],
        lambda photos, _: np.full((len(photos), len(VOCABULARY)), log_prob),
        VOCABULARY,
    )
    assert triplet["rank"] == len(VOCABULARY) - len(RESERVED)
