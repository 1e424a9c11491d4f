import os
import shutil
from dataclasses import replace
from functools import partial
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import lil_tf
from lil_tf import hardware, storage
from lil_tf.data.records import Records
from lil_tf.features import PhotoFeatures
from lil_tf.settings import OWN_DETECTOR
from lil_tf.vision.cache import FeatureCache
from lil_tf.vision.encoder import Encoder
from lil_tf.vision.encoding import Encoding
from tests.captioning import one_encoder, shared_encoder  # noqa: F401


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("LIL_TF_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "cache"


def write_photos(count):
    for number in range(count):
        Image.new("RGB", (8, 8), (20 * number, 0, 0)).save(f"{number}.png")
    return {f"{number}.png": f"Photo {number}" for number in range(count)}


def encode(*paths):
    encoding = Encoding(shared_encoder())
    return list(encoding.each(paths)), encoding.computed


def test_a_second_prepare_with_ten_more_photos_and_a_new_out_encodes_ten():
    prepare = partial(lil_tf.prepare, images=".", encoder="dinov2-small", detector_size=384)
    assert prepare(captions=write_photos(2), out="first")["encoded"] == 2
    assert prepare(captions=write_photos(12), out="second")["encoded"] == 10
    records = Records.open("second")
    second = {r.name: r.features for split in records.splits for r in records.read(split)}
    for record in Records.open("first").read("train"):
        np.testing.assert_equal(second[record.name], record.features)


def test_a_photo_is_known_by_its_content_and_a_damaged_entry_is_computed_again(cache):
    write_photos(1)
    first, _ = encode("0.png")
    shutil.move("0.png", "renamed.png")
    np.testing.assert_equal(encode("renamed.png"), (first, 0))
    for entry in cache.rglob("*.npz"):
        entry.write_bytes(entry.read_bytes()[:50])
    np.testing.assert_equal(encode("renamed.png"), (first, 1))


def entry(size):
    return PhotoFeatures(np.ones(size), *[np.zeros(0)] * 4)


def test_encoders_that_give_other_features_share_no_entry():
    ours = Encoder("siglip2-base", detector_size=OWN_DETECTOR)
    FeatureCache(ours).put("key", entry(1))
    assert FeatureCache(ours).get("key")
    others = {"name": "dinov2-base", "precision": "bfloat16", "fast": True, "detector_size": 256}
    for name, value in others.items():
        assert not FeatureCache(replace(ours, **{name: value})).get("key")


def test_auto_takes_the_most_exact_features_that_any_precision_made():
    auto = FeatureCache(Encoder("siglip2-base", precision="auto"))
    for size, precision in enumerate(["int8", "bfloat16", "float32"], 1):
        auto.put("key", entry(size), precision)
        assert len(auto.get("key").image) == size
    assert len(FeatureCache(Encoder("siglip2-base", precision="bfloat16")).get("key").image) == 2


@pytest.mark.parametrize(
    ("asked", "instructions", "expected", "first", "photos", "later"),
    [
        ("auto", {"avx2"}, 120, "float32", 120, None),
        ("auto", {"avx512_vnni"}, 0, "float32", 20, "int8"),
        ("auto", {"avx512_vnni", "avx512_bf16"}, 31, "bfloat16", 100, "int8"),
        ("auto", {"avx512_vnni", "avx512_bf16"}, 32, "int8", 120, None),
        ("float32", {"avx512_vnni", "avx512_bf16"}, 120, "float32", 120, None),
    ],
)
def test_auto_is_what_the_processor_has_and_turns_to_int8_in_a_long_job(
    monkeypatch, asked, instructions, expected, first, photos, later
):
    used = []

    def networks(encoder):
        def see(photos):
            used.append(encoder.dtype)
            return [entry(1)]

        return SimpleNamespace(pixels=lambda _: (None, tf.constant("")), see=see)

    monkeypatch.setattr(Encoder, "networks", property(networks))
    monkeypatch.setattr(hardware, "_usable_instructions", lambda: instructions)
    monkeypatch.setattr("lil_tf.vision.encoding.count_photos_at_once", lambda: 1)
    (encoding := Encoding(Encoder("siglip2-base", precision=asked))).expect(expected)
    list(encoding.each([np.zeros((2, 2), "u1")] * 120))
    assert used == [first] * photos + [later] * (120 - photos)


@pytest.mark.parametrize("place", ["off", "0.png/below-a-file"])
def test_without_a_cache_photos_are_still_encoded(monkeypatch, tmp_path, place):
    monkeypatch.setenv("LIL_TF_CACHE", place)
    write_photos(1)
    assert encode("0.png")[1] == encode("0.png")[1] == 1
    assert [path.name for path in tmp_path.iterdir()] == ["0.png"]


def test_the_cache_stays_under_its_limit_and_drops_the_least_recently_used(cache, monkeypatch):
    monkeypatch.setenv("LIL_TF_CACHE_GB", "0.0005")
    monkeypatch.setattr(storage, "touch", lambda path: os.utime(path, (next(clock),) * 2))
    clock, keys = count(), [FeatureCache.key(bytes(size)) for size in range(100)]
    cache.mkdir()
    (cache / "mine.npz").write_bytes(bytes(10**6))
    for key in keys:
        shelf = FeatureCache(Encoder("dinov2-small"))  # As if each were another command.
        shelf.put(key, entry(3000))
        assert shelf.get(key) and shelf.get(keys[0])
        assert sum(path.stat().st_size for path in cache.glob("*/**/*.npz")) <= 500_000
    kept = [key for key in keys if shelf.get(key)]
    assert len(kept) > 10 and kept == [keys[0], *keys[1 - len(kept) :]]
    assert (cache / "mine.npz").exists()
