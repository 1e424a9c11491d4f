"""A kept graph gives what a newly traced one gives, and is used only where that is sure."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from lil_tf.features import unstack
from lil_tf.graph_cache import CachedGraph
from lil_tf.graphs import traced
from lil_tf.inference.captioner import Captioner
from lil_tf.inference.writer import Writer
from lil_tf.models.kinds import Kind
from lil_tf.models.runs import load_run
from lil_tf.settings import OWN_DETECTOR
from lil_tf.vision.encoder import Encoder
from lil_tf.vision.networks import Networks
from tests.captioning import random_run

# Its loop's functions get the same numbers in each process, whatever the loop does.
POWER = """
import json, sys, tensorflow as tf
from lil_tf.graph_cache import CachedGraph
from lil_tf.graphs import traced
def grower(factor):
    grow = lambda x: tf.while_loop(lambda x: x < 100, lambda x: [x * factor], [x])[0]
    return traced(grow, [tf.TensorSpec([])], cached=CachedGraph(factor, 0))
print(json.dumps([float(grower(int(own))(1.0)) for own in sys.argv[1:]]))
"""


@pytest.fixture(autouse=True)
def graphs(tmp_path, monkeypatch):
    monkeypatch.setenv("LIL_TF_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "graphs"


def times(factor, weight=1.0, constants="product"):
    """`factor` is missing from the key, so the result shows which graph ran."""
    variables = [tf.Variable(-1.0), tf.Variable(weight)]
    cached = CachedGraph(constants, 0, lambda: variables)
    return float(traced(lambda x: x * factor * variables[1], [tf.TensorSpec([])], cached=cached)(1))


def test_a_kept_graph_reads_the_new_weights():
    assert [times(2), times(3, weight=5.0)] == [2, 10]


def test_other_constants_get_another_graph():
    constants = [np.zeros(2), np.ones(2), np.zeros((2, 1)), Kind(), Kind(min_length=1), {"a", "b"}]
    assert [times(n, constants=own) for n, own in enumerate(constants)] == list(range(6))
    assert times(9, constants={"b", "a"}) == 5


def test_a_graph_that_reads_something_else_is_not_kept(graphs):
    stray = tf.Variable(3.0)
    assert traced(lambda x: x * stray, [tf.TensorSpec([])], cached=CachedGraph("stray", 0))(2) == 6
    assert not graphs.exists()


def test_an_encoder_sees_the_same_without_tracing(monkeypatch):
    pixels = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)

    def seen():
        return Encoder.networks.func(Encoder("siglip2-base", detector_size=OWN_DETECTOR)).see(
            [pixels]
        )

    traced_now = seen()
    monkeypatch.setattr(Networks, "_through", lambda *_: pytest.fail("traced again"))
    tf.nest.map_structure(np.testing.assert_array_equal, seen(), traced_now)


def test_other_code_gets_another_graph(monkeypatch):
    times(2)
    monkeypatch.setattr("lil_tf.graph_cache._code_digest", lambda: "upgraded")
    assert times(3) == 3


@pytest.mark.parametrize(
    "spoil",
    [lambda file: file.write_bytes(file.read_bytes()[:-40]), lambda file: file.chmod(0o666)],
    ids=["cut short", "open to all"],
)
def test_a_doubtful_file_is_not_run(graphs, spoil):
    times(2)
    spoil(*graphs.iterdir())
    assert times(3) == 3


def test_another_users_file_is_not_run(monkeypatch):
    times(2)
    monkeypatch.setattr(os, "getuid", lambda: os.geteuid() + 1)
    assert times(3) == 3


@pytest.mark.parametrize("place", ["off", "ram://cache", "/dev/null/cache"])
def test_with_no_local_cache_each_is_traced(place, monkeypatch):
    monkeypatch.setenv("LIL_TF_CACHE", place)
    assert [times(2), times(3)] == [2, 3]


def test_graphs_of_several_processes_meet_in_one():
    def grown(*factors):
        return json.loads(subprocess.check_output([sys.executable, "-c", POWER, *factors]))

    assert grown("2") == [128]
    assert grown("3", "2") == [243, 128]


def test_a_captioner_says_the_same_without_tracing(tmp_path, random_features, monkeypatch):
    photos = unstack(random_features([2, 0, 3]))
    first, second = (
        load_run(random_run(tmp_path / str(seed), None, 6, seed, has_lexicon=True))
        for seed in (1, 2)
    )

    def said(run):
        return Captioner([run]).describe(photos, keywords=3)

    before = said(first)
    with monkeypatch.context() as patch:
        patch.setattr(Writer, "search", None)
        from_the_cache = said(second)
    longer = said(replace(second, kinds=(Kind(min_length=7, max_length=7), *second.kinds[1:])))
    monkeypatch.setenv("LIL_TF_CACHE", "off")
    assert before != from_the_cache == said(second) != longer
