"""Records, a run and an export of version 4 must keep opening. Never write these samples again."""

from pathlib import Path

import numpy as np

import lil_tf
from lil_tf.data.records import Records
from lil_tf.exporting.session import ModelSession
from lil_tf.features import stack

STORED = Path(__file__).parent / "stored"


def test_regions_control_codes_and_a_verifier_open_whole():
    records = Records.open(str(STORED / "records-v4"))
    photos = [photo.features for photo in sorted(records.read("train"))]
    assert records.detector_size == 0 and {photo.labels[-1] for photo in photos} == {91}
    captioner = lil_tf.Captioner.load(STORED / "run-v4")
    assert captioner.lengths == ("any", "short", "long", "paragraph")
    # The verifier doubts "sky", so the description loses "The sky is grey."
    for length, text in ("any", "A wild {}."), ("paragraph", "One {} rests."):
        found = list(captioner.stream(photos, length=length))
        assert [each.caption for each in found] == list(
            map(text.format, ["fox", "owl", "eel", "bee"])
        )
        assert {each.sentence_confidences for each in found} == {(0.93,)}


def test_an_export_is_still_served():
    photos = sorted(Records.open(str(STORED / "records-v4")).read("train"))
    features = stack([photo.features for photo in photos[:2]])._asdict()
    for name in features.keys() - {"image", "object_count"}:
        unused = [(0, 0), (0, 16 - features[name].shape[1]), (0, 0)]
        features[name] = np.pad(features[name], unused[: features[name].ndim])
    inputs = features | {"options": ["", "length=paragraph"]}
    replies = ModelSession(str(STORED / "export-v4")).run("caption_features", inputs)
    assert list(replies["caption"]) == [b"A wild fox.", b"One owl rests."]
    assert replies["sentence_confidences"][:, 0].round(2).tolist() == [np.float32(0.93)] * 2
