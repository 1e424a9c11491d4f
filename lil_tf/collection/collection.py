"""The captions of one folder. The page, `caption`, `train` and `prepare` all go through this.

What a person wrote or accepted is never replaced, hidden or outranked by a draft. Each change is
made under a lock that holds between processes, on the files as they are then.
"""

import os
import posixpath
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from lil_tf.captions.result_formats import Row
from lil_tf.collection import changes, keywords, renames
from lil_tf.collection.holdings import Holding
from lil_tf.collection.listing import as_root
from lil_tf.collection.notes import is_outside
from lil_tf.collection.places import Places
from lil_tf.collection.tables import Reading
from lil_tf.errors import InputError
from lil_tf.locks import in_turn

_FOLDERS_AT_ONCE = 40  # Each lock is an open file.
_SECONDS_FOR_FINGERPRINTS = 2.0  # On a slow disk, later looks take the rest.
_AS_USUAL = Reading()


class Correction(NamedTuple):
    text: str
    was: str | None  # The caption that the person saw,
    photo: str = ""  # and the fingerprint of the photo.
    reviewed: bool = True  # False leaves it as reviewed as it was.
    sidecar: str = ""  # The extension, if it came as a file of its own.


class Step(NamedTuple):
    """What became of one photo. `Collection.undo` takes it back."""

    before: Holding
    after: Holding
    refusal: str = ""  # Why nothing was changed.
    overtaken: bool = False  # The refusal is because of a change that the person has not seen.

    @property
    def changed(self) -> bool:
        return self.before != self.after


class _Overtaken(Exception):
    pass


