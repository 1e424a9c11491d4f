"""A run folder that is damaged, or that two commands want."""

import shutil

import numpy as np
import pytest

from lil_tf import InputError
from lil_tf.models.runs import load_run
from lil_tf.trainer.checkpoints import Progress, RunFolder
from lil_tf.trainer.step import TrainingStep
from training import fit


class Counter:
    """Stands in for the optimiser."""

    def __init__(self, value=0):
        self.value = value

    def state(self):
        return {"value": np.full(100, self.value)}

    def restore(self, state):
        self.value = state["value"][0]


def save(path, *steps):
    folder = RunFolder(str(path))
    folder.resume(Counter())
    for step in steps:
        folder.save(Counter(step), Progress(step, best_cider=0.5))


def resumed_step(path):
    progress = RunFolder(str(path)).resume(counter := Counter())
    assert counter.value == progress.step
    return progress.step


def cut(file, size=500):
    file.write_bytes(file.read_bytes()[:size])


@pytest.mark.parametrize("size", [0, 3, 500, -1])
def test_a_cut_off_checkpoint_falls_back_to_the_one_before(tmp_path, size):
    save(tmp_path, 1, 2, 3)
    assert resumed_step(tmp_path) == 3
    cut(tmp_path / "checkpoint.npz", size)
    assert resumed_step(tmp_path) == 2


def test_a_damaged_checkpoint_never_replaces_a_whole_one(tmp_path):
    save(tmp_path, 1, 2)
    cut(tmp_path / "checkpoint.npz")
    save(tmp_path, 3)
    (tmp_path / "checkpoint.npz").unlink()  # As between the two renames of a save.
    assert resumed_step(tmp_path) == 1


def test_with_no_whole_checkpoint_the_advice_works(tmp_path):
    save(tmp_path, 1)
    cut(tmp_path / "checkpoint.npz")
    with pytest.raises(InputError, match="checkpoint.npz is damaged.*delete what is damaged"):
        resumed_step(tmp_path)
    (tmp_path / "checkpoint.npz").unlink()
    assert resumed_step(tmp_path) == 0


def test_a_lost_model_sets_no_score_to_beat(tmp_path):
    save(tmp_path, 1)
    assert RunFolder(str(tmp_path)).resume(Counter()).best_cider is None
    (tmp_path / "weights.npz").touch()
    assert RunFolder(str(tmp_path)).resume(Counter()).best_cider == 0.5


def test_a_second_fit_is_refused_and_lost_weights_are_trained_again(
    write_records, tmp_path, monkeypatch, capsys
):
    data, run = write_records(tmp_path / "records", train=[["a dog"], ["a cat"]]), tmp_path / "run"
    flags = ["--data", data, "--out", str(run), "--hidden-size=8", "--max-steps=2", "--model=nic"]
    take_step, codes = TrainingStep.__call__, []

    def start_another(*arguments):
        monkeypatch.undo()
        codes.append(fit.main(flags))
        return take_step(*arguments)

    monkeypatch.setattr(TrainingStep, "__call__", start_another)
    assert (fit.main(flags), codes) == (0, [1])
    assert f"another lil-tf fit is writing to {run}" in capsys.readouterr().err

    lost = np.load(shutil.move(run / "weights.npz", tmp_path))
    with pytest.raises(InputError, match="has lost its weights.npz.*same `lil-tf fit`"):
        load_run(str(run))
    assert fit.main(flags) == 0
    np.testing.assert_equal(dict(np.load(run / "weights.npz")), dict(lost))
