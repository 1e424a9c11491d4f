"""The arrays of a published PyTorch network, from a safetensors file."""

import json
from typing import Any

import numpy as np

from lil_tf.errors import InputError
from lil_tf.vision.hub import SIZE_BYTES, open_tensors
from lil_tf.vision.layers import Dense, LayerNorm


class Weights:
    """A network, or one part of it. Its arrays are views of the file, as copies slow start-up."""

    def __init__(
        self, path: str, listing: dict[str, Any], content: np.ndarray, prefix: str = ""
    ) -> None:
        self._path, self._listing, self._content, self._prefix = path, listing, content, prefix

    @classmethod
    def open(cls, path: str) -> "Weights":
        open_tensors(path)  # Refuses a damaged file.
        file = np.asarray(np.memmap(path, mode="r"))
        end = SIZE_BYTES + int.from_bytes(file[:SIZE_BYTES].tobytes(), "little")
        return cls(path, json.loads(file[SIZE_BYTES:end].tobytes()), file[end:])

    def __getitem__(self, name: str) -> np.ndarray:
        entry = self._listing.get(name := self._prefix + name)
        if not entry:
            raise InputError(f"{self._path} holds another network: it has no {name}")
        if entry["dtype"] != "F32":
            return open_tensors(self._path).get_tensor(name).astype(np.float32)
        values = self._content[slice(*entry["data_offsets"])].view("<f4").reshape(entry["shape"])
        # A bias may outlive loading, and as a view would hold the whole file in memory.
        return values if values.ndim > 1 and values.flags.aligned else values.copy()

    def under(self, name: str) -> "Weights":
        return Weights(self._path, self._listing, self._content, f"{self._prefix}{name}.")

    def dense(self, name: str) -> Dense:
        """A linear layer, or a 1×1 convolution."""
        weight = self[f"{name}.weight"]
        return Dense(weight.reshape(len(weight), -1).T, self[f"{name}.bias"])

    def norm(self, name: str) -> LayerNorm:
        return LayerNorm(self[f"{name}.weight"], self[f"{name}.bias"])
