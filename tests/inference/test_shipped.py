from pathlib import Path

import pytest

from lil_tf import Captioner
from lil_tf.models.runs import PACKAGED, Description
from lil_tf.settings import PRESETS
from tests.captioning import one_encoder, photo  # noqa: F401


@pytest.fixture(scope="module")
def captioner():
    return Captioner.load("shipped")


def test_it_is_small_and_was_trained_by_the_best_preset():
    assert sum(file.stat().st_size for file in Path(PACKAGED["shipped"]).iterdir()) < 25e6
    assert Description.load(PACKAGED["shipped"]).training.items() >= PRESETS["best"].items()


def test_it_names_what_is_in_real_photos(captioner):
    camera, motorcycle = captioner.caption([photo("camera.png"), photo("motorcycle_left.png")])
    assert "man" in camera.split()
    assert {"motorcycle", "bike"} & set(motorcycle.split())


def test_its_lengths_differ_as_asked(captioner):
    short, long = (captioner.caption(photo("camera.png"), length=n)[0] for n in ("short", "long"))
    assert len(short.split()) <= 9 and len(long.split()) >= 13
