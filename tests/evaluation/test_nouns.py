import numpy as np
import pytest

from lil_tf.evaluation.nouns import find_nouns, noun_tallies, repeat_rate


def value(tally):
    return tally.scores(np.ones((1, len(tally.counts))))[0]


def test_nouns_come_in_order_as_lemmas(english):
    captions = ["two brown dogs are chasing a dog on the beach", "children sit on a bench", ""]
    assert list(find_nouns(captions).values()) == [["dog", "dog", "beach"], ["child", "bench"], []]


def test_precision_and_recall_by_position():
    captions = [["dog", "cat", "dog", "grass"], ["man"], []]
    references = [[["dog", "grass"], ["dog", "ball"]], [["woman"]], [["bird"]]]
    scores = {name: value(tally) for name, tally in noun_tallies(captions, references).items()}
    assert [scores[f"noun_precision_{k}"] for k in range(1, 6)] == pytest.approx(
        [1 / 2, 0, 1, 1, np.nan], nan_ok=True
    )
    assert [scores[f"noun_recall_{k}"] for k in range(1, 6)] == [1 / 5, 1 / 5, 1 / 5, 2 / 5, 2 / 5]
    assert (scores["noun_precision"], scores["noun_recall"]) == (2 / 4, 2 / 5)
    assert scores["noun_repeat_rate"] == 1 / 3


def test_the_references_repeat_rate_counts_sentences_not_photos():
    assert value(repeat_rate([[["dog", "dog"], ["dog"], ["dog"]], [["cat"]]])) == 1 / 4
