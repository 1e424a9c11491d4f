from dataclasses import replace

import pytest

from lil_tf.data.records import Record
from lil_tf.models.kinds import Kind
from lil_tf.teaching.generation import searched
from lil_tf.text.vocabulary import RESERVED, Vocabulary

WORDS = Vocabulary((*RESERVED, "archive", "old", "photo", "in", "colour", "a", *"01234"))
OLD, FITTED = Kind(max_length=16, min_length=6, risk_weight=16), Kind(max_length=20, min_length=3)


def taught(wording, count=5):
    texts = [wording.format(number) for number in range(count)]
    return [Record(text, text, [text], [text.split()], None) for text in texts]


@pytest.mark.parametrize(
    ("captions", "first", "last"),
    [
        (taught("archive photo {} in colour"), "archive photo", "colour"),
        (taught("a {}"), "", ""),
        (taught("archive photo {} in colour", 4), "", ""),
        (taught("archive photo {} in colour") + taught("old photo {} in colour", 1), "", "colour"),
    ],
)
def test_only_the_ends_that_all_of_many_captions_share_are_kept_to(captions, first, last):
    assert searched(FITTED, [OLD], captions, WORDS, True) == replace(
        FITTED, opening=first, last_word=last
    )


def test_other_photos_keep_the_parents_search():
    kind = searched(FITTED, [OLD], taught("our dog {} pongo"), WORDS, False)
    assert (kind.min_length, kind.risk_weight, kind.max_length, kind.last_word) == (6, 16, 20, "")
    assert kind.sure_end < 1
    coco = replace(OLD, name="coco")
    assert searched(replace(FITTED, name="coco"), [OLD, coco], taught("{}"), WORDS, True) == coco


@pytest.mark.parametrize(("framed", "weight"), [(0, 0), (3, 2), (15, 4)])
def test_the_verifier_counts_as_far_as_the_wording_is_the_parents(framed, weight):
    captions = taught("archive photo {} in colour")
    assert searched(FITTED, [OLD], captions, WORDS, True, framed).risk_weight == weight
