import logging
import shlex
from pathlib import Path

import numpy as np
import pytest

from experiments.general import FIRST_STAGE, SECOND_STAGE
from lil_tf import Captioner, export
from lil_tf.exporting.session import ModelSession
from lil_tf.hardware import has_fast_bfloat16
from lil_tf.models.runs import PACKAGED, Description
from tests.captioning import one_encoder, photo  # noqa: F401


@pytest.fixture(scope="module")
def captioner():
    return Captioner.load()


@pytest.fixture(scope="module", params=[False, True], ids=["with the detector", "fast"])
def photos(request):
    names = ["chelsea.png", "motorcycle_left.png", "page.png"]
    blank = np.full((300, 400, 3), 255, np.uint8)
    return list(Captioner.load(fast=request.param).encode([*map(photo, names), blank]))


def test_it_is_small_and_was_made_by_the_documented_command():
    assert sum(file.stat().st_size for file in Path(PACKAGED["general"]).iterdir()) < 40e6
    description = Description.load(PACKAGED["general"])
    assert (description.architecture.model, description.encoder) == ("lil", "siglip2-base")
    assert f"--hidden-size {description.architecture.hidden_size}" in FIRST_STAGE
    words = shlex.split(SECOND_STAGE)
    for flag, value in zip(words[::2], words[1::2], strict=True):
        assert str(description.training[flag[2:].replace("-", "_")]) == value


def test_it_writes_sentences_about_what_is_there_and_invents_nobody(captioner, photos):
    captions = captioner.caption(photos[:2])
    for caption, subject in zip(captions, ["cat", "motorcycle"], strict=True):
        assert caption[0].isupper() and caption.endswith(".") and subject in caption
        assert not {"man", "woman", "person"} & set(caption[:-1].split())


def test_it_doubts_a_page_of_text_and_a_blank_image(captioner, photos):
    cat, motorcycle, page, blank = (found.confidence for found in captioner.stream(photos))
    assert max(page, blank) < 0.25 < min(cat, motorcycle)


def test_fast_says_once_which_checks_it_lacks(captioner, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("lil_tf"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("lil_tf"), "propagate", False)
    caplog.set_level(logging.INFO, "lil_tf")
    fast = Captioner(captioner.runs, fast=True)
    for each in captioner, fast, fast:
        each.caption([])
    assert caplog.text.count("are not checked") == 1


@pytest.mark.slow
@pytest.mark.skipif(not has_fast_bfloat16(), reason="the processor has no bfloat16")
def test_an_export_in_bfloat16_is_published_and_sees_the_same_things(tmp_path):
    session = ModelSession(export(run="general", out=tmp_path, precision="bfloat16"))
    contents = [Path(photo(name)).read_bytes() for name in ("chelsea.png", "motorcycle_left.png")]
    served = session.run("serving_default", {"image_bytes": np.array(contents, object)})
    assert b"cat" in served["caption"][0] and b"motorcycle" in served["caption"][1]
