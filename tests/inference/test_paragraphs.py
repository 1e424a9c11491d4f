"""Paragraphs from a small model that learnt no descriptions, whose every sentence is known."""

import numpy as np
import pytest

import lil_tf
from lil_tf.data.records import Records
from lil_tf.text.words import tokenize

BUSY = [
    "A dog runs fast.",
    "Two kites fly high.",
    "The grass looks green.",
    "One bench stands empty.",
]
PLAIN = ["A wall."] * 4
WRITTEN = "A boat sails. The sea is calm. No cloud is in sight."


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    """write(photo, **options) -> its description."""
    folder = tmp_path_factory.mktemp("paragraphs")
    captions = {"busy": BUSY, "plain": PLAIN, "written": [WRITTEN] * 4}
    arrays = {"image": np.eye(3), "objects": np.eye(3), "object_count": [1] * 3}
    np.savez(folder / "features.npz", names=[*captions], **arrays)
    lil_tf.prepare(captions=captions, features=folder / "features.npz", out=folder / "records")
    plainly = {"dropout": 0, "input_dropout": 0, "label_smoothing": 0, "length_classes": False}
    quickly = {"hidden_size": 32, "max_steps": 150, "learning_rate": 0.02, "precision": "float32"}
    lil_tf.fit(data=folder / "records", out=folder / "run", **plainly, **quickly)
    photos = {r.name: r.features for r in Records.open(str(folder / "records")).read("train")}
    captioner = lil_tf.Captioner.load(folder / "run")

    def write(*names, **options):
        options = {"length": "paragraph", "batch_size": 8} | options
        return list(captioner.stream([photos[name] for name in names], **options))

    return write


def sentences(found):
    return [sentence + "." for sentence in found.caption.removesuffix(".").split(". ")]


def test_it_begins_with_the_caption_and_says_each_other_thing_once(write):
    (found,), (caption,) = write("busy"), write("busy", length="any")
    assert sorted(sentences(found)) == sorted(BUSY)
    assert sentences(found)[0] == caption.caption
    assert found.confidence == pytest.approx(caption.confidence, abs=1e-5)


def test_a_plain_photo_gets_no_filler_and_a_learnt_paragraph_comes_back(write):
    plain, written, busy = write("plain", "written", "busy")
    assert (plain.caption, written.caption) == (PLAIN[0], WRITTEN)
    assert busy.caption == write("busy")[0].caption


def test_limits_a_prefix_and_a_ban_hold_for_the_whole_paragraph(write):
    assert len(sentences(write("busy", max_length=9)[0])) == 2
    assert len(tokenize([write("plain", min_length=6)[0].caption])[0]) >= 6
    (found,) = write("busy", prefix="The grass", ban="kites")
    assert sentences(found)[0] == BUSY[2] and "kites" not in found.caption
    assert BUSY[0] in sentences(found)


def test_every_sentences_words_are_located(write):
    (found,) = write("busy", objects=True)
    assert [word.text for word in found.words] == found.caption.replace(".", "").split()
    assert all(found.caption.startswith(word.text, word.start) for word in found.words)
