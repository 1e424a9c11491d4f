from dataclasses import replace

from lil_tf.data.records import Record
from lil_tf.models.kinds import Kind
from lil_tf.teaching.frame import Frame
from lil_tf.teaching.generation import frames_of, searched

OLD, FITTED = Kind(max_length=16, min_length=6, risk_weight=16), Kind(max_length=20, min_length=3)
FRAME = Frame("old ", " here", True)


def taught(kind):
    texts = [f"old {letter} here" for letter in "vwxyz"]
    return [Record(text, text, [text], [text.split()], None, (kind,)) for text in texts]


def test_a_style_or_a_new_kind_has_a_frame_and_a_subject_has_none():
    assert frames_of(taught("caption"), [OLD], for_all=True) == {"caption": FRAME}
    assert frames_of(taught("caption") + taught("title"), [OLD], for_all=False) == {"title": FRAME}


def test_short_captions_share_the_frame_of_plain_ones():
    short = replace(FITTED, name="short")
    framed = searched(short, [OLD], ["caption"], {"caption": FRAME}, True)
    assert framed == replace(short, opening="old ", ending=" here", lower_inside=True)


def test_other_photos_keep_the_parents_search():
    kind = searched(FITTED, [OLD], ["caption"], {}, False)
    assert (kind.min_length, kind.risk_weight, kind.max_length) == (6, 16, 20)
    assert kind.sure_end < 1
    coco = replace(OLD, name="coco")
    assert searched(replace(FITTED, name="coco"), [OLD, coco], ["caption"], {}, True) == coco
