import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

import lil_tf
from lil_tf import hardware
from lil_tf.errors import InputError
from lil_tf.graphs import traced
from lil_tf.vision import detr, layers
from lil_tf.vision.encoder import DETECTOR, ENCODERS, Encoder
from lil_tf.vision.int8_dense import Int8Dense
from lil_tf.vision.int8_resnet import Int8ResNet50
from lil_tf.vision.pretrained import Weights
from lil_tf.vision.resnet import ResNet50
from lil_tf.vision.siglip import SigLip

needs_vnni = pytest.mark.skipif(not hardware.has_int8(), reason="the processor has no VNNI")


def run(function, *inputs):
    return traced(function, [tf.TensorSpec(x.shape, x.dtype) for x in inputs], True)(*inputs)


def relative_error(found, exact, axis=None):
    return np.linalg.norm(found - exact, axis=axis) / np.linalg.norm(exact, axis=axis)


@needs_vnni
def test_a_huge_token_spoils_no_other_and_zeros_give_the_bias():
    random = np.random.default_rng(0)
    kernel, bias, rows = (np.float32(random.normal(size=n)) for n in [(96, 40), 40, (5, 96)])
    kernel[7], kernel[:, 3], rows[0, 0], rows[1], rows[2] = 0, 0, 1e4, 0, -abs(rows[2])
    layer = Int8Dense(layers.Dense(kernel, bias))
    found = run(layer.__call__, rows * layer.balance)
    assert relative_error(found, rows @ kernel + bias, axis=1).max() < 0.02
    assert_allclose(found[1], bias, atol=1e-6)


@needs_vnni
def test_siglip_stays_close_to_transformers(request, astronaut):
    reference = np.load(request.path.with_name("reference.npz"))
    expected = np.float32(reference["siglip2-base"][list(reference["photos"]).index("astronaut")])
    network = SigLip(ENCODERS["siglip2-base"].weights.path(), tf.int8)
    inputs = np.array(astronaut), np.float32([reference["box"]])
    [(image, (boxed,))] = run(lambda photo, boxes: network([photo], [boxes]), *inputs)
    assert relative_error(np.stack([image, boxed]), expected, axis=1).max() < 0.15


@needs_vnni
def test_the_resnet_stays_close_to_float32(astronaut):
    network = ResNet50.of(Weights.open(DETECTOR.path()).under(detr.BACKBONE))
    pixels = layers.resize([np.array(astronaut)], 192, layers.IMAGENET_MEAN, tf.float32)
    assert relative_error(run(Int8ResNet50(network).__call__, pixels), network(pixels)) < 0.2


def test_it_is_refused_where_it_would_go_wrong(monkeypatch, tmp_path):
    with pytest.raises(InputError, match="an export cannot be in int8"):
        lil_tf.export(run="general", out=tmp_path, precision="int8")
    monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", "0")
    with pytest.raises(InputError, match="avx512_vnni"):
        Encoder("siglip2-base", precision="int8")
