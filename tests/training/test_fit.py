import errno
import json
import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_array_equal

import lil_tf
from lil_tf import hardware, storage
from lil_tf.data.records import Records
from lil_tf.models.runs import load_run
from lil_tf.trainer.step import TrainingStep
from lil_tf.trainer.validation import Validation
from training import fit, predict

CAPTIONS = [
    "a dog runs",
    "a café by the sea",
    "two cats sleep on a red sofa",
    "a boy jumps",
    "一 只 狗 在 跑",
    "the 2×2 grid",
    "a dog sleeps by the sofa",
    "two boys",
]
TINY = ["--hidden-size", "32", "--precision", "float32"]
PLAINEST = ["--model", "nic"]  # Quickest to trace, for a test that is not about the model.
BY_HEART = [*TINY, "--max-steps", "150", "--learning-rate", "0.02"]
BY_HEART += ["--dropout", "0", "--input-dropout", "0"]
TWO_STAGES = [*TINY, "--batch-size", "5", "--epochs", "4", "--self-critical-epochs", "1"]
TWO_STAGES += ["--averaging", "0.9", "--checkpoint-every", "3"]


@pytest.fixture(scope="module")
def data(write_records, tmp_path_factory):
    photos = [[caption] for caption in CAPTIONS]
    return write_records(tmp_path_factory.mktemp("records"), train=photos, val=photos[:3])


@pytest.fixture(scope="module")
def learnt(data, tmp_path_factory):
    run = tmp_path_factory.mktemp("run")
    assert train(data, run, *BY_HEART) == 0
    return run


@pytest.fixture(scope="module")
def undisturbed(data, tmp_path_factory):
    run = tmp_path_factory.mktemp("run")
    assert train(data, run, *TWO_STAGES) == 0
    return run


def train(data, run, *flags):
    return fit.main(["--data", str(data), "--out", str(run), *map(str, flags)])


def captions(run, data, out):
    flags = ["--run", str(run), "--data", data, "--split", "train", "--out", str(out)]
    assert predict.main(flags) == 0
    return [result["caption"] for result in storage.read_json(str(out))]


def assert_same_run(first, second):
    ours, theirs = (np.load(run / "weights.npz") for run in (first, second))
    for name in theirs:
        assert_array_equal(ours[name], theirs[name])
    assert (first / "history.json").read_text() == (second / "history.json").read_text()


def before_each_step(monkeypatch, action):
    take_step = TrainingStep.__call__

    def hooked(self, batch, step, rate):
        return take_step(self, action(batch, step) or batch, step, rate)

    monkeypatch.setattr(TrainingStep, "__call__", hooked)


def test_a_tiny_set_is_learnt_by_heart(data, learnt, tmp_path):
    expected = [caption.replace("一 只 狗 在 跑", "一只狗在跑") for caption in CAPTIONS]
    assert captions(learnt, data, tmp_path / "results.json") == expected


def test_features_are_standardised_inside_the_model(data, learnt):
    images = np.array([record.features.image for record in Records.open(data).read("train")])
    model = load_run(learnt).model
    standard = (images - model.feature_mean.numpy()[0]) * model.feature_scale.numpy()[0]
    assert np.allclose(standard.mean(axis=0), 0, atol=1e-5)
    assert np.allclose(standard.std(axis=0), 0.7, atol=1e-4)


def test_tensorboard_gets_the_loss_and_the_validation(learnt):
    (events,) = (learnt / "logs").iterdir()
    records = tf.compat.v1.train.summary_iterator(str(events))
    tags = {value.tag for event in records for value in event.summary.value}
    assert {"train/loss", "validation/cider", "validation/distinct", "samples"} <= tags


def test_one_photo_trains_on_a_remote_file_system_and_gives_its_caption(write_records):
    data = write_records("ram://one/records", train=[["a lone dog"]])
    assert train(data, "ram://one/run", *BY_HEART, "--max-steps", 25, *PLAINEST) == 0
    assert captions("ram://one/run", data, "ram://one/results.json") == ["a lone dog"]


def test_a_collapse_is_warned_of(write_records, tmp_path, capsys):
    data = write_records(tmp_path / "records", train=[["same"]] * 8)
    assert train(data, tmp_path / "run", *TINY, "--max-steps", 25, "--preset", "paper") == 0
    log = capsys.readouterr().err
    assert "12% distinct captions" in log
    assert "nearly every photo gets the same caption" in log


