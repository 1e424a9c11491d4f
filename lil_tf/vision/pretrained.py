"""The arrays of a published PyTorch network, from a safetensors file."""

from typing import Any

import numpy as np
import safetensors

from lil_tf.errors import InputError
from lil_tf.vision.hub import open_tensors
from lil_tf.vision.layers import Dense, LayerNorm


class Weights:
    """A network, or one part of it. Each array is read when asked for."""

    def __init__(self, path: str, file: Any, prefix: str = "") -> None:
        self._path, self._file, self._prefix = path, file, prefix

    @classmethod
    def open(cls, path: str) -> "Weights":
        return cls(path, open_tensors(path))

    def __getitem__(self, name: str) -> np.ndarray:
        try:
            return self._file.get_tensor(self._prefix + name).astype(np.float32, copy=False)
        except safetensors.SafetensorError as error:
            raise InputError(f"{self._path} holds another network: {error}") from None

    def under(self, name: str) -> "Weights":
        return Weights(self._path, self._file, f"{self._prefix}{name}.")

    def dense(self, name: str) -> Dense:
        """A linear layer, or a 1×1 convolution."""
        weight = self[f"{name}.weight"]
        return Dense(weight.reshape(len(weight), -1).T, self[f"{name}.bias"])

    def norm(self, name: str) -> LayerNorm:
        return LayerNorm(self[f"{name}.weight"], self[f"{name}.bias"])
