"""What `caption` and `client` share: which photos to do, and where each outcome is saved."""

import argparse
import logging
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, Self

from lil_tf.captions.failures import Failures, failures_beside
from lil_tf.captions.results import Result, is_metadata
from lil_tf.captions.results_file import writing_results
from lil_tf.errors import InputError
from lil_tf.inference.given_photos import given_photos, read_list
from lil_tf.jobs.resuming import still_to_do
from lil_tf.settings import decoding_from_flags
from lil_tf.storage import same_place
from lil_tf.vision.files import FoundPhoto
from lil_tf.vision.shards import digest_of

_log = logging.getLogger("lil_tf")


class Job:
    """Takes the flags of `add_job_flags`. `names` stands for photos that are no files.

    Drafts are on record as those of `runs`.
    It holds its --out from when it is made until its `with` block ends.
    """

    def __init__(
        self,
        flags: argparse.Namespace,
        names: Sequence[str] | None = None,
        runs: Sequence[str] = (),
    ) -> None:
        listed = [path for file in flags.list for path in read_list(file)]
        if names is None:
            photos = given_photos(flags.photos, listed)
        else:
            photos = [FoundPhoto(name, name) for name in names]
        metadata = flags.out if is_metadata(flags.out or "") else None
        if (flags.sidecar or metadata) and (names is not None or any(p.member for p in photos)):
            raise InputError(
                "--sidecar and metadata files are for photos that are files of their own. "
                "Use --out, with a name such as results.jsonl."
            )
        resume, overwrite = flags.skip_existing, flags.overwrite
        if (resume or overwrite) and not (flags.out or flags.sidecar):
            flag = "--skip-existing" if resume else "--overwrite"
            raise InputError(f"{flag} needs --out or --sidecar, to see what exists")
        if flags.failures and flags.out and same_place(flags.failures, flags.out):
            raise InputError("--failures and --out must be different files")

        self._digest_of = digest_of if names is None else lambda _: None
        self._file = self._folder = self._failures = None
        self._rows: dict[FoundPhoto, str] = {}
        self._drafts: set[FoundPhoto] = set()
        with ExitStack() as stack:
            if flags.out and not metadata:
                self._file = stack.enter_context(writing_results(flags.out, resume, overwrite))
                self._rows = still_to_do(photos, self._file.earlier(), self._digest_of)
            if path := flags.failures or (flags.out and failures_beside(flags.out)):
                self._failures = Failures(path, not overwrite, (photo.path for photo in photos))
            if flags.sidecar or metadata:  # Only then, as these are slow to load.
                from lil_tf.collection.destinations import Destinations
                from lil_tf.collection.journal import name_of

                given, decoding = [*flags.photos, *listed], decoding_from_flags(flags)
                self._folder = Destinations(
                    given,
                    photos,
                    metadata,
                    flags.sidecar,
                    resume,
                    overwrite,
                    decoding,
                    name_of(runs),
                )
                self._drafts = set(self._folder.waiting)
            self._stack = stack.pop_all()
        self.waiting = [p for p in photos if p in self._rows or p in self._drafts or not resume]
        self._done = 0
        if known := len(photos) - len(self.waiting):
            _log.info(f"{known:,} of {len(photos):,} photos have a caption.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self._stack.__exit__(*error)

    def save(self, photo: FoundPhoto, outcome: Result | str) -> None:
        """An outcome is a result, or the reason why there is none."""
        if not isinstance(outcome, str) and self._saved(photo, outcome):
            self._done += 1
            if self._failures:
                self._failures.begin()
        elif self._failures:
            reason = outcome if isinstance(outcome, str) else "its caption could not be saved"
            self._failures.add(photo.name, photo.path, reason)

    @property
    def exit_code(self) -> int:
        return 1 if self._done < len(self.waiting) else 0

    def _saved(self, photo: FoundPhoto, result: Result) -> bool:
        result = dict(result)
        digest = result.pop("digest", None)  # A worker on Ray has found it already.
        if self._file and photo in self._rows:
            digest = digest or self._digest_of(photo)
            row = result | {"image_id": self._rows[photo]}
            self._file.add(row | {"digest": digest} if digest else row)
        return self._folder.save(photo, result) if self._folder and photo in self._drafts else True
