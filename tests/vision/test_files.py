import os

import pytest
import tensorflow as tf

from lil_tf import storage
from lil_tf.errors import InputError
from lil_tf.vision.files import FoundPhoto, find_photos, list_folder

PHOTOS = ["B.JPG", "a [1].png", "phone.HEIC", "trip/2024/café 犬.jpeg", "trip/a.webp"]
JUNK = [".DS_Store", "Thumbs.db", "._a.jpg", "a.txt", "trip/.cache/a.jpg", "__MACOSX/a.jpg"]
BINS = ["#recycle", "@Recycle", "trip/#snapshot/GMT-1", "@Recently-Snapshot", "$RECYCLE.BIN"]
JUNK += [f"{folder}/a.jpg" for folder in BINS]


@pytest.mark.parametrize("scheme", ["", "ram:/"])
@pytest.mark.parametrize("ending", ["", "/"])
def test_a_folder_gives_its_photos_in_order_without_junk(tmp_path, scheme, ending):
    folder = f"{scheme}{tmp_path}"
    for name in JUNK + PHOTOS[::-1]:
        storage.write_bytes(f"{folder}/{name}", b"x")
    assert find_photos([folder + ending]) == [
        FoundPhoto(name, f"{folder}/{name}") for name in PHOTOS
    ]


def test_a_buckets_listing_says_which_entries_are_folders(monkeypatch):
    listings = {"ram://bucket": ["a.jpg", "trip/"], "ram://bucket/trip": ["b.jpg"]}
    asked = []
    monkeypatch.setattr("lil_tf.vision.files._BUCKETS", ("ram://",))
    monkeypatch.setattr(tf.io.gfile, "listdir", listings.get)
    monkeypatch.setattr(tf.io.gfile, "isdir", lambda path: asked.append(path) or path in listings)
    assert [photo.name for photo in find_photos(["ram://bucket"])] == ["a.jpg", "trip/b.jpg"]
    assert set(asked) == {"ram://bucket"}


def test_a_file_is_taken_whatever_its_name_and_a_missing_one_is_refused(tmp_path):
    (tmp_path / "download").touch()
    assert find_photos([f"{tmp_path}/download"]) == [FoundPhoto("download", f"{tmp_path}/download")]
    with pytest.raises(InputError, match="absent.jpg does not exist"):
        find_photos([f"{tmp_path}/absent.jpg"])


def test_a_link_back_to_a_parent_is_not_followed_in_circles(tmp_path):
    (tmp_path / "a.jpg").touch()
    (tmp_path / "again").symlink_to(tmp_path)
    assert [photo.name for photo in find_photos([str(tmp_path)])] == ["a.jpg"]


def test_a_name_that_is_not_utf8_is_named(tmp_path):
    (tmp_path / os.fsdecode(b"caf\xe9.jpg")).touch()
    with pytest.raises(InputError, match=r"rename b'caf\\xe9.jpg', which is not UTF-8"):
        find_photos([str(tmp_path)])


def test_masks_are_passed_over_and_counted(tmp_path):
    photos = ["a.jpg", "a_mask.jpg", "gas_mask.png"]
    masks = ["a-condlabel.png", "a-masklabel.png", "a_mask.png", "gone-MaskLabel.PNG"]
    for name in photos + masks:
        (tmp_path / name).touch()
    assert list_folder(str(tmp_path)) == (photos, {"masks": masks})
