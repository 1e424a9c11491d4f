"""Where `caption` saves each result as it comes: a results file, and files beside the photos."""

from collections.abc import Sequence

import tensorflow as tf

from lil_tf import storage
from lil_tf.captions.results import GrowingResults, Result, draft_in, image_id_in
from lil_tf.collection.sidecars import sidecar_content, sidecars_of
from lil_tf.errors import InputError
from lil_tf.vision.files import FoundPhoto


class Destinations:
    """Refuses at once, before any work is done, whatever would destroy a caption."""

    def __init__(
        self,
        photos: Sequence[FoundPhoto],
        out: str | None,
        sidecar: str | None,
        skip_existing: bool,
        overwrite: bool,
    ) -> None:
        if skip_existing and not (out or sidecar):
            raise InputError("--skip-existing needs --out or --sidecar, to see what exists")
        if overwrite and not sidecar:
            raise InputError("--overwrite is for the files of --sidecar")
        self._file = GrowingResults(out, resume=skip_existing) if out else None
        sidecars = sidecars_of((photo.path for photo in photos), sidecar) if sidecar else {}
        self._sidecars = {
            photo: path
            for photo, path in sidecars.items()
            if overwrite or not tf.io.gfile.exists(path)
        }
        if not skip_existing and (there := sidecars.keys() - self._sidecars.keys()):
            raise InputError(
                f"{len(there):,} of the photos already have a {sidecar} file, such as "
                f"{sidecars[min(there)]}. Keep them with --skip-existing, or replace them with "
                "--overwrite."
            )
        self.waiting = [
            photo
            for photo in photos
            if not skip_existing or photo.path in self._sidecars or self._file_lacks(photo)
        ]

    def save(self, photo: FoundPhoto, result: Result) -> None:
        if sidecar := self._sidecars.get(photo.path):
            storage.write_bytes(sidecar, sidecar_content(result["caption"]))
        if self._file and self._file_lacks(photo):
            self._file.add(draft_in(self._file.path, result, photo.path))

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _file_lacks(self, photo: FoundPhoto) -> bool:
        return self._file is not None and not self._file.had(image_id_in(self._file.path, *photo))
