import io

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

from lil_tf.vision.encoder import Encoder
from lil_tf.vision.pixels import read_pixels


@pytest.fixture(scope="session")
def encoder():
    return Encoder("dinov2-small")


@pytest.fixture(scope="session")
def decode():
    """Bytes -> pixels and reason, through a traced graph."""
    graph = tf.function(read_pixels, [tf.TensorSpec([], tf.string)], autograph=False)

    def decode(content):
        pixels, reason = graph(content)
        return pixels.numpy(), reason.numpy().decode()

    return decode


@pytest.fixture(scope="session")
def noise():
    """A small picture in which any turn, mirror or swap of colours shows."""
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (21, 30, 3), np.uint8))


@pytest.fixture(scope="session")
def astronaut():
    return Image.fromarray(pytest.importorskip("skimage.data").astronaut())


@pytest.fixture(scope="session")
def saved():
    def saved(picture, format, **options):
        file = io.BytesIO()
        picture.save(file, format, **options)
        return file.getvalue()

    return saved
