"""Teaches a parent a set of records, and checks what came of it."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from lil_tf import storage
from lil_tf.data.derived import write_derived
from lil_tf.data.plan import digest
from lil_tf.data.records import Record, Records
from lil_tf.data.splits import held_out
from lil_tf.inference.captioner import Captioner
from lil_tf.models.runs import Description, Run, load_run
from lil_tf.teaching.folds import folds_of
from lil_tf.teaching.frame import unframed
from lil_tf.teaching.generation import captions_by_kind, frames_of, searched
from lil_tf.teaching.home import copy_run
from lil_tf.teaching.recipe import SETTINGS, epoch_of
from lil_tf.teaching.replay import Replay
from lil_tf.teaching.replay_buffer import buffer_for
from lil_tf.teaching.retention import inherit_calibration, said_of, share_kept
from lil_tf.teaching.verdict import Checks, results_of
from lil_tf.text.words import tokenize
from lil_tf.trainer.validation import calibrate_on_test

_log = logging.getLogger("lil_tf")
_FOLDS_REPLAY_ONE_IN = 4
_VAL_SHARE, _FEWEST_VAL, _MOST_VAL = 0.08, 20, 200


class Course:
    """`asked` are the user's own settings, and `scope` theirs or None."""

    def __init__(
        self,
        records: Records,
        parent: Run,
        foreign: bool,
        scope: str | None,
        asked: dict[str, Any],
    ) -> None:
        self.parent = Captioner([parent])
        self._records, self._run = records, parent
        taught = list(records.read("train"))
        self._replay, buffer = None, buffer_for(parent)
        if buffer:
            words, decoder = records.vocabulary, self.parent.decoder
            replay = Replay(taught, words, parent, decoder, buffer, scope)
            # With a new language for all photos, the old one is to be forgotten.
            if not (foreign and replay.everywhere):
                _log.info(replay.explanation)
                self._replay = replay
        self._vocabulary = (self._replay or records).vocabulary
        self._for_all = not self._replay or self._replay.everywhere
        is_faithful = records.vocabulary.is_faithful
        self._frames = frames_of(taught, parent.kinds, self._for_all) if is_faithful else {}
        self._frames |= self._replay.frames if self._replay else {}
        self._taught = self._unframed(taught)
        self._settings = SETTINGS | {name: own for name, own in asked.items() if own is not None}
        self.settings = self._settings | {"scope": scope}

    def teach(self, fit: Callable[..., object], folder: str) -> Checks:
        """Leaves a run in `folder`. `fit` is `lil_tf.fit`, which resumes."""
        self._fit(fit, folder)
        kept, others = self._calibrate(folder)
        folds, results = folds_of(self._records), []
        for number, fold in enumerate(folds, 1):
            _log.info(f"Few photos were held out. Cross-validating, {number} of {len(folds)}.")
            self._fit(fit, own := storage.join(folder, f"fold-{number}"), fold)
            results += results_of(Captioner([load_run(own)]), fold, self._records)
        return Checks(kept, others, results)

    def _unframed(self, records: list[Record]) -> list[Record]:
        style = self._vocabulary.style
        return unframed(records, self._frames, style) if style and self._frames else records

    def _fit(self, fit: Callable[..., object], folder: str, without: Sequence[Record] = ()) -> None:
        """The run is fitted apart, so that a resumed one is not changed twice."""
        splits, fitted = self._splits(without), storage.join(folder, "fitted")
        data = replace(self._records, vocabulary=self._vocabulary)
        texts = (record.captions for record in splits["train"])
        data = write_derived(data, splits, storage.join(folder, "records"), *texts)
        fit(data=data.folder, out=fitted, init_from=self._run.folder, **self._settings)
        copy_run(fitted, folder)
        run = Description.load(folder)
        known = self._run.kinds, captions_by_kind(self._taught), self._frames, self._for_all
        kinds = (searched(kind, *known) for kind in run.kinds)
        replace(run, kinds=tuple(kinds)).save(folder)

    def _splits(self, without: Sequence[Record]) -> dict[str, list[Record]]:
        """Training keeps its best model on val: the user's or some taught photos, and replayed."""
        if "val" in self._records.splits:
            val = self._unframed(list(self._records.read("val")))
        else:
            val = _for_val(self._taught)
        left_out = {record.name for record in (*val, *without)}
        taught = [record for record in self._taught if record.name not in left_out]
        replayed = []
        if replay := self._replay:
            # A fold is judged only on photos like the taught ones, so it need replay little.
            some = slice(None, None, _FOLDS_REPLAY_ONE_IN if without else 1)
            replayed = replay.train[some] + epoch_of(replay.of_taught(taught), [])
            if len(val) >= _FEWEST_VAL:  # As many of each, so that neither outweighs the other.
                val += replay.val[:: max(len(replay.val) // len(val), 1)]
        return {"train": epoch_of(taught, replayed)} | ({"val": val} if val else {})

    def _calibrate(self, folder: str) -> tuple[float | None, int]:
        """Returns the share of other photos whose subject is kept, and their number."""
        replay = self._replay
        others = replay.test if replay else []
        before, calibration = said_of(self.parent, others), self._run.calibration
        if others and calibration:
            words = self._subject_words([found.caption for found in before])
            after = inherit_calibration(folder, calibration, self._taught, words, others, before)
        else:
            calibrate_on_test(folder, self._records, calibration)
            after = said_of(Captioner([load_run(folder)]), others)
        return share_kept(self._run, others, before, after) if others else None, len(others)

    def _subject_words(self, of_others: list[str]) -> set[str]:
        """The taught words that the parent says neither of these photos nor of any others."""
        if not self._replay or self._replay.everywhere:
            return set()
        said = [found.caption for found in said_of(self.parent, [r.features for r in self._taught])]
        usual = [words for record in self._replay.train for words in record.words]
        taught = {word for record in self._taught for words in record.words for word in words}
        return taught.difference(*usual, *tokenize(said + of_others))


def _for_val(taught: Sequence[Record]) -> list[Record]:
    """None, where too few could be spared to choose by. Copies go together."""
    contents = [digest([record.features.image.tobytes().hex()]) for record in taught]
    chosen = held_out(contents, min(_VAL_SHARE, _MOST_VAL / len(taught)), 0)
    val = [record for record, own in zip(taught, contents, strict=True) if own in chosen]
    return val if _FEWEST_VAL <= len(val) < len(taught) / 2 else []
