"""What a training run shows: a progress bar, log lines and TensorBoard summaries."""

import logging
import time

import tensorflow as tf
from tqdm import tqdm

from lil_tf.trainer.step import Outcome
from lil_tf.trainer.validation import Validation, Verdict

_log = logging.getLogger("lil_tf")
_SUMMARY_EVERY = 10
_LINE_EVERY_SECONDS = 30


class Monitor:
    def __init__(self, log_folder: str, step: int, steps: int) -> None:
        self._writer = tf.summary.create_file_writer(log_folder)
        # A job's log gets a line now and then, in place of a bar.
        self._bar = tqdm(initial=step, total=steps, unit="step", disable=None, dynamic_ncols=True)
        self._steps, self._last_line = steps, -float(_LINE_EVERY_SECONDS)

    def stepped(self, step: int, stage: str, outcome: Outcome, rate: float) -> None:
        name = "reward" if stage == "self-critical" else "loss"
        value = getattr(outcome, name)
        self._bar.set_postfix_str(f"{name} {value:.3f}", refresh=False)
        self._bar.update()
        if self._bar.disable and time.monotonic() - self._last_line >= _LINE_EVERY_SECONDS:
            self._last_line = time.monotonic()
            _log.info("step %d of %d: %s %.3f", step, self._steps, name, value)
        if step % _SUMMARY_EVERY == 0:
            numbers = {name: value, "learning_rate": rate, "gradient_norm": outcome.gradient_norm}
            with self._writer.as_default(step):
                for key, number in numbers.items():
                    tf.summary.scalar(f"train/{key}", number)

    def validated(self, step: int, validation: Validation, verdict: Verdict, kept: bool) -> None:
        cider = "undefined" if verdict.cider is None else f"{100 * verdict.cider:.1f}"
        samples = [f"    {name}: {caption}" for name, caption in verdict.samples]
        with tqdm.external_write_mode():
            _log.info(
                "step %d, %s: loss %.3f, CIDEr %s, %.0f%% distinct captions%s\n%s",
                *(step, validation.split, verdict.loss, cider, 100 * verdict.distinct),
                *(", kept" if kept else "", "\n".join(samples)),
            )
            if validation.photo_count >= 4 and verdict.distinct <= max(
                0.02, 1 / validation.photo_count
            ):
                _log.warning(
                    "warning: nearly every photo gets the same caption. If this lasts, train for "
                    "longer, lower --learning-rate, or check that the photos' features differ."
                )
        with self._writer.as_default(step):
            for key, number in verdict.numbers.items():
                if number is not None:
                    tf.summary.scalar(f"validation/{key}", number)
            # The indent makes a Markdown code block, in which captions stay text.
            tf.summary.text("samples", "\n".join("    " + " ".join(s.split()) for s in samples))
        self._writer.flush()

    def close(self) -> None:
        self._bar.close()
        self._writer.close()
