from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lil_tf.data.records import Records
from lil_tf.errors import InputError
from lil_tf.models.kinds import Kind
from lil_tf.models.runs import load_run, save_weights
from lil_tf.settings import Architecture, Training
from lil_tf.text.vocabulary import END
from lil_tf.trainer.beginning import begin


@pytest.fixture(scope="module")
def records(write_records, tmp_path_factory):
    photos = [["a dog runs", "a dog"], ["a cat"]]
    return Records.open(write_records(tmp_path_factory.mktemp("records"), train=photos))


def test_a_new_softmax_starts_at_the_words_counts_plus_one(records):
    bias = begin(records, Architecture(hidden_size=4), Training(), None).weights["decoder.bias"]
    odds = np.exp(bias[[END, *records.vocabulary.ids(["a", "dog", "cat"])]])
    assert_allclose(odds / odds[-1] * 2, [4, 4, 3, 2], rtol=1e-5)


def test_fine_tuning_keeps_the_weights_and_may_change_its_penalty(records, tmp_path):
    first = begin(records, Architecture(hidden_size=4), Training(repetition_penalty=5), None)
    first.description.save(str(tmp_path))
    save_weights(str(tmp_path), first.weights)
    for penalty, expected in [(None, 5), (1, 1)]:
        settings = Training(repetition_penalty=penalty)
        second = begin(records, Architecture(hidden_size=4), settings, load_run(tmp_path))
        assert second.description.kinds[0].repetition_penalty == expected
    for name, array in first.weights.items():
        assert_array_equal(second.weights[name], array)
    with pytest.raises(InputError, match="--image-shortcut False"):
        other = Architecture(hidden_size=4, image_shortcut=True)
        begin(records, other, Training(), load_run(tmp_path))


def test_a_parents_config_does_not_bend_the_captions_that_are_taught(records, tmp_path):
    first = begin(records, Architecture(hidden_size=4, length_classes=False), Training(), None)
    strict = Kind(min_length=4, risk_weight=6.0, min_confidence=0.5, opening="a", ending="a")
    replace(first.description, kinds=(strict,)).save(str(tmp_path))
    save_weights(str(tmp_path), first.weights)
    parent = load_run(tmp_path)
    (kind,) = begin(records, parent.architecture, Training(), parent).description.kinds
    assert (kind.min_length, kind.risk_weight, kind.min_confidence) == (2, 0, 0)
    assert kind.opening == kind.ending == ""
