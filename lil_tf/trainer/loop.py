"""The training loop: step, validate, keep the best model, save, and stop when asked."""

import logging
import math
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import chain

from lil_tf import storage
from lil_tf.data.records import Records
from lil_tf.errors import InputError, Stopped
from lil_tf.models.catalog import set_weights
from lil_tf.models.runs import WEIGHTS, save_calibration, save_verifier, save_weights
from lil_tf.settings import Training
from lil_tf.trainer.beginning import Beginning
from lil_tf.trainer.checkpoints import Progress, RunFolder
from lil_tf.trainer.monitor import Monitor
from lil_tf.trainer.optimizer import Optimizer, learning_rate
from lil_tf.trainer.stages import Stage, plan_stages
from lil_tf.trainer.step import TrainingStep
from lil_tf.trainer.survey import has_replay
from lil_tf.trainer.validation import Validation, Verdict
from lil_tf.trainer.vertex import Cluster, Tuning

_log = logging.getLogger("lil_tf")
_FEWEST_STEPS_BETWEEN_VALIDATIONS = 25


@dataclass(frozen=True)
class Machine:
    """How a run is carried out. Unlike its settings, these may change when it resumes."""

    cluster: Cluster
    lanes: int
    precision: str
    checkpoint_every: int
    log_folder: str


class Trainer:
    def __init__(
        self,
        records: Records,
        beginning: Beginning,
        settings: Training,
        folder: RunFolder,
        machine: Machine,
    ) -> None:
        self._folder, self._machine, self._seed = folder, machine, settings.seed
        self._is_chief = machine.cluster.is_chief
        description, self._parent_calibration = beginning.description, beginning.parent_calibration
        with machine.cluster.variable_scope(machine.precision):
            self._model = description.build(machine.precision)
            parent = description.build(machine.precision) if has_replay(records) else None
        if parent:
            set_weights(parent, beginning.weights)
        self._optimizer = Optimizer(self._model, beginning.weights, settings, beginning.gains)
        self._stages = plan_stages(self._model, records, beginning, settings, parent)
        self._progress = folder.resume(self._optimizer, description.kinds)
        if len(set(steps := machine.cluster.gather(self._progress.step))) > 1:
            raise InputError(
                f"the workers would resume at steps {steps}. Give them one --out that all can see."
            )
        if self._is_chief:
            self._tuning = Tuning()
            self._best: Verdict | None = None
            self._validation = Validation(self._model, description, records, machine.lanes)
            folder.claim(description)
            if beginning.verifier:
                save_verifier(folder.path, beginning.verifier)

    def train(self) -> Progress:
        """Trains to the end. After a signal it saves, and raises Stopped."""
        progress, steps = self._progress, self._stages[-1].end
        resumed = f", resuming at step {progress.step}" if progress.step else ""
        cluster, precision = self._machine.cluster, self._machine.precision
        _log.info(f"Training for {steps} steps in {precision} on {cluster.describe()}{resumed}")
        monitor = (
            Monitor(self._machine.log_folder, progress.step, steps) if self._is_chief else None
        )
        with closing(monitor) if monitor else nullcontext(), _caught_signals() as signals:
            for stage in self._stages:
                for _ in self._take_steps(stage, monitor):
                    if monitor:
                        self._after_step(stage, monitor)
                    # A worker that stopped alone would leave the others waiting for it.
                    stop = max(cluster.gather(signals[0] if signals else 0))
                    if stop and progress.step < steps:
                        if self._is_chief:
                            self._folder.save(self._optimizer, progress)
                        cluster.wait_for_all()
                        _log.info("Stopped at step %d. The same command resumes.", progress.step)
                        raise Stopped(stop)
        if self._is_chief:
            self._calibrate()
            self._folder.finish(progress)
        return progress

    def _calibrate(self) -> None:
        if self._validation.chooses_model:
            path = self._folder.path
            set_weights(self._model, storage.read_arrays(storage.join(path, WEIGHTS)))
            save_calibration(path, self._validation.calibrate(self._parent_calibration, self._best))

    def _take_steps(self, stage: Stage, monitor: Monitor | None) -> Iterator[None]:
        progress, machine = self._progress, self._machine
        if progress.step >= stage.end:
            return
        batches = stage.batches.from_step(progress.step - stage.first_step)
        with ThreadPoolExecutor(1) as pool:  # The first shards are read while the step is traced.
            first = pool.submit(next, batches)
            step = TrainingStep(
                self._model,
                self._optimizer,
                stage.make_objective(),
                machine.cluster.strategy,
                machine.lanes,
                self._seed,
            )
        batches = chain([first.result()], batches)
        while progress.step < stage.end:
            rate = learning_rate(stage.peak_rate, progress.step - stage.first_step, stage.steps)
            outcome = step(next(batches), progress.step, rate)
            if not all(map(math.isfinite, outcome)):
                raise InputError(
                    f"the loss or its gradient became NaN or infinite at step {progress.step + 1}. "
                    f"The last good checkpoint, if any, stays in {self._folder.path}. "
                    "Lower --learning-rate, or check the features."
                )
            progress.step += 1
            if monitor:
                monitor.stepped(progress.step, stage.name, outcome, rate)
            yield

    def _after_step(self, stage: Stage, monitor: Monitor) -> None:
        step, epoch = self._progress.step, stage.batches.steps_per_epoch
        interval = epoch * math.ceil(_FEWEST_STEPS_BETWEEN_VALIDATIONS / epoch)
        if (step - stage.first_step) % interval == 0 or step == stage.end:
            self._validate(monitor)
        if step % self._machine.checkpoint_every == 0:
            self._folder.save(self._optimizer, self._progress)

    def _validate(self, monitor: Monitor) -> None:
        progress, validation = self._progress, self._validation
        with self._optimizer.trying_kept_weights() as weights:
            verdict = validation.run()
        if not math.isfinite(verdict.loss):
            raise InputError(
                f"the validation loss is NaN or infinite at step {progress.step}. "
                "Lower --learning-rate, or check the features."
            )
        keep = not validation.chooses_model or (verdict.cider or 0) >= (progress.best_cider or 0)
        if keep:
            save_weights(self._folder.path, weights)
            progress.best_cider, self._best = verdict.cider, verdict
        progress.validations.append({"step": progress.step, **verdict.numbers})
        monitor.validated(progress.step, validation, verdict, keep)
        # Tuning goes by the last report, which must be that of the model that we keep.
        if validation.split == "val" and progress.best_cider is not None:
            self._tuning.report(progress.best_cider, progress.step)


@contextmanager
def _caught_signals() -> Iterator[list[int]]:
    """Notes SIGTERM and Ctrl-C, so that the step can end and be saved. A second acts at once."""
    caught: list[int] = []
    if threading.current_thread() is not threading.main_thread():
        yield caught
        return

    def note(number: int, _: object) -> None:
        caught.append(number)
        signal.signal(number, before[signal.Signals(number)])

    before = {number: signal.signal(number, note) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield caught
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
