import numpy as np
import pytest
import tensorflow as tf

from lil_tf.exporting.rows import find_errors
from lil_tf.features import Features
from lil_tf.inference.ensemble import Ensemble
from lil_tf.inference.options import Options
from lil_tf.inference.writer import Writer
from lil_tf.settings import Decoding
from tests.captioning import letters

RELEASED = "length beam_width min_length max_length length_penalty no_repeat_ngram temperature seed"
RELEASED = RELEASED.split()
MIXED = [
    Decoding(),
    Decoding(beam_width=32, length="long", length_penalty=1.5),
    Decoding(beam_width=1, max_length=2),
    Decoding(temperature=0.8, seed=4, beam_width=5),
    Decoding(min_length=12, no_repeat_ngram=2, length="short"),
]


def make_request(decodings):
    random, rows = np.random.default_rng(1), len(decodings)
    features = Features(
        image=random.normal(size=(rows, 6)),
        objects=random.normal(size=(rows, 16, 6)),
        object_count=np.int32([3, 16, 0, 1, 7][:rows]),
        boxes=random.random((rows, 16, 4)),
        scores=random.random((rows, 16)),
        labels=random.integers(1, 10, (rows, 16), np.int32),
    )
    options = [Options.of(decoding, 1) for decoding in decodings]
    options = Options(*map(np.concatenate, zip(*options, strict=True)))
    inputs = features._asdict() | {name: getattr(options, name) for name in RELEASED}
    return {k: v.astype(np.float32) if v.dtype.kind == "f" else v for k, v in inputs.items()}


def tensors_of(request):
    features = Features(*(tf.constant(request[name]) for name in Features._fields))
    options = Options.of(Decoding(), len(features.image))
    return features, options._replace(**{name: tf.constant(request[name]) for name in RELEASED})


def with_text(*options):
    request = make_request([Decoding()] * len(options))
    features = {name: request[name] for name in Features._fields}
    return features | {"options": np.array(options, object)}


def rows_of(tensors, rows):
    return {name: values[rows] for name, values in tensors.items()}


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        if values.dtype.kind == "f":
            np.testing.assert_allclose(found[name], values, atol=1e-4, strict=True, err_msg=name)
        else:
            np.testing.assert_array_equal(found[name], values, strict=True, err_msg=name)


def test_the_interface(session):
    for name in "serving_default", "from_features":
        assert set(session.signatures[name].inputs) == {"image", "objects", "object_count"}
        assert set(session.signatures[name].outputs) == {
            "caption",
            "log_prob",
            "confidence",
            "error",
        }
    assert set(session.signatures["describe_features"].inputs) == {*Features._fields, *RELEASED}
    assert "describe" not in session.signatures


def test_every_tensor_can_be_batched(session):
    for name in "from_features", "describe_features", "caption_features":
        signature = session.signatures[name]
        for info in [*signature.inputs.values(), *signature.outputs.values()]:
            rows, *others = (dim.size for dim in info.tensor_shape.dim)
            assert rows == -1
            assert all(size > 0 for size in others)


def test_the_n_best_are_the_live_models(session, ensemble):
    request = make_request(MIXED)
    reply = session.run("describe_features", request)
    texts, confidence, live = Writer(ensemble).write(*tensors_of(request))
    np.testing.assert_allclose(reply["confidence"], confidence, atol=1e-4)
    np.testing.assert_array_equal(reply["captions"], texts)
    np.testing.assert_allclose(reply["log_probs"], live.log_probs, atol=1e-4)
    np.testing.assert_array_equal(reply["caption"], reply["captions"][:, 0])
    assert reply["caption_count"].tolist() == [3, 32, 1, 5, 3]
    assert len(set(reply["caption"])) > 2


def test_from_features_is_describe_features_with_the_defaults(session):
    request = make_request([Decoding()] * 5)
    for name in "boxes", "scores", "labels":
        request[name] *= 0
    basic = {name: request[name] for name in session.signatures["from_features"].inputs}
    expected = session.run(
        "describe_features", request, ["caption", "log_prob", "confidence", "error"]
    )
    assert_same(session.run("from_features", basic), expected)


