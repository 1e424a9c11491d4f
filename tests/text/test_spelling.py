from collections import Counter

import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from lil_tf.text.spelling import Speller
from lil_tf.text.style import learn_style
from lil_tf.text.vocabulary import END, Vocabulary
from lil_tf.text.words import tokenize

STYLED = [
    "A dog meets Dr. O’Neil in New York, by a NASA van.",
    'The sign says "STOP!" (twice)...',
    "iPhone, dog and Dog: 3.5 km — 2×2",
    "Ein Hund, z. B. ein Dackel, läuft.",
    "1boy, red_helmet, :d",
    "一只狗在跑，旁边有“小猫”。",
    "东京 Tower 的夜景！",
    "¿Собака бежит? Да ❤️ 👩‍👧",
    "a dog at example.com",
]


def vocabulary_of(captions, faithful=True):
    words = Counter(word for row in tokenize(captions) for word in row)
    plain = Vocabulary.from_counts(words, 1)
    return plain.styled(*learn_style(captions, plain, faithful, 1))


def tokens(vocabulary, caption):
    (ids,) = Speller(vocabulary).read(tf.constant([caption])).to_list()
    return [vocabulary.words[index] for index in ids]


def rewritten(vocabulary, captions, prefix=""):
    speller, rows = Speller(vocabulary), len(captions)
    ids = tf.concat([speller.read(tf.constant(captions)), [[END]] * rows], 1).to_tensor()
    prefixes = tf.fill([rows], prefix)
    given = tf.cast(speller.read(prefixes, whole=False).row_lengths(), tf.int32)
    return [text.decode() for text in speller.write(ids[:, None], prefixes, given)[:, 0].numpy()]


@pytest.mark.parametrize("captions", [STYLED, *([caption] for caption in STYLED)])
def test_captions_come_back_letter_for_letter(captions):
    assert rewritten(vocabulary_of(captions), captions) == captions


PIECES = [*"aAb狗1 ,.!?。_-'\"(é", "Dog", "dog ", "DOG", ". ", ", "]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=10).map(" ".join), min_size=1))
def test_any_captions_come_back(endings):
    captions = [" ".join(f"dog{ending}".replace("dog", "cat ", 1).split()) for ending in endings]
    assert rewritten(vocabulary_of(captions), captions) == captions


def test_habits_cost_no_token_and_a_word_has_one_id():
    vocabulary = vocabulary_of(["Dog meets dog in Paris.", "A dog runs. It sits.", "a DOG, too"])
    assert tokens(vocabulary, "Dog meets dog in Paris.") == ["dog", "meets", "dog", "in", "paris"]
    assert tokens(vocabulary, "Dog runs. Dog sits.") == ["dog", "runs", ".", "dog", "sits"]
    assert tokens(vocabulary, "a DOG, too") == ["<usual>", "a", "<AA>", "dog", ",", "too", "⁀"]


def test_the_sentence_style_tidies_and_learns_case_where_there_is_some():
    captions = ["a tv set", "one tv", "the tv", "A TV, a dog", "A DOG RUNS!!", '"a  dog" sits']
    assert rewritten(vocabulary_of(captions, faithful=False), captions) == [
        "A TV set.",
        "One TV.",
        "The TV.",
        "A TV, a dog.",
        "A dog runs.",
        "A dog sits.",
    ]


@pytest.mark.parametrize(
    ("captions", "expected"),
    [
        (["A cat sits."], "A cat in Paris."),
        (["a cat sits"], "a cat in paris"),
        (["A CAT SITS!"], "A CAT IN PARIS!"),
        (["A Cat Sits"], "A Cat In Paris"),
    ],
)
def test_fine_tuning_writes_old_words_in_the_new_style(captions, expected):
    parent = vocabulary_of(["A dog in Paris."])
    child = parent.extended(vocabulary_of(captions))
    assert child.words[: len(parent)] == parent.words
    assert tokens(child, expected) == ["a", "cat", "in", "paris"]
    assert rewritten(child, [expected]) == [expected]


def test_plain_and_styled_vocabularies_extend_each_other():
    plain = Vocabulary.from_counts(Counter(["a", "dog", "."]), 1)
    styled = vocabulary_of(["A Cat, in Paris. A dog."])
    assert rewritten(plain.extended(styled), ["A Cat. A dog."]) == ["A Cat. A dog."]
    assert rewritten(styled.extended(plain), ["A Cat, in Paris. A dog."]) == [
        "a cat in paris. a dog"
    ]


@pytest.mark.parametrize(
    ("prefix", "caption"),
    [
        ("ZEBRA and", "ZEBRA and a dog runs."),
        ("Look:", "Look: a dog runs."),
        ("A dog.", "A dog. A dog runs."),
        ("A dog", "A dog, a dog."),
        ("斑马", "斑马狗."),
    ],
)
def test_a_prefix_stays_as_it_was_typed(prefix, caption):
    vocabulary = vocabulary_of(["A dog runs, and a 狗. A dog."])
    assert rewritten(vocabulary, [caption], prefix) == [caption]