KILLED_WHILE_SAVING = """
import os, signal, sys
import tensorflow as tf
from training import fit

write, saves = tf.io.gfile.GFile.write, set()

def write_half_and_die(file, content):
    saves.update([file.name] * ("checkpoint" in file.name))
    if len(saves) == 2:
        write(file, content[: len(content) // 2])
        file.flush()
        os.kill(os.getpid(), signal.SIGKILL)
    write(file, content)

tf.io.gfile.GFile.write = write_half_and_die
fit.main(sys.argv[1:])
"""


def test_a_stopped_run_ends_as_an_undisturbed_one(data, undisturbed, tmp_path, monkeypatch, capsys):
    before_each_step(monkeypatch, lambda _, step: step == 4 and signal.raise_signal(signal.SIGTERM))
    assert train(data, tmp_path, *TWO_STAGES) == 143
    assert train(data, tmp_path, *TWO_STAGES) == 0
    assert "resuming at step 5" in capsys.readouterr().err
    assert_same_run(tmp_path, undisturbed)


@pytest.mark.slow
def test_a_run_that_is_killed_and_then_stopped_ends_as_an_undisturbed_one(
    data, undisturbed, tmp_path, monkeypatch, capsys
):
    flags = ["--data", data, "--out", tmp_path, *TWO_STAGES]
    killed = subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING, *flags], timeout=300)
    assert killed.returncode == -signal.SIGKILL
    assert list(tmp_path.glob("*.partial"))

    stops = {4: signal.SIGINT, 10: signal.SIGTERM}  # The second is in the self-critical stage.
    before_each_step(
        monkeypatch, lambda _, step: step in stops and os.kill(os.getpid(), stops[step])
    )
    for resumed, code in ((3, 130), (5, 143), (11, 0)):
        assert train(data, tmp_path, *TWO_STAGES) == code
        assert f"resuming at step {resumed}" in capsys.readouterr().err
    assert_same_run(tmp_path, undisturbed)
    assert not [*tmp_path.glob("*.partial"), *tmp_path.glob("checkpoint*")]


