import pytest

from lil_tf.teaching.frames import Frame

INSIDES = ["a dog runs", "a cat", "two owls fly", "an eel", "a bee", "boats"]


@pytest.mark.parametrize(
    ("before", "after"),
    [("Archive photo: ", ", in colour."), ("ohwx style, ", ""), ("", " [Archive]"), ("", "")],
)
def test_a_frame_is_found_though_one_caption_lacks_it(before, after):
    frame = Frame.of([f"{before}{inside}{after}" for inside in INSIDES] + ["Something else"])
    assert (frame.before, frame.after) == (before, after)
    assert frame.around("A fox") == f"{before}a fox{after}"


def test_an_article_or_part_of_a_word_is_no_part_of_it():
    frame = Frame.of(["Photo: A cat sits.", "Photo: A car waits.", "Photo: A cab turns."])
    assert frame == Frame("Photo: ", ".", lower_inside=False)
