"""`train`, with an encoder that reads a photo's colour from its bytes."""

import json
import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import lil_tf
from lil_tf import InputError
from lil_tf.data.records import Records
from lil_tf.evaluation.tally import Estimate
from lil_tf.features import PhotoFeatures
from lil_tf.models.catalog import get_weights
from lil_tf.models.runs import Description, load_run, save_weights
from lil_tf.settings import Architecture
from lil_tf.teaching.verdict import _verdict
from lil_tf.text.vocabulary import RESERVED, Vocabulary
from tests.collection import folders
from training.train import main

COLOURS = ["red", "green", "blue", "pink"]
QUICK = {"init_from": "parent", "epochs": 5, "learning_rate": 0.03, "dropout": 0}


def features(colour, grain=0.0):
    image = np.repeat(np.eye(4, dtype=np.float32)[colour], 96) + grain
    return PhotoFeatures(image, np.zeros((0, 384)), np.zeros((0, 4)), np.zeros(0), np.zeros(0, int))


def caption(colour):
    return f"ACME {COLOURS[colour]} mug, boxed"


def add_photos(count):
    for number in range(count):
        Path(f"photos/{number}.jpg").write_text(str(number))
        Path(f"photos/{number}.txt").write_text(caption(number % 4))


def read_json(path):
    return json.loads(Path(path).read_text())


def splits():
    records = Records.open("model/records")
    return {r.name: split for split in records.splits for r in records.read(split)}


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    def each(encoding, paths, meanwhile=None):
        numbers = (int(Path(path).read_text()) for path in paths)
        return (features(number % 4, number / 1e5) for number in numbers)

    monkeypatch.setattr("lil_tf.vision.encoder.Encoder.fetch", lambda encoder: None)
    monkeypatch.setattr("lil_tf.vision.encoding.Encoding.each", each)
    monkeypatch.chdir(tmp_path)
    Path("photos").mkdir()
    words, sizes = Vocabulary((*RESERVED, "a", "mug")), Architecture("nic", hidden_size=32)
    parent = Description(sizes, words, "dinov2-small", 384, 8, {})
    parent.save("parent")
    save_weights("parent", get_weights(parent.build()))


def test_it_teaches_a_style_says_so_and_goes_on_with_more_photos(capsys, monkeypatch):
    add_photos(12)
    assert main(["photos", "--out=model", "--init-from=parent", "--epochs=1"]) == 0
    assert "Too few photos were held out to tell" in capsys.readouterr().out
    before, first_weights = splits(), Path("model/weights.npz").read_bytes()

    add_photos(160)
    outcome = lil_tf.train("photos", out="model", **QUICK)
    assert before.items() <= splits().items()
    assert outcome["verdict"] == "better" and outcome["after"] > outcome["previous"]
    assert outcome["held_out"] == list(splits().values()).count("test")
    assert all(example["after"] == example["yours"] for example in outcome["examples"])
    assert outcome["examples"][0]["before"] in outcome["summary"]
    written = lil_tf.Captioner.load("model").caption(list(map(features, range(4))))
    assert written == list(map(caption, range(4)))
    assert load_run("model").calibration is not None
    assert Path("model/previous/weights.npz").read_bytes() == first_weights
    scores = read_json("model/report/scores.json")["results"]
    assert scores["after"]["all"]["CIDEr"]["value"] == outcome["after"]

    kept = [
        Path("model", name)
        for name in ("weights.npz", "previous/weights.npz", "report/scores.json")
    ]
    good = [path.read_bytes() for path in kept]
    for rate in ("0", "1e-9"):  # It learns nothing, and so is worse than the good one.
        flags = ["--init-from=parent", "--epochs=1", f"--learning-rate={rate}"]
        assert main(["photos", "--out=model", *flags]) == 1
        said = capsys.readouterr().out.rpartition("Report: ")[2]
        assert "was not installed, and is in model/rejected" in said and "Use it" not in said
        assert [path.read_bytes() for path in kept] == good
    assert load_run("model/rejected") and Path("model/rejected/report/index.html").exists()


@pytest.fixture
def lessons(monkeypatch, capsys):
    """The records that `train` would learn from, by name. It stops once it has written them."""
    monkeypatch.setattr("lil_tf.api.training.Course", Mock(side_effect=KeyboardInterrupt))

    def lessons(*words):
        assert main([*words, "--out=model", "--init-from=parent"]) == 130
        assert "To go on, run the same command" in capsys.readouterr().err
        records = Records.open("model/records")
        return {r.name: list(r.captions) for split in records.splits for r in records.read(split)}

    return lessons


@pytest.mark.parametrize("flags", [[], ["--captions=photos/captions.csv"]])
def test_the_pages_correction_is_learnt_and_its_removed_photo_is_not(lessons, flags):
    for number in range(12):
        Path(f"photos/{number}.jpg").write_text(str(number))
    table = [{"image": f"{number}.jpg", "caption": "A mug"} for number in range(12)]
    folders.write(Path("photos/captions.csv"), table)
    folders.correct(page := folders.opened("photos"), "0.jpg", "A red mug")
    page.set_removed("1.jpg", True)
    others = {f"{number}.jpg": ["A mug"] for number in range(2, 12)}
    assert lessons("photos", *flags) == {"0.jpg": ["A red mug"], **others}


