import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from lil_tf.errors import InputError
from lil_tf.features import unstack
from lil_tf.vision.encoder import Encoder
from lil_tf.vision.encoding import Encoding


def test_features_are_fc7_of_the_photo_and_of_each_crop(tmp_path, saved, astronaut):
    keras.utils.set_random_seed(0)
    model = keras.applications.VGG16(weights=None)
    path = tmp_path / "random.weights.h5"
    model.save_weights(path)
    encoder = Encoder("vgg16", str(path)).networks

    picture = astronaut.resize((224, 224))
    content = saved(picture, "PNG")
    (photo,) = unstack(encoder.encode([content])[0])
    path.unlink()  # Half a gigabyte.
    crop = picture.crop(tuple(np.round(photo.boxes[0] * 224)))
    pixels = [np.float32(picture), keras.ops.image.resize(np.float32(crop), (224, 224))]
    fc7 = keras.Model(model.input, model.get_layer("fc2").output)
    expected = fc7(keras.applications.vgg16.preprocess_input(np.stack(pixels))).numpy()
    assert_allclose([photo.image, photo.objects[0]], expected, atol=1e-3 * expected.max())


def test_a_failed_download_says_what_to_do(monkeypatch):
    def fail(*arguments, **options):
        raise Exception("no luck")

    monkeypatch.setattr(keras.utils, "get_file", fail)
    with pytest.raises(InputError, match="(?s)cannot download vgg16.*no luck.*Get that file"):
        Encoder("vgg16").fetch()


def test_damaged_weights_are_named(astronaut):
    with pytest.raises(InputError, match="test_vgg16.py"):
        list(Encoding(Encoder("vgg16", __file__)).each([astronaut]))
