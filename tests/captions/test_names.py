import pytest

from lil_tf.captions.names import NameIndex

NAMES = ["a.jpg", "A.jpg", "cafe\u0301 1.JPG", "cats/1.jpg", "dogs/1.jpg", "dogs/b.png", "0042.jpg"]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("a.jpg#3", ["a.jpg"]),
        ("C:\\Images\\A.jpg", ["A.jpg"]),
        ("./café\u00a01.jpg", ["cafe\u0301 1.JPG"]),
        ("https://example.org/x/caf%C3%A9%201.jpg?size=2", ["cafe\u0301 1.JPG"]),
        ("Pets\\Dogs\\1.jpg", ["dogs/1.jpg"]),
        ("b", ["dogs/b.png"]),
        ("42", ["0042.jpg"]),
        ("1.jpg", ["cats/1.jpg", "dogs/1.jpg"]),
        ("birds/1.jpg", []),
        ("b.jpg", []),
        ("a.jpg.1", []),
        ("", []),
    ],
)
def test_names_find_their_photo_and_no_other(written, expected):
    assert NameIndex(NAMES).matches(written) == expected
