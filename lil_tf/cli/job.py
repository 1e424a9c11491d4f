"""What `caption` and `client` share: which photos to do, and where each outcome is saved."""

import argparse
import logging
from collections.abc import Sequence

from lil_tf.captions.failures import Failures, failures_beside
from lil_tf.captions.results import Result, is_metadata
from lil_tf.collection.destinations import Destinations
from lil_tf.errors import InputError
from lil_tf.inference.given_photos import given_photos, read_list
from lil_tf.settings import decoding_from_flags
from lil_tf.storage import same_place
from lil_tf.vision.files import FoundPhoto

_log = logging.getLogger("lil_tf")


class Job:
    """Takes the flags of `add_job_flags`. `names` stands for photos that are no files."""

    def __init__(self, flags: argparse.Namespace, names: Sequence[str] | None = None) -> None:
        listed = [path for file in flags.list for path in read_list(file)]
        if names is None:
            photos = given_photos(flags.photos, listed)
        else:
            photos = [FoundPhoto(name, name) for name in names]
        in_folder = flags.sidecar or is_metadata(flags.out or "")
        if in_folder and (names is not None or any(photo.member for photo in photos)):
            raise InputError(
                "--sidecar and metadata files are for photos that are files of their own. "
                "Use --out, with a name such as results.jsonl."
            )
        if flags.failures and flags.out and same_place(flags.failures, flags.out):
            raise InputError("--failures and --out must be different files")
        resume, self._failures = flags.skip_existing, None
        if path := flags.failures or (flags.out and failures_beside(flags.out)):
            self._failures = Failures(path, resume, (photo.path for photo in photos))
        self._saving = Destinations(
            [*flags.photos, *listed],
            photos,
            flags.out,
            flags.sidecar,
            resume,
            flags.overwrite,
            decoding_from_flags(flags),
        )
        self.waiting, self._done = self._saving.waiting, 0
        if known := len(photos) - len(self.waiting):
            _log.info(f"{known:,} of {len(photos):,} photos have a caption.")

    def save(self, photo: FoundPhoto, outcome: Result | str) -> None:
        """An outcome is a result, or the reason why there is none."""
        if not isinstance(outcome, str) and self._saving.save(photo, outcome):
            self._done += 1
            if self._failures:
                self._failures.begin()
        elif self._failures:
            reason = outcome if isinstance(outcome, str) else "its caption could not be saved"
            self._failures.add(photo.name, photo.path, reason)

    def close(self) -> None:
        self._saving.close()

    @property
    def exit_code(self) -> int:
        return 1 if self._done < len(self.waiting) else 0
