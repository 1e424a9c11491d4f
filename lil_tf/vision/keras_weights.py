"""Weights that Keras publishes as one file, and local copies of it."""

import hashlib
import os
import posixpath
from dataclasses import dataclass

from lil_tf.errors import InputError


@dataclass(frozen=True)
class KerasFile:
    url: str
    digest: str  # Its MD5, which is what Keras publishes.

    def path(self, local: str | None = None) -> str:
        name = posixpath.basename(self.url)
        if local is not None:
            if not os.path.isfile(local):
                raise InputError(f"{local} is not a local file. It must be Keras's {name}.")
            return local
        import keras

        try:
            return keras.utils.get_file(
                name, self.url, cache_subdir="models", file_hash=self.digest
            )
        except Exception as error:  # Keras reports a failed download as a bare Exception.
            raise InputError(
                f"cannot download {name}: {error}\nGet that file and give it as the encoder's "
                "weights, or put it in ~/.keras/models."
            ) from None

    def digest_of(self, local: str) -> str:
        with open(self.path(local), "rb") as file:
            return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()
