import pytest

from lil_tf.text.object_words import labels_named, mentions
from lil_tf.vision.labels import LABELS


def test_each_label_names_its_own_id():
    for number, label in enumerate(LABELS):
        assert labels_named(label.split()) == ({number} if label else set())


@pytest.mark.parametrize(
    ("caption", "labels"),
    [
        ("Two Women and their puppies on benches", "person, dog, bench"),
        ("a man's knives", "person, knife"),
        ("hot dogs beside teddy bears", "hot dog, teddy bear"),
        ("a dog eats a hot dog", "dog, hot dog"),
        ("a baby elephant and a passenger train", "elephant, train"),
        ("a baby in a bed", "person, bed"),
        ("a couple of buses at a train station", "bus"),
        ("an orange cat", "cat"),
        ("an orange and white cat", "cat"),
        ("an apple and an orange", "apple, orange"),
        ("blue skies over a toilet bowl", "toilet"),
        ("a bike", ""),
        ("", ""),
    ],
)
def test_names(caption, labels):
    assert {LABELS[label] for label in labels_named(caption.split())} == set(
        filter(None, labels.split(", "))
    )


def test_a_word_of_two_meanings_is_one_mention_of_either():
    (found,) = mentions(["a", "bike"])
    assert {LABELS[label] for label in found.labels} == {"bicycle", "motorcycle"}