def test_merged_rows_get_what_they_would_alone(session):
    request = make_request(MIXED)
    merged = session.run("describe_features", rows_of(request, [0, 1, 2, 3, 4, 3, 3, 3]))
    for row in range(len(MIXED)):
        alone = session.run("describe_features", rows_of(request, [row]))
        assert_same(rows_of(merged, [row]), alone)


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("image", np.nan, "image must be finite"),
        ("objects", np.inf, "objects must be finite"),
        ("boxes", np.nan, "boxes must be finite"),
        ("scores", -np.inf, "scores must be finite"),
        ("image", 3e38, "the features are too large"),
        ("object_count", 17, "object_count must be from 0 to 16"),
        ("object_count", -1, "object_count must be from 0 to 16"),
        ("labels", 91, "labels must be from 0 to 90"),
        ("length", b"\xff", "length must be one of any, short, long"),
        ("beam_width", 0, "beam_width must be from 1 to 32"),
        ("beam_width", 2**31 - 1, "beam_width must be from 1 to 32"),
        ("max_length", 501, "max_length must be from 0 to 500"),
        ("min_length", 3, "min_length must not be above max_length"),
        ("length_penalty", np.nan, "length_penalty must be from -10 to 10"),
        ("no_repeat_ngram", -1, "no_repeat_ngram must be from 0 to 500"),
        ("temperature", np.inf, "temperature must be from 0 to 100"),
        ("seed", -1, "seed must be from 0"),
    ],
)
@pytest.mark.parametrize("temperature", [0.0, 1.0])
def test_a_bad_row_fails_alone(session, name, value, reason, temperature):
    request = make_request([MIXED[1], Decoding(max_length=2, temperature=temperature), *MIXED[2:]])
    others = [0, 2, 3, 4]
    expected = session.run("describe_features", rows_of(request, others))
    request[name][1] = value
    reply = session.run("describe_features", request)
    assert_same(rows_of(reply, others), expected)
    assert reason in reply.pop("error")[1].decode()
    assert not any(item for values in reply.values() for item in np.ravel(values[1:2]))


def test_unused_slots_may_hold_anything(session):
    request = make_request([Decoding()])
    expected = session.run("describe_features", request)
    for name, junk in {"objects": np.nan, "boxes": np.inf, "scores": np.nan, "labels": -5}.items():
        request[name][0, 3:] = junk
    assert_same(session.run("describe_features", request), expected)


def test_no_rows(session):
    reply = session.run("describe_features", rows_of(make_request(MIXED), []))
    assert reply["captions"].shape == (0, 32)


def test_a_model_without_length_classes_does_not_ignore_the_option(random_model):
    writer = Writer(Ensemble([random_model(length_classes=False)], letters(9)))
    plain, long = find_errors(*tensors_of(make_request(MIXED[:2])), writer).numpy()
    assert plain == b""
    assert b"without length classes" in long


def test_options_as_text_mean_what_the_inputs_mean(session):
    request = with_text(
        "",
        "beam_width=32&length=long&length_penalty=1.5",
        "&max_length=9&beam_width=1.0&max_length=2&",
        "temperature=.8&seed=4&beam_width=5",
        "min_length=12&no_repeat_ngram=2&length=%73hort",
    )
    expected = session.run("describe_features", make_request(MIXED))
    assert_same(session.run("caption_features", request), expected)


def test_each_row_has_its_own_prefix_and_bans(session):
    usual = session.run("caption_features", with_text("", "", ""))["caption"]
    banned = set(usual[1].decode().replace("狗", " 狗 ").split())
    bans = "&".join(f"ban={word.upper()}" for word in banned)
    reply = session.run("caption_features", with_text("prefix=Z%C3%A9bre %26 Cat", bans, ""))
    first, second, third = (caption.decode() for caption in reply["caption"])
    assert first.startswith("Zébre & Cat") and len(first) > len("Zébre & Cat")
    assert second and not banned & set(second.replace("狗", " 狗 ").split())
    assert third == usual[2].decode()


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("beams=3", "options must be NAME=VALUE"),
        (b"prefix=\xff", "options must be NAME=VALUE"),
        ("prefix=%ff", "prefix must be UTF-8 text"),
        ("prefix=a%0Ab", "prefix must be UTF-8 text on one line"),
        ("beam_width=two", "beam_width must be a whole number"),
        ("seed=1e30", "seed must be a whole number"),
        ("temperature=", "temperature must be a number"),
        ("beam_width=33", "beam_width must be from 1 to 32"),
        pytest.param("ban=" + "a" * 1001, "ban must be at most 1000 bytes", id="long ban"),
        pytest.param("&" * 9000, "options must be at most 8192 bytes", id="long text"),
    ],
)
def test_a_row_with_bad_text_fails_alone(session, text, reason):
    reply = session.run("caption_features", with_text("", text))
    assert reply["caption"][0] and not reply["error"][0]
    assert reason in reply["error"][1].decode()
