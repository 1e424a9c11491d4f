"""Records and a run of version 3 must keep opening. Never write these samples again."""

from pathlib import Path

from numpy.testing import assert_allclose

import lil_tf
from lil_tf.data.records import Records

STORED = Path(__file__).parent / "stored"
THINGS = ["fox", "owl", "eel", "bee"]


def test_kinds_a_lexicon_and_their_calibration_open_whole():
    photos = sorted(Records.open(str(STORED / "records-v3")).read("train"))
    assert {photo.kinds for photo in photos} == {("caption", "description")}
    captioner = lil_tf.Captioner.load(STORED / "run-v3")
    for length, text, log_probs in [
        ("any", "A wild {}.", [-0.398, -0.460, -0.420, -0.562]),
        ("paragraph", "One {} rests. The sky is grey.", [-0.958, -0.976, -1.114, -1.476]),
    ]:
        found = list(captioner.stream([photo.features for photo in photos], length=length))
        assert [each.caption for each in found] == list(map(text.format, THINGS))
        assert_allclose([each.log_prob for each in found], log_probs, atol=2e-3)
        assert_allclose([each.confidence for each in found], 0.98, atol=2e-3)
    (run,) = captioner.runs
    assert run.vocabulary.nouns == set(THINGS) and run.kinds[0].is_careful
