"""`train --teacher`, with an encoder that takes a photo's colour from its width."""

import io
from pathlib import Path

from PIL import Image

import lil_tf
from lil_tf.collection.collection import Collection
from lil_tf.data.records import Records
from lil_tf.vision.contents import read_content
from tests.api.test_train import QUICK, caption, features, workplace  # noqa: F401
from tests.teacher.conftest import add_photos


def test_a_student_learns_from_some_photos_and_people_outrank_the_teacher(server, monkeypatch):
    def each(encoding, photos, meanwhile=None):
        widths = (Image.open(io.BytesIO(read_content(photo))).width for photo in photos)
        return (features(width % 4, width / 1e5) for width in widths)

    monkeypatch.setattr("lil_tf.vision.encoding.Encoding.each", each)
    add_photos(150)
    Path("photos/1.txt").write_text("Our own mug")
    (folder := Collection("photos")).refresh()
    folder.set_removed("2.png", True)
    server.script = lambda width, body: caption(width % 4)
    asking = {"teacher": server.url, "teacher_model": "big", "teacher_photos": 100}
    outcome = lil_tf.train("photos", out="model", **asking, **QUICK)

    asked = server.asked()
    assert len(asked) == len(set(asked) - {1, 2}) == 100
    records = Records.open("model/records")
    learnt = {r.name: r.captions for split in records.splits for r in records.read(split)}
    assert learnt == {"1.png": ["Our own mug"]} | {f"{n}.png": [caption(n % 4)] for n in asked}
    assert outcome["verdict"] == "better" and outcome["teacher"]["CIDEr"] > outcome["before"]
    assert outcome["teacher"]["more_would_help"] is False  # There are only four captions to learn.
    assert "times as fast" in outcome["summary"]

    monkeypatch.setattr("lil_tf.api.training.fit", None)  # Nothing is asked or trained again.
    monkeypatch.setattr("lil_tf.api.training.gains_of", lambda *_: ({}, []))
    lil_tf.train("photos", out="model", **asking, **QUICK)
    assert server.asked() == asked