class Collection:
    """Photos are named by their paths from the folder. Threads may share one."""

    def __init__(
        self,
        folder: str,
        reading: Reading = _AS_USUAL,
        within: Sequence[str] | None = None,
        photos: Iterable[str] = (),
    ) -> None:
        """`within` limits it to some folders and photos. `photos` names those that are elsewhere,
        for a folder that holds captions alone."""
        self.folder = as_root(folder)
        self.places = Places(self.folder, reading)
        self._within, self._elsewhere = within, list(photos)
        self._threads = threading.RLock()
        self._locked: set[str] = set()
        self._moves: dict[str, str] = {}

    def read(self) -> list[Holding]:
        """Every photo and its captions as they are now. It changes no file."""
        with self.turn():
            self._scan()
            holdings = {name: self.places.read(name, False) for name in self.places.photos}
            self.places.embedded.remember()
            left = self._left(self._moves)
            for name, note in renames.moved_notes(self.places, self._moves, left).items():
                if name in holdings:
                    holdings[name] = replace(left[name], note=note)
            return list(holdings.values())

    def refresh(self) -> list[Holding]:
        """`read`, which also takes note of edits and moves captions after their photos."""
        with self.turn():
            self._scan()
            places = self.places
            if any(table.problem and table.editable for table in places.tables.values()):
                return self.read()
            try:
                return self._tidy()
            except InputError:  # A folder that cannot be written can still be looked at.
                return self.read()

    @property
    def is_behind(self) -> bool:
        """Whether the last look found captions that have yet to follow their photos."""
        waiting = (
            each["file"] for n in self.places.noted.values() if not n.removed for each in n.held
        )
        return bool(self._moves or self.places.misnamed or any(waiting))

    def get(self, name: str) -> Holding:
        with self.turn():
            self.places.look([name])
            return self.places.read(name)

    def draft(self, name: str, draft: Row, replace: bool = False) -> Step:
        """Saves a model's caption if the photo has none, or with `replace` over its draft."""

        def change(holding: Holding) -> Holding:
            if holding.note.removed or holding.is_a_persons or (holding.winner and not replace):
                return holding
            return changes.drafted(self.places, holding, draft)

        return self.change({name: change})[0]

    def save(self, corrections: Mapping[str, Correction]) -> list[Step]:
        """Saves people's captions, each unless it would replace one that they have not seen."""

        def change(holding: Holding) -> Holding:
            text, was, photo, reviewed, ending = corrections[holding.name]
            winner = holding.winner
            if holding.problem:
                raise InputError(holding.problem)
            if holding.note.removed:
                raise _Overtaken("it was removed")
            if photo and photo != holding.note.photo:
                raise _Overtaken("another photo has this name now")
            if not (winner and winner.draft) and (winner and winner.text) not in (was, text):
                raise _Overtaken(f"it now says “{winner.text}”" if winner else "it has no caption")
            reviewed = reviewed or bool(winner and winner.reviewed)
            file = ending and self.places.sidecars.name_for(holding.name, ending)
            if file and self.places.home_of(holding.name) in self.places.tables:
                file = "" if self.places.tables[self.places.home_of(holding.name)].exists else file
            return changes.saved(self.places, holding, text, reviewed, file)

        return self.change(dict.fromkeys(corrections, change))

    def change_keywords(self, name: str, add: Sequence[str], remove: Sequence[str]) -> Step:
        """Saves a person's choices. Keywords that they do not name stay as they are."""

        def change(holding: Holding) -> Holding:
            if holding.problem:
                raise InputError(holding.problem)
            return keywords.chosen(self.places, holding, add, remove)

        return self.change({name: change})[0]

    def set_removed(self, name: str, removed: bool) -> Step:
        """Leaves a photo out of everything, or takes it back. Its file and its sidecars stay."""

        def change(holding: Holding) -> Holding:
            return changes.tidied(self.places, changes.marked_removed(holding, removed))

        return self.change({name: change})[0]

    def undo(self, steps: Iterable[Step]) -> list[Step]:
        """Takes back a step for each of some photos, unless the photo has changed again since."""
        by_name = {step.after.name: step for step in steps}

        def change(now: Holding) -> Holding:
            before, after, *_ = by_name[now.name]
            if _standing(now) != _standing(after):
                raise _Overtaken("it has been changed again")
            contents = dict(now.contents)
            for file in {*before.contents, *after.contents}:
                if before.contents.get(file) != after.contents.get(file):
                    contents.pop(file, None)
                    contents |= {file: before.contents[file]} if file in before.contents else {}
            note = before.note._replace(stamp=now.note.stamp)
            return replace(now, note=note, contents=contents, subjects=before.subjects)

        return self.change(dict.fromkeys(by_name, change))

    def change(
        self, wanted: Mapping[str, Callable[[Holding], Holding]], checked: bool = True
    ) -> list[Step]:
        """Applies each function to its photo as it is now, and saves what they return.

        Unless `checked`, a metadata file that cannot be read stops only what would change it.
        """
        with self.turn():
            self.places.look(wanted)
            if any(map(self._may_be_another_photo, wanted)):
                self.refresh()
            if checked:
                self.places.check()
            steps = self._change(wanted)
        return [steps[name] for name in wanted]

    def _change(self, wanted: Mapping[str, Callable[[Holding], Holding]]) -> dict[str, Step]:
        steps = {}
        for names in _by_folders(wanted):
            with self.turn(names):
                self.places.look(names)
                own = [self._step(name, wanted[name]) for name in names]
                failures = self.places.write(step[:2] for step in own if not step.refusal)
                for step in own:
                    name = step.before.name
                    if name in failures:
                        step = Step(step.before, step.before, failures[name])
                    elif step.changed:  # As the files spell it, for `undo` to compare.
                        step = step._replace(after=self.places.read(name))
                    steps[name] = step
        return steps

    def _step(self, name: str, change: Callable[[Holding], Holding]) -> Step:
        before = changes.noted(self.places, renames.identified(self.places, self.places.read(name)))
        try:
            after = changes.noted(self.places, change(before))
        except _Overtaken as reason:
            return Step(before, before, f"changed elsewhere: {reason}", overtaken=True)
        except InputError as error:
            return Step(before, before, str(error))
        return Step(before, after)

    def _may_be_another_photo(self, name: str) -> bool:
        stamp = self.places.notes.get(name).stamp
        return bool(stamp) and stamp != renames.stamp_of(self.places, name)

    def _scan(self) -> None:
        self.places.scan(self._within, self._elsewhere)
        self._moves = renames.find_moves(self.places)
        self.places.find_captions(self._moves)

    def _tidy(self) -> list[Holding]:
        places = self.places
        if places.misnamed:
            self._change(dict.fromkeys(places.misnamed, lambda h: changes.relabelled(places, h)))
            self._scan()
        if self._moves:
            self._follow_moves()
            self._scan()
        holdings = {name: places.read(name, False) for name in places.photos}
        places.embedded.remember()
        deadline = time.monotonic() + _SECONDS_FOR_FINGERPRINTS
        untidy = [
            name
            for name, holding in holdings.items()
            if changes.tidied(places, holding) != holding
            or self._may_be_another_photo(name)
            or (
                not holding.note.photo
                and time.monotonic() < deadline
                and renames.identified(places, holding) != holding
            )
        ]
        steps = self._change(dict.fromkeys(untidy, lambda each: changes.tidied(places, each)))
        return list((holdings | {name: step.after for name, step in steps.items()}).values())

    def _left(self, moves: Mapping[str, str]) -> dict[str, Holding]:
        names = {*moves, *moves.values()}
        return {name: renames.leaving(self.places, self.places.read(name)) for name in names}

    def _follow_moves(self) -> None:
        """Captions go into the notes, the notes move, and `tidied` puts the captions back."""
        places, names = self.places, [*self._moves, *self._moves.values()]
        with self.turn(next(_by_folders(names))):
            places.look(names)
            moves = {  # A command in a subfolder may have been quicker.
                old: new
                for old, new in self._moves.items()
                if places.notes.get(old).photo == places.noted[old].photo
            }
            left = self._left(moves)
            if failures := places.write((places.read(name), left[name]) for name in left):
                raise InputError(next(iter(failures.values())))
            renames.move_notes(places, moves, renames.moved_notes(places, moves, left))

    @contextmanager
    def turn(self, names: Iterable[str] = ()) -> Iterator[None]:
        """Locks the root, the tables outside it, and the folders on the way to these photos."""
        with self._threads:
            folders = set()
            if self.places.is_local:
                folders = self.places.folders_to_lock(names) | {os.path.realpath(self.folder)}
                for table in self.places.tables.values():
                    if is_outside(table.file) or (table.exists and os.path.islink(table.path)):
                        folders.add(os.path.dirname(os.path.realpath(table.path)))
            folders -= self._locked
            with in_turn(folders):
                self._locked |= folders
                try:
                    yield
                finally:
                    self._locked -= folders


def _standing(holding: Holding) -> tuple[object, ...]:
    note = holding.note
    files = holding.contents, holding.problem, holding.keywords
    return *files, note.removed, note.reviewed, note.held, note.photo


def _by_folders(names: Iterable[str]) -> Iterator[list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[posixpath.dirname(name)].append(name)
    folders = iter(groups.values())
    while batch := list(islice(folders, _FOLDERS_AT_ONCE)):
        yield [name for group in batch for name in group]
