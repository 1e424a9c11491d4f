"""Short captions and long descriptions of the same photos, from a file to a request."""

import json

import numpy as np
import pytest
import tensorflow as tf

import lil_tf
from lil_tf.data.pipeline import Batch
from lil_tf.data.records import Records
from lil_tf.models.catalog import get_weights
from lil_tf.models.kinds import Kind
from lil_tf.models.runs import load_run
from lil_tf.settings import Architecture, Training
from lil_tf.text.vocabulary import END
from lil_tf.trainer.beginning import begin
from lil_tf.trainer.checkpoints import RunFolder
from lil_tf.trainer.objectives import LengthClasses, with_object_dropout
from lil_tf.trainer.self_critical import SelfCritical
from tests.captioning import letters

THINGS = ["dog", "cat", "fox", "owl", "bee", "eel"]
FRAMES = {
    "": "A {}.",
    "tags": "Wild {} outdoors.",
    "Description": "One {} rests on the grass. The sky is grey. Trees stand behind it.",
}
PLAINLY = {"dropout": 0, "input_dropout": 0, "label_smoothing": 0, "precision": "float32"}


def prepared(folder, frames, things=THINGS, **options):
    folder.mkdir(exist_ok=True)
    vectors = np.eye(8)[: len(things)]
    arrays = {"image": vectors, "objects": vectors, "object_count": [1] * len(things)}
    np.savez(folder / "features.npz", names=things, **arrays)
    rows = [
        {"file_name": thing, "text": frame.format(thing), "kind": kind, "split": "train"}
        for thing in things
        for kind, frame in frames.items()
    ]
    (folder / "captions.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    sources = {"captions": folder / "captions.jsonl", "features": folder / "features.npz"}
    lil_tf.prepare(**sources, out=folder / "records", min_count=1, **options)
    return Records.open(str(folder / "records"))


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    return prepared(tmp_path_factory.mktemp("kinds"), FRAMES)


@pytest.fixture(scope="module")
def run(records, tmp_path_factory):
    """The last thing has no vector, as a word of another language would not."""
    folder = tmp_path_factory.mktemp("run")
    np.savez(folder / "lexicon.npz", words=THINGS[:-1], vectors=np.eye(8)[:5] - 1 / 8, nouns=THINGS)
    quickly = {"hidden_size": 32, "max_steps": 200, "learning_rate": 0.02, "object_dropout": 0.3}
    options = {"lexicon": folder / "lexicon.npz", **PLAINLY, **quickly}
    return lil_tf.fit(data=records.folder, out=folder / "run", **options)["run"]


def test_each_kind_comes_back_when_it_is_asked_for(records, run):
    photos, captioner = list(records.read("train")), lil_tf.Captioner.load(run)
    requests = {"": {}, "tags": {"kind": "Tags"}, "Description": {"length": "paragraph"}}
    for kind, options in requests.items():
        captions = captioner.caption([photo.features for photo in photos], **options)
        assert captions == [FRAMES[kind].format(photo.name) for photo in photos]
    together = captioner.caption_kinds(
        [photo.features for photo in photos], ["tags", "Description"]
    )
    assert together == [
        {kind: FRAMES[kind].format(photo.name) for kind in ("tags", "Description")}
        for photo in photos
    ]
    with pytest.raises(lil_tf.InputError, match="learnt only: caption, tags, description"):
        captioner.caption([photos[0].features], kind="poem")


def test_scores_keep_to_one_kind_and_validation_judges_each(records, run):
    results = [{"image_id": thing, "caption": FRAMES[""].format(thing)} for thing in THINGS]
    scores = lil_tf.evaluate(results=results, data=records.folder, split="train", no_meteor=True)
    assert scores["results"]["results"]["all"]["content_recall"]["value"] == 1
    history = RunFolder(run).history()
    # Captions of two words, tags of three and descriptions have so many of the four n-grams.
    assert history.best_cider == pytest.approx(10 * np.mean([2, 3, 4]) / 4)


def test_lengths_count_no_stops_and_only_plain_captions_have_classes(records, tmp_path):
    first = begin(records, Architecture(hidden_size=4), Training(), None)
    most = {kind.name: kind.max_length for kind in first.description.kinds}
    assert most == {"caption": 2, "tags": 3, "description": 14, "short": 2, "long": 2}
    assert first.lengths == (2, 3, 3, 4)
    plain = prepared(tmp_path, {"": "A {}. It rests. It is wet."})
    assert begin(plain, Architecture(hidden_size=4), Training(), None).lengths.short == 7


def test_the_longest_caption_counts_wherever_it_is(write_records, tmp_path, monkeypatch):
    monkeypatch.setattr("lil_tf.trainer.survey._SURVEYED_PHOTOS", 2)
    records = Records.open(write_records(tmp_path, train=[["a"]] * 5 + [["a b c d"]]))
    assert begin(records, Architecture(hidden_size=4), Training(), None).description.max_length == 4


def test_fine_tuning_keeps_the_kinds_and_the_lexicon_and_adds_to_them(run, tmp_path):
    parent, records = load_run(run), prepared(tmp_path, {"poem": "O {} 狐!"}, ["elk", "dog"])
    child = begin(records, parent.architecture, Training(), parent)
    assert [kind.name for kind in child.description.kinds][2:] == [
        "description",
        "poem",
        "short",
        "long",
    ]
    old = get_weights(parent.model)
    np.testing.assert_array_equal(child.weights["codes"][[0, 1, 2, 4, 5]], old["codes"])
    vectors = old["lexicon.vectors"]
    np.testing.assert_array_equal(child.weights["lexicon.vectors"][: len(vectors)], vectors)
    assert not child.weights["lexicon.vectors"][len(parent.vocabulary) :].any()


def test_only_the_usual_kind_is_rewarded_and_others_are_replayed(random_model, random_features):
    model = random_model(kinds=2, length_classes=False)
    kinds, bounds = [Kind(), Kind("description")], LengthClasses(2, 5)
    objective = SelfCritical(model, letters(9), kinds, Training(), bounds, [[[4]], [[5]]])
    seen, rewards = [], objective.rewards
    objective.rewards = lambda *arguments: seen.append(arguments[1].copy()) or rewards(*arguments)
    targets = np.int32([[[4, END, 0], [7, 8, END]], [[6, 6, END], [0, 0, 0]]])
    batch = Batch(random_features([1, 2]), targets, np.int32([[0, 1], [1, 0]]), [False] * 2)
    minibatch, _ = objective.minibatch(
        (tf.nest.map_structure(tf.constant, batch), tf.zeros(2, tf.int32))
    )
    assert seen[0].tolist() == [[[4, END, 0], [0, 0, 0]]]
    replayed = minibatch.codes == 1
    assert sorted(minibatch.targets[replayed][:, :3].numpy().tolist()) == [[6, 6, END], [7, 8, END]]
    assert min(minibatch.weight[replayed]) > 0 and len(replayed) == 7


def test_object_dropout_gives_what_fast_would(random_features):
    features = tf.nest.map_structure(tf.constant, random_features([3, 0] * 50))
    seen = with_object_dropout(features, 0.3, tf.constant([0, 1]))
    dropped = seen.object_count.numpy() == 1
    assert 15 < dropped.sum() < 45
    np.testing.assert_array_equal(seen.objects[dropped][:, 0], features.image[dropped])
    assert seen.boxes[dropped][:, 0].numpy().tolist() == [[0, 0, 1, 1]] * dropped.sum()
    assert not seen.labels[dropped].numpy().any()
    for own, given in zip(seen, features, strict=True):
        np.testing.assert_array_equal(own[~dropped], given[~dropped])
