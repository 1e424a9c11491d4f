import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.cider.cider import Cider as OfficialCider

from lil_tf.evaluation.cider import Cider

word = st.integers(0, 5)
candidate = st.lists(word, max_size=14)
references = st.lists(st.lists(word, min_size=1, max_size=14), min_size=1, max_size=5)


def spelled(caption):
    return " ".join(map(str, caption))


@given(st.lists(st.tuples(st.tuples(candidate, candidate), references), min_size=1, max_size=6))
def test_every_candidate_gets_pycocoevalcaps_score(photos):
    cider = Cider(truths for _, truths in photos)
    ours = [cider.score(candidates, truths) for candidates, truths in photos]
    for which in range(2):
        _, official = OfficialCider().compute_score(
            {i: list(map(spelled, truths)) for i, (_, truths) in enumerate(photos)},
            {i: [spelled(candidates[which])] for i, (candidates, _) in enumerate(photos)},
        )
        assert [scores[which] for scores in ours] == pytest.approx(official, abs=1e-9)


def test_a_photo_outside_the_corpus_can_be_scored():
    cider = Cider([[["a", "dog"]], [["a", "cat"]]])
    unseen = ["two", "birds", "fly", "south"]
    assert cider.score([unseen, ["a", "dog"], []], [unseen]) == pytest.approx([10, 0, 0])


def test_it_loads_no_tensorflow():
    check = "import sys, lil_tf.evaluation.cider; sys.exit('tensorflow' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
