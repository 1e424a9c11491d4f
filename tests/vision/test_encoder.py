import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from lil_tf.errors import InputError
from lil_tf.features import unstack
from lil_tf.vision.dinov2 import DinoV2
from lil_tf.vision.encoder import ENCODERS, Encoder
from lil_tf.vision.labels import LABELS


def cosines(first, second):
    first, second = np.asarray(first, np.float32), np.asarray(second, np.float32)
    norms = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    return (first * second).sum(-1) / norms


def encode_one(encoder, content):
    features, errors = encoder.networks.encode([content])
    assert errors.numpy().tolist() == [b""]
    return unstack(features)[0]


def test_float32_matches_transformers(encoder, decode, real_data):
    reference = np.load(real_data / "encoder-reference.npz")
    tokens_of = tf.function(
        DinoV2(ENCODERS[encoder.name].weights.path(), tf.float32).tokens, autograph=False
    )
    for row, name in enumerate(reference["names"]):
        content = (real_data / "flickr8k" / "images" / name).read_bytes()
        tokens = reference["dinov2_tokens"][row].astype(np.float32)
        assert cosines(tokens_of([tf.constant(decode(content)[0])])[0], tokens).min() > 0.999

        odds = np.exp(reference["detr_logits"][row])
        probabilities = (odds / odds.sum(-1, keepdims=True))[:, :-1]
        scores = probabilities.max(-1)
        kept = [index for index in np.argsort(-scores)[:16] if scores[index] > 0.5]
        centres, sizes = np.split(reference["detr_boxes"][row][kept], 2, -1)
        boxes = np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, 1)
        photo = encode_one(encoder, content)
        assert_array_equal(photo.labels, probabilities.argmax(-1)[kept])
        assert_allclose(photo.scores, scores[kept], atol=1e-3)
        assert_allclose(photo.boxes, boxes, atol=1e-3)
        assert_allclose(photo.image, tokens[0], atol=0.02)

        # Pooling, by counting the points of a fine grid that fall in each box.
        points = (np.arange(1600) + 0.5) / 1600
        for vector, (left, top, right, bottom) in zip(photo.objects, boxes, strict=True):
            inside = np.outer(
                (top < points) & (points < bottom), (left < points) & (points < right)
            )
            weights = inside.reshape(16, 100, 16, 100).sum((1, 3)).ravel()
            assert cosines(vector, weights @ tokens[1:]) > 0.999


def test_it_finds_the_astronaut(encoder, saved, astronaut):
    assert LABELS[encode_one(encoder, saved(astronaut, "JPEG")).labels[0]] == "person"


def test_a_bad_photo_fails_its_own_row_and_no_row_affects_another(encoder, saved, astronaut, noise):
    good = saved(astronaut, "JPEG")
    features, errors = encoder.networks.encode([good[:5000], saved(noise, "PNG"), good, b""])
    assert [error.split(b":")[0] for error in errors.numpy()] == [
        b"truncated",
        b"",
        b"",
        b"the file is empty",
    ]
    alone, _ = encoder.networks.encode([good])
    for batched, single in zip(features, alone, strict=True):
        assert_array_equal(batched[2], single[0])
        assert not batched.numpy()[[0, 3]].any()
    count = features.object_count[2]
    assert features.objects.shape == (4, 16, 384)
    assert 0 < count < 16
    for slots in (features.objects, features.boxes, features.scores, features.labels):
        assert slots[2, count - 1].numpy().any()
        assert not slots[2, count:].numpy().any()


def test_a_sideways_phone_photo_has_the_upright_photos_features(encoder, saved, astronaut):
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = astronaut.transpose(Image.Transpose.ROTATE_90)
    upright = encode_one(encoder, saved(astronaut, "PNG"))
    assert_array_equal(
        encode_one(encoder, saved(sideways, "PNG", exif=exif)).objects, upright.objects
    )
    assert (
        cosines(encode_one(encoder, saved(sideways, "JPEG", exif=exif)).image, upright.image) > 0.95
    )


@pytest.mark.parametrize("size", [(1, 1), (12_000, 40)])
def test_a_photo_of_nothing_has_no_objects_and_no_nan(encoder, saved, size):
    photo = encode_one(encoder, saved(Image.new("RGB", size, "grey"), "PNG"))
    assert photo.objects.shape == (0, 384)
    assert np.isfinite(photo.image).all()
    assert photo.image.any()


def test_the_fast_encoder_gives_the_same_photo_and_needs_no_detector(encoder, saved, astronaut):
    content, fast = saved(astronaut, "JPEG"), Encoder(encoder.name, fast=True)
    photo = encode_one(fast, content)
    assert_allclose(photo.image, encode_one(encoder, content).image, atol=1e-5)
    assert (photo.boxes.tolist(), photo.labels.tolist()) == ([[0, 0, 1, 1]], [0])
    assert sum(np.prod(variable.shape) for variable in fast.networks.variables) < 23e6


def test_bfloat16_stays_close_to_float32(encoder, saved, astronaut):
    content = saved(astronaut, "JPEG")
    exact = encode_one(encoder, content)
    fast = encode_one(Encoder("dinov2-small", precision="bfloat16"), content)
    assert cosines(fast.image, exact.image) > 0.995
    assert fast.labels[0] == exact.labels[0]
    assert_allclose(fast.boxes[0], exact.boxes[0], atol=0.03)


def test_the_graph_is_stock_ops_over_the_listed_variables(encoder):
    function = tf.function(encoder.networks.encode).get_concrete_function(
        tf.TensorSpec([None], tf.string)
    )
    assert sorted(map(id, function.variables)) == sorted(map(id, encoder.networks.variables))
    graph = function.graph.as_graph_def()
    ops = {node.op for inner in graph.library.function for node in inner.node_def}
    assert "DecodeJpeg" in ops
    assert not [op for op in ops if op.startswith(("_", "Xla")) or "PyFunc" in op]
    assert graph.ByteSize() < 2**21  # No weights are baked in.


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["resnet"], "choose one of siglip2-base"),
        (["dinov2-small", None, "int4"], "choose one of auto, float32, bfloat16, int8"),
        (["dinov2-small", None, "int8"], "int8 is for siglip2-base"),
        (["dinov2-small", "weights.h5"], "weights.h5 is not a local file"),
        (["vgg16", "absent.h5"], "absent.h5 is not a local file"),
    ],
)
def test_wrong_settings_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        Encoder(*arguments)
