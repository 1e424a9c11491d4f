import numpy as np
import pytest
from numpy.testing import assert_array_equal

from lil_tf.data.feature_file import read_feature_file
from lil_tf.errors import InputError

ARRAYS = {
    "names": np.array(["a.jpg", "é.jpg", "c.jpg"]),
    "image": np.array([[1, 2], [3, 4], [5, 6]], np.float16),
    "object_count": np.array([1, 0, 2]),
    "objects": np.array([[10, 11], [12, 13], [14, 15]], np.float64),
    "boxes": np.array([[0, 0, 1, 1], [0, 0, 0.5, 0.5], [0.5, 0.5, 1, 1]]),
    "scores": np.array([1, 0.75, 0.5]),
    "labels": np.array([1, 18, 90]),
}


@pytest.fixture
def read(tmp_path):
    def read(**changes):
        arrays = {name: a for name, a in (ARRAYS | changes).items() if a is not None}
        np.savez_compressed(tmp_path / "f.npz", **arrays)
        return read_feature_file(str(tmp_path / "f.npz"))

    return read


def test_each_photo_gets_its_own_objects(read):
    photos = read(names=np.char.encode(ARRAYS["names"], "utf-8"))
    assert list(photos) == ["a.jpg", "é.jpg", "c.jpg"]
    assert [array.tolist() for array in photos["c.jpg"]] == [
        [5, 6],
        [[12, 13], [14, 15]],
        [[0, 0, 0.5, 0.5], [0.5, 0.5, 1, 1]],
        [0.75, 0.5],
        [18, 90],
    ]
    assert [array.dtype for array in photos["c.jpg"]] == [np.float32] * 4 + [np.int32]
    assert [array.shape for array in photos["é.jpg"]] == [(2,), (0, 2), (0, 4), (0,), (0,)]


def test_optional_arrays_become_zeros(read):
    photo = read(boxes=None, scores=None, labels=None)["a.jpg"]
    assert [array.tolist() for array in photo[2:]] == [[[0, 0, 0, 0]], [0], [0]]


def test_a_file_may_have_no_objects_at_all(read):
    photos = read(object_count=[0, 0, 0], objects=[], boxes=None, scores=[], labels=None)
    assert photos["a.jpg"].objects.shape == (0, 2)


def test_objects_past_the_sixteenth_are_dropped_with_a_warning(read, monkeypatch):
    warnings = []
    monkeypatch.setattr("logging.Logger.warning", lambda _, message: warnings.append(message))
    objects = np.arange(74).reshape(37, 2)
    photos = read(object_count=[36, 0, 1], objects=objects, boxes=None, scores=None, labels=None)
    assert_array_equal(photos["a.jpg"].objects, objects[:16])
    assert_array_equal(photos["c.jpg"].objects, objects[36:])
    assert "more than 16 objects" in warnings[0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"objects": None}, "no array named objects. It has: names, image"),
        ({"names": ["a", "b", "a"]}, "names holds a more than once"),
        ({"names": np.array(["a", "b", "c"], object)}, "not dtype=object"),
        ({"names": []}, r"names has shape \[0\]"),
        ({"image": np.ones(3)}, r"image has shape \[3\]"),
        ({"image": np.ones((2, 2))}, r"image has shape \[2, 2\], and must be \[3, 2\]"),
        ({"image": np.full((3, 2), "x")}, "must hold numbers"),
        ({"image": [[0, 0], [0, np.inf], [0, 0]]}, "image holds inf for é.jpg"),
        ({"image": np.full((3, 2), 1e300)}, "finite float32"),
        ({"objects": [[0, 0], [np.nan, 0], [0, 0]]}, "objects holds nan for c.jpg"),
        ({"objects": np.ones((3, 16, 2))}, r"objects has shape \[3, 16, 2\], and must be \[3, 2\]"),
        ({"object_count": [1, 0, 1]}, "each object that object_count counts"),
        ({"object_count": [4, -1, 0]}, "whole numbers, 0 or more"),
        ({"boxes": ARRAYS["boxes"] * 640}, "boxes holds 640 for a.jpg.*fractions"),
        ({"labels": [1, 2, 1600]}, "COCO category ids"),
    ],
)
def test_faults_are_named(read, changes, message):
    with pytest.raises(InputError, match=f"f.npz.*{message}"):
        read(**changes)


@pytest.mark.parametrize("kept", [0, 10, 900])
def test_a_truncated_file_is_refused(tmp_path, kept):
    np.savez(path := tmp_path / "f.npz", **ARRAYS)
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match="f.npz is not a whole .npz file"):
        read_feature_file(str(path))
