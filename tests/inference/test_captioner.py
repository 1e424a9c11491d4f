import shutil
from dataclasses import FrozenInstanceError
from itertools import count, islice
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from lil_tf import Captioner, InputError
from lil_tf.features import PhotoFeatures, unstack
from lil_tf.settings import Decoding
from tests.captioning import (  # noqa: F401
    caption_of,
    decoder_of,
    one_encoder,
    photo,
    random_run,
)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return random_run(tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="module")
def captioner(run):
    return Captioner.load(Path(run))


@pytest.fixture(scope="module")
def decoder(run):
    return decoder_of(run)


def test_a_folder_stands_for_its_photos_in_order_of_name(captioner, decoder, tmp_path):
    shutil.copy(photo("chelsea.png"), tmp_path / "b.png")
    shutil.copy(photo("coffee.png"), tmp_path / "a.JPG")
    (tmp_path / ".DS_Store").touch()
    expected = [caption_of(decoder, name, Decoding()) for name in ("coffee.png", "chelsea.png")]
    assert captioner.caption(tmp_path) == expected
    assert expected[0] != expected[1]


def test_options_reach_the_search(captioner, decoder):
    options = {"length": "long", "min_length": 11, "no_repeat_ngram": 1}
    expected = caption_of(decoder, "chelsea.png", Decoding(**options))
    assert captioner.caption([photo("chelsea.png")], **options) == [expected]
    assert expected != caption_of(decoder, "chelsea.png", Decoding())


def test_describe_gives_the_caption_with_its_objects_and_words(captioner, decoder):
    (found,) = captioner.describe(photo("chelsea.png"), min_length=8)
    assert found.path == photo("chelsea.png")
    assert found.caption == caption_of(decoder, "chelsea.png", Decoding(min_length=8))
    assert found.objects[0].label == "cat" and found.objects[0].phrase
    assert len(found.words) == 8
    for word in found.words:
        assert word.object == (0 if word.text == "cat" else None)
    with pytest.raises(FrozenInstanceError):
        found.caption = ""


@pytest.mark.parametrize("method", ["caption", "describe"])
def test_bad_input_is_named(captioner, tmp_path, method):
    call = getattr(captioner, method)
    (tmp_path / "empty.jpg").touch()
    with pytest.raises(InputError, match="empty.jpg: the file is empty"):
        call(tmp_path)
    with pytest.raises(InputError, match="absent.jpg.* does not exist"):
        call(tmp_path / "absent.jpg")
    with pytest.raises(InputError, match="one of any, short, long"):
        call(tmp_path, length="huge")
    assert call([]) == []


def test_a_run_of_unnamed_features_cannot_read_photos(tmp_path):
    captioner = Captioner.load(random_run(tmp_path, encoder=None, feature_size=4))
    with pytest.raises(InputError, match="prepare --encoder"):
        captioner.caption(photo("chelsea.png"))


def test_a_photo_in_memory_gets_its_files_caption(captioner, decoder):
    path = Path(photo("chelsea.png"))
    expected = caption_of(decoder, path.name, Decoding())
    with path.open("rb") as file, Image.open(path) as image:
        forms = [path.read_bytes(), file, image, np.asarray(image), *captioner.encode(path)]
        assert captioner.caption(forms) == [expected] * 5
        file.seek(0)
        assert captioner.caption(file) == captioner.caption(np.asarray(image)) == [expected]


def test_a_stream_is_lazy_and_goes_on_past_a_bad_photo(captioner):
    taken = count()
    photos = ([b"x" * 100_000, photo("chelsea.png"), 7, "absent.jpg"][n % 4] for n in taken)
    junk, cat, number, absent = islice(captioner.stream(photos), 4)
    assert junk.error.startswith("not a photo") and len(junk.error) < 200 and junk.path is None
    assert cat.error is None and cat.caption and 0 < cat.confidence <= 1
    assert number.error and (absent.path, absent.caption) == ("absent.jpg", "")
    assert next(taken) < 12


def test_an_unknown_option_is_refused_before_any_photo_is_taken(captioner):
    with pytest.raises(InputError, match="no option beams"):
        captioner.stream([], beams=3)


def test_features_that_do_not_fit_are_their_own_records_error(captioner, random_features):
    (good,) = unstack(random_features([2], size=384))
    faults = {
        "too many objects: 17": PhotoFeatures(good.image, *(p[[0] * 17] for p in good[1:])),
        "image has shape [5]": good._replace(image=np.zeros(5)),
        "boxes has shape [1, 4]": good._replace(boxes=good.boxes[:1]),
        "objects holds NaN": good._replace(objects=good.objects * np.nan),
        "labels must be": good._replace(labels=[1, 500]),
        "not features": good._replace(objects=None),
    }
    bare = PhotoFeatures(good.image.tolist(), [], [], [], [])
    *bad, first, second = captioner.stream([*faults.values(), bare, good], batch_size=8)
    assert [found.error[: len(why)] for found, why in zip(bad, faults, strict=True)] == [*faults]
    assert first.caption and second.caption
