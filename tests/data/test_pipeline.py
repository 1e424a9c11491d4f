from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

from lil_tf import InputError
from lil_tf.data import pipeline
from lil_tf.data.pipeline import Batches
from lil_tf.data.records import Records
from lil_tf.features import unstack
from lil_tf.text.vocabulary import END

# One caption a photo or eleven, and a paragraph.
PHOTOS = [[f"photo{n} " + "word " * k + "end" for k in range(1 + n % 11)] for n in range(21)]
PHOTOS += [["word " * 149 + "end"]]


@pytest.fixture
def records(write_records, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "_WINDOW_VALUES", 8 * 8)  # Three windows.
    return Records.open(write_records(tmp_path, train=PHOTOS))


def take(records, count, step=0, seed=0, **options):
    batches = Batches(records, records.vocabulary, 10, seed, **options)
    return list(islice(batches.from_step(step), count or batches.steps_per_epoch))


def test_an_epoch_has_each_caption_once_and_whole_with_its_photo(records):
    stored = {record.features.image.tobytes(): record for record in records.read("train")}
    seen = Counter()
    for batch in take(records, None):
        assert len(batch.targets) <= 10
        for photo, targets in zip(unstack(batch.features), batch.targets.numpy(), strict=True):
            record = stored[photo.image.tobytes()]
            for found, expected in zip(photo, record.features, strict=True):
                assert_array_equal(found, expected)
            *ids, last = np.trim_zeros(targets)
            assert last == END
            seen[record.name, " ".join(records.vocabulary.words[index] for index in ids)] += 1
    assert seen == Counter((r.name, caption) for r in stored.values() for caption in r.captions)


def test_by_photo_a_row_has_all_the_references(records):
    rows = [row for batch in take(records, None, by_photo=True) for row in batch.targets.numpy()]
    assert sorted(np.count_nonzero(row[:, 0]) for row in rows) == sorted(map(len, PHOTOS))


def test_batches_depend_only_on_the_seed_and_the_step(records):
    def flat(batches):
        return [part.numpy().tobytes() for part in tf.nest.flatten(batches)]

    whole = take(records, 32)
    for step in (3, 17):
        assert flat(take(records, 32 - step, step)) == flat(whole[step:])
    assert flat(take(records, 32, seed=1)) != flat(whole)
    epoch = len(take(records, None))
    assert flat(whole[:epoch]) != flat(whole[epoch : 2 * epoch])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes().replace(b"word", b"ward")), "is corrupt"),
        (lambda path: path.write_bytes(b""), "does not hold"),
        (Path.unlink, "is missing"),
    ],
)
def test_a_damaged_shard_is_named(records, damage, message):
    damage(Path(records.folder, "train-8.tfrecord"))
    with pytest.raises(InputError, match=f"train-8.tfrecord {message}"):
        take(records, None)