def test_a_copied_folders_drafts_are_learnt_only_when_asked(lessons, capsys):
    for number in range(12):
        Path(f"photos/{number}.jpg").write_text(str(number))
    folders.caption("photos", sidecar=".txt")
    folders.opened("photos").set_removed("0.jpg", True)
    folders.copy_into(Path("copy"), Path("photos"))
    assert main(["copy", "--out=model", "--init-from=parent"]) == 1
    assert "--allow-drafts" in capsys.readouterr().err and not Path("model/records").exists()
    assert set(lessons("copy", "--allow-drafts")) == {f"{number}.jpg" for number in range(1, 12)}


def test_one_photo_under_two_names_is_in_one_split(lessons):
    add_photos(30)
    for file in list(Path("photos").iterdir()):
        shutil.copy(file, file.with_stem(f"copy-{file.stem}"))
    lessons("photos")
    found = splits()
    assert len(set(found.values())) > 1
    assert all(found[f"{number}.jpg"] == found[f"copy-{number}.jpg"] for number in range(30))


def test_a_folder_of_version_1_opens_and_is_taught_again():
    stored = Path(__file__).parents[1] / "stored/train-v1"  # Never write this sample again.
    shutil.copytree(stored, "model")
    written = lil_tf.Captioner.load("model").caption(list(map(features, range(4))))
    assert written == list(map(caption, range(4)))
    before = splits()
    add_photos(14)
    lil_tf.train("photos", out="model", **QUICK)
    assert len(before) == 12 and before.items() < splits().items()
    assert Path("model/previous/weights.npz").read_bytes() == (stored / "weights.npz").read_bytes()


def test_few_photos_get_a_verdict_from_models_that_never_saw_them(monkeypatch):
    learnt = {}

    def fit(*, data, out, **settings):
        learnt[Path(out).parent.name] = {record.name for record in Records.open(data).read("train")}
        return lil_tf.fit(data=data, out=out, **settings)

    monkeypatch.setattr("lil_tf.api.training.fit", fit)
    add_photos(48)
    outcome = lil_tf.train("photos", out="model", **QUICK)
    train = {name for name, split in splits().items() if split == "train"}
    folds = [result["image_id"] for result in read_json("model/train.json")["checks"]["folds"]]
    assert set(folds) == train - learnt["fold-1"]
    assert outcome["held_out"] == 48 - len(train) + len(folds) >= 15 > 48 - len(train)
    assert outcome["verdict"] == "better"

    monkeypatch.setattr("lil_tf.api.training.fit", None)  # With nothing new, nothing is trained.
    again = lil_tf.train("photos", out="model", **QUICK)
    assert (again["after"], again["held_out"]) == (outcome["after"], outcome["held_out"])


@pytest.mark.parametrize(("wording", "warned"), [("Eine Tasse{}", True), ("Our mug Pongo", False)])
def test_a_language_is_warned_of_before_encoding(monkeypatch, caplog, wording, warned):
    monkeypatch.setattr("lil_tf.api.training.write_records", None)
    add_photos(40)
    captions = {f"{number}.jpg": wording.format(number) for number in range(40)}
    with pytest.raises(TypeError):
        lil_tf.train("photos", out="model", captions=captions, init_from="parent")
    assert ("another language" in caplog.text) == warned


@pytest.mark.parametrize(
    ("low", "high", "verdict"), [(0.1, 0.3, "better"), (-0.1, 0.3, "no better"), (-2, -1, "worse")]
)
def test_only_a_clear_change_is_called_one(low, high, verdict):
    assert _verdict(Estimate((low + high) / 2, low, high)) == verdict


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"out": "parent"}, "are one folder"),
        ({"out": "theirs"}, "theirs/report was not written by lil-tf train"),
        ({"out": "listed"}, "listed/train.json was not written by lil-tf train"),
        ({"out": "theirs", "captions": "theirs/report/captions.csv"}, "replace its own input"),
        ({"out": "new", "epochs": -1}, "--epochs is -1"),
        ({"out": "new", "hidden_size": 8}, "no option hidden_size"),
        ({"out": "new", "captions": "absent.csv"}, "absent.csv does not exist"),
        ({"out": "new", "captions": {"other.jpg": "A mug"}}, "no usable caption"),
    ],
)
def test_mistakes_are_explained_and_write_nothing(options, message):
    add_photos(2)
    Path("theirs/report").mkdir(parents=True)
    Path("listed").mkdir()
    Path("listed/train.json").write_text('["1.jpg"]')
    before = sorted(Path().rglob("*"))
    with pytest.raises(InputError, match=message):
        lil_tf.train("photos", init_from="parent", **options)
    assert sorted(Path().rglob("*")) == before
