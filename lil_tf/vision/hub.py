"""Weights on Hugging Face, at a fixed revision, and local copies of them."""

import hashlib
import json
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lil_tf.errors import InputError

_FILE = "model.safetensors"
_SIZE_BYTES = 8  # A safetensors file begins with the length of its JSON header.


@dataclass(frozen=True)
class Published:
    repository: str
    revision: str
    digest: str  # What `digest_of` gives for it.
    prefix: str = ""  # If given, only the tensors whose names begin with it are downloaded.

    def path(self, local: str | None = None) -> str:
        """A file with these tensors: the one at or in `local`, or else one downloaded once."""
        if local is not None:
            file = os.path.join(local, _FILE) if os.path.isdir(local) else local
            if not os.path.isfile(file):
                raise InputError(f"{file} is not a local file. It must be {self.repository}'s.")
            return file
        import huggingface_hub  # Slow to load, and --help lists the encoders.

        whole = huggingface_hub.try_to_load_from_cache(
            self.repository, _FILE, revision=self.revision
        )
        if isinstance(whole, str):
            return whole
        try:
            if self.prefix:
                return self._part(huggingface_hub.cached_assets_path("lil-tf", self.repository))
            self._announce()
            return huggingface_hub.hf_hub_download(self.repository, _FILE, revision=self.revision)
        except Exception as error:  # Its HTTP library's errors share no base class with its own.
            raise InputError(
                f"cannot download {self.repository}: {error}\nCheck the connection and try again: "
                f"it goes on where it stopped. Or run `hf download {self.repository} {_FILE} "
                f"--revision {self.revision}` on a machine that is online, and copy its Hugging "
                f"Face cache to {huggingface_hub.constants.HF_HUB_CACHE}."
            ) from None

    def digest_of(self, local: str) -> str:
        """Of the tensors alone, so that a whole file and our part of it agree."""
        file, digest = open_tensors(self.path(local)), hashlib.sha256()
        for name in sorted(file.keys()):
            if name.startswith(self.prefix):
                digest.update(file.get_tensor(name).tobytes())
        return digest.hexdigest()[:16]

    def _announce(self) -> None:
        logging.getLogger("lil_tf").info("Downloading %s. This happens once.", self.repository)

    def _part(self, folder: Path) -> str:
        from filelock import FileLock

        path = folder / f"{self.revision}.safetensors"
        if path.exists():
            return str(path)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():  # Another process may have fetched it while we waited.
                self._announce()
                partial = path.with_suffix(".partial")
                self._download_part(partial)
                if self.digest_of(str(partial)) != self.digest:
                    partial.unlink()
                    raise ValueError("what arrived was damaged")
                partial.rename(path)
        return str(path)

    def _download_part(self, partial: Path) -> None:
        """Writes a header of our own, then whatever `partial` lacks of the tensors' span."""
        from tqdm import tqdm

        size = int.from_bytes(b"".join(self._span(0, _SIZE_BYTES)), "little")
        listed = json.loads(b"".join(self._span(_SIZE_BYTES, _SIZE_BYTES + size)))
        tensors = {name: entry for name, entry in listed.items() if name.startswith(self.prefix)}
        offsets = [offset for entry in tensors.values() for offset in entry["data_offsets"]]
        first, total = min(offsets), max(offsets) - min(offsets)
        for entry in tensors.values():
            entry["data_offsets"] = [offset - first for offset in entry["data_offsets"]]
        header = json.dumps(tensors).encode()
        header += b" " * (-len(header) % 8)
        header = len(header).to_bytes(_SIZE_BYTES, "little") + header
        if not partial.exists() or partial.stat().st_size < len(header):
            partial.write_bytes(header)
        done, start = partial.stat().st_size - len(header), _SIZE_BYTES + size + first
        bar = tqdm(total=total, initial=done, unit="B", unit_scale=True, leave=False, disable=None)
        with partial.open("ab") as file, bar:
            for block in self._span(start + done, start + total) if done < total else ():
                bar.update(file.write(block))

    def _span(self, start: int, end: int) -> Iterator[bytes]:
        import huggingface_hub

        url = huggingface_hub.hf_hub_url(self.repository, _FILE, revision=self.revision)
        with huggingface_hub.get_session().stream(
            "GET",
            url,
            headers={"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"},
            timeout=huggingface_hub.constants.HF_HUB_DOWNLOAD_TIMEOUT,
            follow_redirects=True,
        ) as response:
            if response.status_code != 206:
                raise ValueError(f"a request for part of the file got {response.status_code}")
            yield from response.iter_bytes()


def open_tensors(path: str) -> Any:
    import safetensors

    try:
        return safetensors.safe_open(path, "numpy")
    except (safetensors.SafetensorError, OSError) as error:
        raise InputError(
            f"the weights in {os.path.realpath(path)} are damaged ({error}). If lil-tf downloaded "
            "them, delete that file and they are fetched again."
        ) from None