def test_a_nan_loss_and_a_full_disk_leave_the_last_good_checkpoint(
    data, tmp_path, monkeypatch, capsys
):
    def poison(batch, step):
        if step == 4:
            return batch._replace(
                features=batch.features._replace(image=batch.features.image * np.nan)
            )
        return batch

    def no_space(file, content):
        raise tf.errors.ResourceExhaustedError(None, None, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        before_each_step(patch, poison)
        assert train(data, tmp_path, *TWO_STAGES, *PLAINEST) == 1
    assert "NaN or infinite at step 5" in capsys.readouterr().err
    good = (tmp_path / "checkpoint.npz").read_bytes()
    assert json.loads(np.load(tmp_path / "checkpoint.npz")["progress"].item())["step"] == 3

    monkeypatch.setattr(tf.io.gfile.GFile, "write", no_space)
    assert train(data, tmp_path, *TWO_STAGES, *PLAINEST) == 1
    assert "checkpoint.npz: No space left on device" in capsys.readouterr().err
    assert (tmp_path / "checkpoint.npz").read_bytes() == good


def test_a_finished_run_is_left_alone(data, learnt, capsys):
    before = (learnt / "weights.npz").stat().st_mtime_ns
    assert train(data, learnt, *BY_HEART) == 0
    assert "already finished" in capsys.readouterr().err
    assert train(data, learnt, *BY_HEART, "--learning_rate=0.5", "--seed=7.0") == 1
    assert "--learning-rate 0.02 (not 0.5), --seed 0 (not 7)" in capsys.readouterr().err
    assert (learnt / "weights.npz").stat().st_mtime_ns == before


def test_records_of_another_vocabulary_or_encoder_are_refused(
    write_records, data, learnt, tmp_path, capsys
):
    photos = [[caption.replace("dog", "fox")] for caption in CAPTIONS]
    other = Records.open(write_records(tmp_path / "other", train=photos))
    ours = Records.open(data).vocabulary
    assert len(other.vocabulary) == len(ours)
    assert train(other.folder, learnt, *BY_HEART) == 1
    assert f"vocabulary {ours.digest} (not {other.vocabulary.digest})" in capsys.readouterr().err

    named = write_records(tmp_path / "named", encoder="dinov2-small", train=photos)
    assert train(named, tmp_path / "run", "--init-from", learnt) == 1
    assert predict.main(["--run", str(learnt), "--data", named, "--split", "train"]) == 1
    assert (
        capsys.readouterr().err.count("of dinov2-small (8 wide), but the run reads those of an un")
        == 2
    )


def test_fine_tuning_keeps_old_words_and_learns_new_ones(write_records, learnt, tmp_path):
    wanted = ["a fox runs", "a wolf sleeps"]
    data = write_records(tmp_path / "records", train=[[caption] for caption in wanted])
    still = ["--init-from", learnt, "--max-steps", 1, "--learning-rate", 0]
    assert train(data, tmp_path / "still", *still) == 0
    old, new = load_run(learnt), load_run(tmp_path / "still")
    known = len(old.vocabulary)
    assert new.vocabulary.words == (*old.vocabulary.words, "fox", "wolf")
    assert_array_equal(new.model.words[:known], old.model.words)
    assert_array_equal(new.model.word_scores.kernel[:, :known], old.model.word_scores.kernel)
    assert_array_equal(new.model.feature_mean, old.model.feature_mean)

    assert train(data, tmp_path / "run", "--init-from", learnt, *BY_HEART, "--max-steps", 50) == 0
    assert captions(tmp_path / "run", data, tmp_path / "results.json") == wanted


def test_a_corrupt_shard_is_named(data, tmp_path, capsys):
    shard = Path(shutil.copytree(data, tmp_path / "records"), "train-4.tfrecord")
    shard.write_bytes(shard.read_bytes()[:-9])
    assert train(shard.parent, tmp_path / "run", *TINY, *PLAINEST) == 1
    assert f"{shard} is corrupt" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--batch-size", "0"], "--batch-size is 0"),
        (["--learning-rate", "nan"], "--learning-rate is nan"),
        (["--model", "nic", "--objects", "once"], "an ablation of --model lil only"),
        (["--model", "nic", "--object-details"], "needs a model that reads objects"),
        (["--epochs", "0"], "--epochs 0 trains nothing"),
        (["--checkpoint-every", "0"], "--checkpoint-every is 0"),
        (["--init-from", "nowhere"], "nowhere is not a run"),
    ],
)
def test_a_bad_setting_is_refused_before_anything_is_written(
    data, tmp_path, capsys, flags, message
):
    assert train(data, tmp_path / "run", *TINY, *flags) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_the_records_folder_is_not_taken_for_a_run(data, capsys):
    assert train(data, data, *TINY) == 1
    assert "holds other data" in capsys.readouterr().err


@pytest.mark.parametrize(("flags", "expected"), [("avx2", "float32"), ("avx512_bf16", "bfloat16")])
def test_the_precision_follows_the_processor(monkeypatch, flags, expected):
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda kind: [])
    monkeypatch.setattr(Path, "exists", lambda path: True)
    monkeypatch.setattr(Path, "read_text", lambda path: f"flags : sse {flags}")
    monkeypatch.delenv("TF_ENABLE_ONEDNN_OPTS", raising=False)
    assert hardware.choose_precision("auto") == expected


def test_the_best_model_is_kept_and_not_the_last(write_records, tmp_path, monkeypatch):
    photos = [[caption] for caption in CAPTIONS * 3]
    data = write_records(tmp_path / "records", train=photos, val=photos, shard_size=24)
    ciders, seen = iter([0.2, 0.6, 0.4]), []
    really_judge = Validation.run

    def judge(validation):
        seen.append(validation._model.words.numpy())
        return really_judge(validation)._replace(cider=next(ciders))

    monkeypatch.setattr(Validation, "run", judge)
    random.seed(5)
    before = random.getstate()
    history = lil_tf.fit(
        data=data,
        out=tmp_path / "run",
        hidden_size=8,
        max_steps=75,
        model="nic",
        precision="float32",
    )
    assert (history["step"], history["best_cider"]) == (75, 0.6)
    run = load_run(history["run"])
    assert_array_equal(run.model.words, seen[1])
    assert not np.array_equal(seen[1], seen[2])
    assert random.getstate() == before
    anew = Validation(run.model, run, Records.open(str(tmp_path / "records")), 1).calibrate(None)
    np.testing.assert_allclose(run.calibration.weights, anew.weights, atol=1e-4)
