import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lil_tf.data.records import Records
from lil_tf.errors import InputError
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


def test_fine_tuning_keeps_the_weights_and_may_change_only_careful(records, tmp_path):
    first = begin(records, Architecture(hidden_size=4), Training(careful=True), None)
    first.description.save(str(tmp_path))
    save_weights(str(tmp_path), first.weights)
    for careful, expected in [(None, True), (False, False)]:
        settings = Training(careful=careful)
        second = begin(records, Architecture(hidden_size=4), settings, load_run(tmp_path))
        assert second.description.kinds[0].is_careful == expected
    for name, array in first.weights.items():
        assert_array_equal(second.weights[name], array)
    with pytest.raises(InputError, match="--image-shortcut False"):
        other = Architecture(hidden_size=4, image_shortcut=True)
        begin(records, other, Training(), load_run(tmp_path))
