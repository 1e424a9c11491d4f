import itertools
import os

import pytest
from numpy.testing import assert_array_equal

from lil_tf import storage
from lil_tf.errors import InputError
from lil_tf.features import unstack
from lil_tf.limits import MAX_PHOTO_BYTES
from lil_tf.vision.files import encode_files, find_photos

PHOTOS = ["B.JPG", "a [1].png", "phone.HEIC", "trip/2024/café 犬.jpeg", "trip/a.webp"]
JUNK = [".DS_Store", "Thumbs.db", "._a.jpg", "a.txt", "trip/.cache/a.jpg", "__MACOSX/a.jpg"]


@pytest.mark.parametrize("scheme", ["", "ram:/"])
@pytest.mark.parametrize("ending", ["", "/"])
def test_a_folder_gives_its_photos_in_order_without_junk(tmp_path, scheme, ending):
    folder = f"{scheme}{tmp_path}"
    for name in JUNK + PHOTOS[::-1]:
        storage.write_bytes(f"{folder}/{name}", b"x")
    assert find_photos([folder + ending]) == [(name, f"{folder}/{name}") for name in PHOTOS]


def test_a_file_is_taken_whatever_its_name_and_a_missing_one_is_refused(tmp_path):
    (tmp_path / "download").touch()
    assert find_photos([f"{tmp_path}/download"]) == [("download", f"{tmp_path}/download")]
    with pytest.raises(InputError, match="absent.jpg does not exist"):
        find_photos([f"{tmp_path}/absent.jpg"])


def test_a_link_back_to_a_parent_is_not_followed_in_circles(tmp_path):
    (tmp_path / "a.jpg").touch()
    (tmp_path / "again").symlink_to(tmp_path)
    assert [photo.name for photo in find_photos([str(tmp_path)])] == ["a.jpg"]


def test_any_damage_is_isolated_and_neighbours_change_no_bit(encoder, tmp_path, saved, astronaut):
    png = saved(astronaut, "PNG")
    (tmp_path / "犬.jpg").write_bytes(png)
    (tmp_path / "rotten.png").write_bytes(png[:500] + bytes(50) + png[550:])
    (tmp_path / "cut.png").write_bytes(png[:500])
    with open(tmp_path / "huge.jpg", "wb") as file:
        file.truncate(MAX_PHOTO_BYTES + 1)
    reasons = {
        "rotten.png": "damaged",
        "cut.png": "truncated",
        "absent.jpg": "the file does not exist",
        "huge.jpg": "too large",
        ".": "cannot be read",
    }
    names = ["犬.jpg", "犬.jpg", *reasons, "犬.jpg"]
    (alone,) = unstack(encoder.encode([png])[0])
    results = encode_files(encoder, [f"{tmp_path}/{name}" for name in names])
    for name, result in zip(names, results, strict=True):
        if name in reasons:
            assert result.split(":")[0] == reasons[name]
        else:
            for array, expected in zip(result, alone, strict=True):
                assert_array_equal(array, expected)


def test_only_a_few_photos_are_read_ahead(encoder):
    numbers = itertools.count()
    results = encode_files(encoder, (f"ram://absent/{number}.jpg" for number in numbers))
    assert next(results) == "the file does not exist"
    results.close()
    assert next(numbers) < 10


def test_a_name_that_is_not_utf8_is_named(tmp_path):
    (tmp_path / os.fsdecode(b"caf\xe9.jpg")).touch()
    with pytest.raises(InputError, match=r"rename b'caf\\xe9.jpg', which is not UTF-8"):
        find_photos([str(tmp_path)])
