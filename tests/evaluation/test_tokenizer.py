import json
import random

import pytest

from lil_tf.evaluation.tokenizer import tokenize_for_scoring

STANFORD_GIVES = {
    "A dog's owner can't, won't, cannot go.": "a dog 's owner ca n't wo n't can not go",
    'A T-shirt (black/white) says "Hi" & more!': "a t-shirt -lrb- black/white -rrb- says hi & more",
    "1,000 dogs' bones cost $3.50 at 10:30...": "1,000 dogs bones cost $ 3.50 at 10:30",
    "Mr. Smith’s U.S. flag — in a “café”": "mr. smith 's u.s. flag in a café",
    "one\rtwo\nthree\u2028four\x85five\x0bsix\x0cseven": "one two three four five six seven",
    "...": "",
    "一只狗在跑。": "一 只 狗 在 跑",
    "कुत्ता दौड़ रहा है": "कुत्ता दौड़ रहा है",
    "a ||| b": "a | | | b",
    "": "",
}


def test_stanford_gives_one_row_for_each_caption(java):
    tokenized = tokenize_for_scoring(list(STANFORD_GIVES))
    assert tokenized == (list(STANFORD_GIVES.values()), "Stanford PTBTokenizer 3.4.1")


def test_the_stand_in_gives_the_same_rows_when_java_does_not_work(fake_java):
    fake_java("sys.exit('Unable to locate a Java Runtime')")
    tokenized = tokenize_for_scoring(list(STANFORD_GIVES))
    assert tokenized.captions == list(STANFORD_GIVES.values())
    assert "stand-in" in tokenized.tokenizer


def test_no_caption_runs_into_its_neighbour(java):
    pieces = [*"<>\"'.-(1/&@:\\\r\n\0\u2029\ufeff😀 ", "<a b='", "<!--", "-->", "1/2", "No.", "x"]
    seeded = random.Random(0)
    noise = ["".join(seeded.choices(pieces, k=seeded.randrange(6))) for _ in range(3000)]
    tokenized = tokenize_for_scoring([*noise, "the end"])
    assert "Stanford" in tokenized.tokenizer
    assert tokenized.captions[len(noise) :] == ["the end"]


@pytest.mark.parametrize("source", ["flickr8k", "coco"])
def test_the_stand_in_equals_stanford_on_real_captions(java, real_data, monkeypatch, source):
    folder = real_data / source
    if source == "coco":
        annotations = json.loads((folder / "captions.json").read_text())["annotations"]
        captions = [annotation["caption"] for annotation in annotations]
    else:
        names = set((folder / "Flickr_8k.testImages.txt").read_text().split())
        lines = (folder / "Flickr8k.token.txt").read_text().splitlines()
        captions = [line.split("\t")[1] for line in lines if line.split("#")[0] in names]
    stanford = tokenize_for_scoring(captions)
    monkeypatch.setenv("PATH", "")
    stand_in = tokenize_for_scoring(captions)
    assert stand_in.tokenizer != stanford.tokenizer
    assert stand_in.captions == stanford.captions
