import re
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from lil_tf import InputError
from lil_tf.inference import rules
from lil_tf.inference.decoder import Decoder
from lil_tf.inference.ensemble import Ensemble
from lil_tf.inference.options import Options
from lil_tf.inference.search import IMPOSSIBLE
from lil_tf.inference.writer import Writer
from lil_tf.models.runs import load_run
from lil_tf.settings import Decoding
from lil_tf.text.style import MARKS, Style
from lil_tf.text.vocabulary import END, START
from lil_tf.text.words import tokenize
from tests.captioning import decoder_of, letters, random_run


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    kinds = [{"seed": 0}, {"seed": 1, "model": "nic"}]
    return [random_run(tmp_path_factory.mktemp("run"), None, 6, **kind) for kind in kinds]


def test_a_run_with_itself_says_what_the_run_says(runs, random_features):
    features = random_features([2, 0, 5])
    alone, doubled = (decoder_of(*[runs[0]] * n).decode(features, Decoding()) for n in (1, 2))
    assert doubled == alone


def test_each_token_has_the_members_mean_probability(runs, random_features):
    features = random_features([3])
    _, log_prob, ids, _ = decoder_of(*runs).decode(features, Decoding(min_length=3))[0].best
    logits = [load_run(run).model((features, np.int32([[START, *ids]])))[0] for run in runs]
    mean = np.mean(tf.nn.softmax(logits), axis=0)
    assert_allclose(log_prob, np.log(mean[range(len(ids) + 1), [*ids, END]]).sum(), atol=1e-4)


def test_runs_of_other_words_features_or_weights_are_refused(runs):
    run = replace(load_run(runs[0]), encoder="dinov2-small", encoder_digest="aaaa")
    for change, message in [
        ({"vocabulary": letters(16)}, "differ in their words"),
        ({"encoder": "vgg16"}, "features of vgg16"),
        ({"encoder_digest": "bbbb"}, "weights aaaa, but .* has weights bbbb"),
    ]:
        with pytest.raises(InputError, match=message):
            Ensemble.of([run, replace(run, **change)])
    with pytest.raises(InputError, match="the published encoder has weights"):
        run.make_encoder()


def test_a_new_rule_is_one_function(random_model, random_features, monkeypatch):
    def never_end_in_a(log_probs, drafts):
        after_a = drafts.tokens[:, -1:] == drafts.vocabulary.ids(["a"])
        return tf.where(after_a & (tf.range(len(drafts.vocabulary)) == END), IMPOSSIBLE, log_probs)

    def endings():
        options = Options.of(Decoding(beam_width=32, max_length=2), 1)
        texts = (
            Writer(Ensemble([random_model()], letters(9)))
            .write(random_features([1]), options)
            .texts
        )
        return {text[-1:] for text in texts.numpy()[0]}

    assert b"a" in endings()
    monkeypatch.setattr("lil_tf.inference.writer.RULES", [*rules.RULES, never_end_in_a])
    assert b"a" not in endings() and b"b" in endings()


@pytest.mark.parametrize("faithful", [True, False])
def test_lengths_and_repeats_count_words_and_not_punctuation(
    random_model, random_features, faithful
):
    vocabulary = letters(8).styled(Style(faithful, True, "."), [*MARKS, ",", "!"])
    model = random_model(words=len(vocabulary))
    model.word_scores.bias.assign(model.word_scores.bias + 3 * (np.arange(len(vocabulary)) >= 8))
    decoding = Decoding(min_length=3, max_length=4, no_repeat_ngram=1, temperature=1, beam_width=32)
    (found,) = Decoder(Ensemble([model], vocabulary)).decode(random_features([2]), decoding)
    texts = [candidate.text for candidate in found.candidates]
    assert len(texts) == 32 and any("," in text for text in texts)
    for text, words in zip(texts, tokenize([t.replace("!", "") for t in texts]), strict=True):
        assert 3 <= len(words) == len(set(words)) <= 4
        shape = r"([,!] )?\w([,!]? \w)+[.,!]" if faithful else r"[A-D](,? [a-d]|! [A-D])+\."
        assert re.fullmatch(shape, text)
