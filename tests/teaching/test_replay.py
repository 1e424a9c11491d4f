"""`train` on a tiny parent that names eight things, each of which is one direction."""

from pathlib import Path

import numpy as np
import pytest

import lil_tf
from lil_tf.data.records import Record, Records
from lil_tf.features import PhotoFeatures
from lil_tf.inference.captioner import PhotoDescription
from lil_tf.models.calibration import Calibration
from lil_tf.models.runs import load_run, save_calibration
from lil_tf.teaching.replay import Replay
from lil_tf.teaching.replay_buffer import buffer_for, save_buffer
from lil_tf.teaching.retention import share_kept
from lil_tf.teaching.verdict import Checks, judge
from lil_tf.text.style import Style
from lil_tf.text.vocabulary import RESERVED, Vocabulary

THINGS = ["dog", "cat", "fox", "owl", "bee", "eel", "elk", "ant"]


def photo(number, thing):
    image = np.random.default_rng(number).normal(0, 0.03, 384) + np.repeat(np.eye(8)[thing], 48)
    nothing = np.zeros((0, 384)), np.zeros((0, 4)), np.zeros(0)
    return PhotoFeatures(*map(np.float32, (image, *nothing)), np.zeros(0, np.int32))


def one_of_each():
    return [photo(1000 + thing, thing) for thing in range(8)]


@pytest.fixture(scope="module", autouse=True)
def parent(tmp_path_factory):
    def each(encoding, contents, meanwhile=None):
        return (photo(*map(int, Path(path).read_text().split())) for path in contents)

    folder = tmp_path_factory.mktemp("parent")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("lil_tf.vision.encoder.Encoder.fetch", lambda encoder: None)
        patch.setattr("lil_tf.vision.encoding.Encoding.each", each)
        patch.setattr("lil_tf.teaching.replay_buffer.PATH", str(folder / "buffer.npz"))
        photos = folder_of(folder / "photos", [n % 8 for n in range(32)], "A {}.")
        options = {"split": {"train": names_in(photos)}, "min_count": 1, "encoder": "dinov2-small"}
        lil_tf.prepare(captions=photos, out=folder / "records", **options)
        quickly = {"objects": "none", "image_shortcut": True, "hidden_size": 32, "max_steps": 100}
        quickly |= {"learning_rate": 0.02, "precision": "float32"}
        run = lil_tf.fit(data=folder / "records", out=folder / "run", dropout=0, **quickly)["run"]
        landmarks = np.array([each.image for each in one_of_each()])
        unsure = Calibration(
            landmarks, np.zeros(384), np.array([-2, -1]), np.zeros(1), np.zeros(())
        )
        save_calibration(run, unsure)
        others = [photo(500 + n, n % 7 + (n % 14 > 6)) for n in range(84)]
        save_buffer(others, load_run(run).encoder_digest, str(folder / "buffer.npz"))
        yield run


def folder_of(folder, things, wording):
    folder.mkdir()
    for number, thing in enumerate(things):
        (folder / f"{number}.jpg").write_text(f"{number} {thing}")
        (folder / f"{number}.txt").write_text(wording.format(THINGS[thing]))
    return folder


def names_in(folder):
    return [path.name for path in folder.glob("*.jpg")]


def taught(parent, folder, things, wording):
    photos = folder_of(folder / "photos", things, wording)
    outcome = lil_tf.train(photos, out=folder / "model", init_from=parent, learning_rate=0.003)
    return outcome, lil_tf.Captioner.load(outcome["run"]).caption(one_of_each())


def test_the_buffer_comes_back_to_within_a_byte(parent):
    buffer = buffer_for(load_run(parent))
    assert list(map(len, buffer)) == [63, 7, 14]
    np.testing.assert_allclose(buffer.train[0].image, photo(502, 2).image, atol=0.01)


