import pytest
from numpy.testing import assert_allclose

from lil_tf import InputError
from lil_tf.inference.decoder import Decoder
from lil_tf.inference.ensemble import Ensemble
from lil_tf.settings import Decoding
from lil_tf.text.vocabulary import Vocabulary

VOCABULARY = Vocabulary.from_counts(dict.fromkeys("abcde", 1), 1)


@pytest.fixture(scope="module")
def decoders(random_model):
    model = random_model(words=len(VOCABULARY))
    return [Decoder(Ensemble([model], VOCABULARY), lanes) for lanes in (1, 3)]


@pytest.mark.parametrize("counts", [[4], [2, 0], [2, 0, 5, 1, 3, 3, 0]])
def test_lanes_change_neither_the_results_nor_their_order(decoders, random_features, counts):
    features = random_features(counts)
    plain, shared = (
        [row.candidates for row in decoder.decode(features, Decoding())] for decoder in decoders
    )
    for expected, found in zip(plain, shared, strict=True):
        assert [caption.text for caption in found] == [caption.text for caption in expected]
        assert_allclose([c.log_prob for c in found], [c.log_prob for c in expected], atol=1e-5)

    prefixes = [[4 + count % 5] * count for count in counts]
    assert_allclose(*(decoder.log_probs(features, prefixes) for decoder in decoders), atol=1e-5)


@pytest.mark.parametrize(
    ("prepend", "append", "expected"),
    [
        ("ohwx style, ", "", "ohwx style, {}"),
        ("ohwx", "#sks", "ohwx {} #sks"),
        ("(", "), 4k", "({}), 4k"),
        ("照片：", "。", "照片：{}。"),
    ],
)
def test_text_is_joined_to_the_finished_caption(
    decoders, random_features, prepend, append, expected
):
    features = random_features([2])
    (plain,) = decoders[0].decode(features, Decoding())
    (found,) = decoders[0].decode(features, Decoding(prepend=prepend, append=append))
    assert found.candidates == [
        own._replace(text=expected.format(own.text)) for own in plain.candidates
    ]


def test_a_prefix_may_fill_the_maximum_length_but_not_pass_it(decoders, random_features):
    (found,) = decoders[0].decode(random_features([2]), Decoding(prefix="a b", max_length=2))
    assert found.best.text == "a b"
    with pytest.raises(InputError, match="--prefix has more words than --max-length 2"):
        decoders[0].decode(random_features([2]), Decoding(prefix="a b c", max_length=2))
