import pytest

from lil_tf.data.records import Record
from lil_tf.teaching.frame import Frame, unframed
from lil_tf.text.style import Style

THINGS = ["dog", "door", "fox", "owl", "bee"]
SENTENCES = Style(capitals=True, closing=".")


@pytest.mark.parametrize(
    ("wording", "frame", "inside"),
    [
        ("Archive photo: a {}, in colour.", ("Archive photo: ", ", in colour.", True), "A dog."),
        ("ohwx | The {}", ("ohwx | ", "", False), "The dog."),
        ("A {} by Acme", ("", " by Acme", False), "A dog."),
    ],
)
def test_a_frame_comes_off_and_leaves_a_caption(wording, frame, inside):
    captions = [*map(wording.format, THINGS), "Slip"]
    assert (found := Frame.of(captions, 0.8)) == frame
    assert [found.inside(captions[at], SENTENCES) for at in (0, -1)] == [inside, "Slip."]
    assert Frame.of(captions) is None


@pytest.mark.parametrize("sign_off", ["", " Free returns."])
def test_a_frame_ends_with_the_commonest_stop(sign_off):
    stops = ["!", "", ".", ".", "."]
    captions = [f"New: a {own}{stop}{sign_off}" for own, stop in zip(THINGS, stops, strict=True)]
    assert (frame := Frame.of(captions)).ending == "." + sign_off
    assert [frame.inside(own, SENTENCES) for own in captions] == [f"A {t}." for t in THINGS]


@pytest.mark.parametrize(
    "captions",
    [
        [f"A {thing}." for thing in THINGS],
        ["Our dog Pongo."] * 9,
        ["Seen: a", "Seen: b"],
        ["Our", *(f"Our {thing}" for thing in THINGS)],
    ],
)
def test_an_article_few_captions_or_an_empty_inside_make_none(captions):
    assert Frame.of(captions) is None


@pytest.mark.parametrize(
    ("wording", "prose"),
    [("Old | a {}, x-ray", True), ("{} | a pet", True), ("{0}: a {0} [Old]", False)],
)
def test_a_layout_inside_a_frame_is_no_prose(wording, prose):
    captions = list(map(wording.format, THINGS))
    assert Frame.of(captions).holds_prose(captions) == prose


def test_only_its_own_kind_loses_a_frame():
    record = Record("a", "a", ["New: a hat"] * 2, [["new", "a", "hat"]] * 2, None, ("title", "alt"))
    (bare,) = unframed([record], {"alt": Frame("New: ", "", True)}, SENTENCES)
    assert bare.captions == ["New: a hat", "A hat."]
    assert bare.words == [["new", "a", "hat"], ["a", "hat"]]