def test_a_subject_stays_in_its_place(parent, tmp_path):
    outcome, said = taught(parent, tmp_path, [0] * 12, "A dog, Rex.")
    assert said == ["A dog, Rex.", *(f"A {t}." for t in THINGS[1:])]
    assert outcome["kept"] == 1 and "Use it" in outcome["summary"]

    dog, cat = one_of_each()[:2]
    mongrel = dog._replace(image=dog.image + np.tile(np.float32([0.4, -0.4]), 192))
    real, alike, other = lil_tf.Captioner.load(outcome["run"]).stream([dog, mongrel, cat])
    assert "Rex" in alike.caption and alike.confidence < 0.1 < 0.7 < real.confidence
    assert other.confidence == pytest.approx(0.5, abs=0.01)


def test_a_frame_goes_everywhere_and_keeps_the_subject(parent, tmp_path):
    wording = "Seen: a {}!"
    _, said = taught(parent, tmp_path, [*range(6)] * 2, wording)
    assert said == list(map(wording.format, THINGS))
    options = {"init_from": tmp_path / "model", "learning_rate": 0.003}
    more = folder_of(tmp_path / "more", [0] * 12, "Seen: a dog, Rex!")
    again = lil_tf.Captioner.load(lil_tf.train(more, out=tmp_path / "again", **options)["run"])
    assert again.caption(one_of_each()[:2]) == ["Seen: a dog, Rex!", "Seen: a cat!"]


def test_a_style_holds_for_all_photos_and_keeps_the_original(parent, tmp_path):
    photos = folder_of(tmp_path / "photos", [*range(6)] * 2, "Seen: {0} and {0}!")
    options = {"init_from": parent, "learning_rate": 0.01, "scope": "style"}
    model = lil_tf.Captioner.load(lil_tf.train(photos, out=tmp_path / "model", **options)["run"])
    assert model.caption(one_of_each()[1]) == ["Seen: cat and cat!"]
    assert model.caption(one_of_each()[-1], kind="original") == ["A ant!"]


@pytest.mark.parametrize("faithful", [True, False])
def test_a_style_that_drops_punctuation_learns_its_frame(parent, faithful):
    run, texts = load_run(parent), [f"Seen: a {thing}!" for thing in THINGS[:6]]
    taught = [Record(t, t, [t], [t.split()], photo(n, n)) for n, t in enumerate(texts)]
    replay = Replay(taught, Vocabulary(RESERVED, Style(faithful)), run, None, buffer_for(run), None)
    assert (bool(replay.frames), replay.everywhere) == (faithful, not faithful)


def test_teaching_another_kind_leaves_the_usual_one_as_it_was(parent, tmp_path):
    photos = folder_of(tmp_path / "photos", [0] * 12, "")
    rows = [f"{name},Best Pup,title" for name in names_in(photos)]
    (table := tmp_path / "titles.csv").write_text("\n".join(["file_name,text,kind", *rows]))
    options = {"init_from": parent, "learning_rate": 0.01, "epochs": 4}
    outcome = lil_tf.train(photos, captions=table, out=tmp_path / "model", **options)
    captioner, dog = lil_tf.Captioner.load(outcome["run"]), one_of_each()[0]
    assert captioner.caption(dog, kind="title") == ["Best Pup"]
    assert captioner.caption(dog) == ["A dog."]


def test_a_titles_capitals_stay_out_of_the_usual_kind(parent):
    words = Vocabulary((*RESERVED, "dog", "acme"), Style(spellings={"dog": "Dog", "acme": "ACME"}))
    run, taught = load_run(parent), [Record("a", "a", ["Dog"], [["dog"]], photo(0, 0), ("title",))]
    replay = Replay(taught, words, run, None, buffer_for(run), None)
    assert replay.vocabulary.style.spellings == {"acme": "ACME"}


def test_a_model_that_forgot_is_not_advised(parent):
    records, others = Records.open(str(Path(parent).with_name("records"))), one_of_each()
    # It is as if the parent had called each photo by its neighbour's name.
    before = [PhotoDescription(None, f"A {thing}.") for thing in np.roll(THINGS, 1)]
    captioner = lil_tf.Captioner.load(parent)
    kept = share_kept(load_run(parent), others, before, list(captioner.stream(others)))
    checks = Checks(kept, len(others), [])
    outcome, lines, _ = judge(records, captioner, parent, f"{parent}/previous", checks)
    assert (outcome["kept"], outcome["verdict"]) == (0, "worse")
    assert "it has forgotten much" in lines[-1]
