import json

import pytest

from lil_tf.captions.names import NameIndex
from lil_tf.data.captions import read_captions
from lil_tf.errors import InputError

LONG = "Screenshot_20240101-120000_Some_Long_App_Name_And_More"
ALBUM = {"title": "Trip", "description": "Our week in Rome", "access": "protected"}


@pytest.mark.parametrize(
    ("sidecar", "title", "photo"),
    [
        ("a.jpg.supplemental-metadata.json", "a.jpg", "a.jpg"),
        ("a.jpg.supplemental-me.json", "a.jpg", "a.jpg"),
        ("a.jpg.s.json", "a.jpg", "a.jpg"),
        ("a.jpg.json", "a.jpg", "a.jpg"),
        ("a.json", "a.jpg", "a.jpg"),
        ("a.jpg.supplemental-metadata(1).json", "a.jpg", "a(1).jpg"),
        ("a.jpg(1).json", "a.jpg", "a(1).jpg"),
        (f"{LONG[:46]}.json", f"{LONG}.png", f"{LONG[:47]}.png"),
        (f"{LONG[:43]}.jp.json", f"{LONG[:43]}.jpg", f"{LONG[:43]}.jpg"),
    ],
)
def test_a_description_finds_its_photo(tmp_path, sidecar, title, photo):
    files = {
        f"Trip/{sidecar}": {"title": title, "description": "A café", "photoTakenTime": {}},
        "Trip/b.jpg.json": {"title": "b.jpg", "description": ""},
        "Trip/metadata.json": ALBUM,
    }
    (tmp_path / "Trip").mkdir()
    for name, fields in files.items():
        (tmp_path / name).write_text(json.dumps(fields))
    photos = [f"Trip/{name}" for name in ("a.jpg", "b.jpg", photo)]
    for name in photos:
        (tmp_path / name).touch()
    found = [(NameIndex(photos).matches(c.photo), c.text) for c in read_captions(str(tmp_path))[0]]
    assert found == [([f"Trip/{photo}"], "A café")]


def test_an_albums_file_points_to_its_folder(tmp_path):
    (tmp_path / "metadata.json").write_text(json.dumps(ALBUM))
    with pytest.raises(InputError, match="Takeout's, give its folder"):
        read_captions(str(tmp_path / "metadata.json"))


def test_json_that_cannot_be_read_stops_nothing(tmp_path):
    for name, text in {"a.jpg": "", "a.txt": "A dog", "a.json": "{", "a.jpg.json": "{"}.items():
        (tmp_path / name).write_text(text)
    captions, skipped = read_captions(str(tmp_path))
    assert [caption.text for caption in captions] == ["A dog"]
    assert skipped == [("JSON sidecars that cannot be read", "a.jpg.json")]
