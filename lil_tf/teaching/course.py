"""Teaches a parent a set of records, and checks what came of it."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from lil_tf import storage
from lil_tf.data.records import Record, Records
from lil_tf.inference.captioner import Captioner
from lil_tf.models.kinds import LONG, SHORT, Kind
from lil_tf.models.runs import Description, Run, load_run
from lil_tf.settings import PLAIN_KIND
from lil_tf.teaching.folds import folds_of
from lil_tf.teaching.home import copy_run
from lil_tf.teaching.memories import memories_for
from lil_tf.teaching.recipe import recipe_for
from lil_tf.teaching.replay import Replay, disguised, write_lesson
from lil_tf.teaching.retention import inherit_calibration, said_of, share_kept
from lil_tf.teaching.scope import Scope
from lil_tf.teaching.verdict import Checks, results_of
from lil_tf.text.words import tokenize
from lil_tf.trainer.validation import calibrate_on_test

_log = logging.getLogger("lil_tf")
_FOLDS_REPLAY_ONE_IN = 4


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
        memories = memories_for(parent)
        reach = memories and Scope.of(self._taught, parent, memories.replayed, scope)
        self._replay = None
        # With a new language for all photos, the old one is to be forgotten.
        if memories and reach and not (foreign and reach.everywhere):
            _log.info(reach.explanation)
            self._replay = Replay(records, parent, self.parent.decoder, reach, memories)
            # A subject's new words may be a list of species, and no other language.
            self._recipe = recipe_for(records, False, reach, asked)
        else:
            self._recipe = recipe_for(records, foreign, None, asked)
        self.settings = self._recipe.settings | ({"scope": scope} if memories else {})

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

    @cached_property
    def _taught(self) -> list[Record]:
        return list(self._records.read("train"))

    def _fit(self, fit: Callable[..., object], folder: str, without: Sequence[Record] = ()) -> None:
        """The run is fitted apart, so that a resumed one is not changed twice."""
        data, settings = self._records, self._recipe.settings
        if self._replay or without:
            vocabulary = (self._replay or data).vocabulary
            data, train = replace(data, vocabulary=vocabulary), self._train_split(without)
            data = write_lesson(data, train, storage.join(folder, "records"))
        fitted = storage.join(folder, "fitted")
        fit(data=data.folder, out=fitted, init_from=self._run.folder, **settings)
        copy_run(fitted, folder)
        run = Description.load(folder)
        replace(run, kinds=tuple(map(self._searched, run.kinds))).save(folder)

    def _searched(self, kind: Kind) -> Kind:
        """A kind that was only replayed is still the parent's, and keeps its generation config."""
        source = PLAIN_KIND if kind.name in (SHORT, LONG) else kind.name
        if not self._replay or any(record.of_kind(source).captions for record in self._taught):
            return kind
        return next((own for own in self._run.kinds if own.name == kind.name), kind)

    def _train_split(self, without: Sequence[Record]) -> list[Record]:
        """A fold is judged only on photos like the taught ones, so it need replay little."""
        left_out = {record.name for record in without}
        taught = [record for record in self._taught if record.name not in left_out]
        train = taught * self._recipe.repeats
        if not (replay := self._replay):
            return train
        if not replay.scope.rewords:
            train += replay.of_usual_kind(taught) * self._recipe.repeats
            return train + replay.of_memories[:: _FOLDS_REPLAY_ONE_IN if without else 1]
        # The parent's own captions would drown out a new wording.
        described = [] if without else replay.of_taught(taught, len(train))
        return disguised(train + described, replay.memories.replayed)

    def _calibrate(self, folder: str) -> tuple[float | None, int]:
        """Returns the share of other photos whose subject is kept, and their number."""
        replay = self._replay
        others = replay.scope.far(replay.memories.checked) if replay else []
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
        if not self._replay or self._replay.scope.everywhere:
            return set()
        said = [found.caption for found in said_of(self.parent, [r.features for r in self._taught])]
        usual = [words for record in self._replay.of_memories for words in record.words]
        taught = {word for record in self._taught for words in record.words for word in words}
        return taught.difference(*usual, *tokenize(said + of_others))
