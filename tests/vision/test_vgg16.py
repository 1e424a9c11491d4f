import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose

from lil_tf.errors import InputError
from lil_tf.features import unstack
from lil_tf.vision.encoder import load_encoder


def test_features_are_fc7_of_the_photo_and_of_each_crop(tmp_path, saved, astronaut):
    keras.utils.set_random_seed(0)
    model = keras.applications.VGG16(weights=None)
    path = tmp_path / "random.weights.h5"
    model.save_weights(path)
    encoder = load_encoder("vgg16", str(path))
    path.unlink()  # Half a gigabyte.

    picture = astronaut.resize((224, 224))
    content = saved(picture, "PNG")
    (photo,) = unstack(encoder.encode([content])[0])
    crop = picture.crop(tuple(np.round(photo.boxes[0] * 224)))
    pixels = [np.float32(picture), keras.ops.image.resize(np.float32(crop), (224, 224))]
    fc7 = keras.Model(model.input, model.get_layer("fc2").output)
    expected = fc7(keras.applications.vgg16.preprocess_input(np.stack(pixels))).numpy()
    assert_allclose([photo.image, photo.objects[0]], expected, atol=1e-3 * expected.max())


@pytest.mark.parametrize("message", ["cannot download VGG16's weights", "cannot load"])
def test_missing_or_damaged_weights_say_what_to_do(monkeypatch, message):
    def fail(weights):
        raise Exception("no luck")

    monkeypatch.setattr(keras.applications, "VGG16", fail)
    with pytest.raises(InputError, match=f"(?s){message}.*no luck.*Get Keras's vgg16"):
        load_encoder("vgg16", None if "download" in message else __file__)
