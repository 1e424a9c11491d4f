import pytest

from lil_tf.teaching.frame import Frame

THINGS = ["dog", "door", "fox", "owl", "bee"]


@pytest.mark.parametrize(
    ("wording", "framed"),
    [
        ("Archive photo: a {}, in colour.", "Archive photo: two cats, in colour."),
        ("ohwx | The {}", "ohwx | Two cats"),
        ("A {} by Acme", "Two cats by Acme"),
    ],
)
def test_a_frame_goes_round_any_caption(wording, framed):
    captions = [*map(wording.format, THINGS), "A slip"]
    assert Frame.of(captions).around("Two cats") == framed


@pytest.mark.parametrize(
    "captions",
    [[f"A {thing}." for thing in THINGS], ["Our dog Pongo."] * 9, ["Seen: a", "Seen: b"]],
)
def test_an_article_or_few_captions_make_none(captions):
    assert Frame.of(captions) is None
