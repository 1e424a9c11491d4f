"""Published weights, downloaded once at a fixed revision into Hugging Face's cache."""

import logging
from typing import Any

import huggingface_hub
import numpy as np
import safetensors

from lil_tf.errors import InputError
from lil_tf.vision.layers import Dense, LayerNorm

_FILE = "model.safetensors"
_REVISIONS = {
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "facebook/dinov2-base": "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
}


class Weights:
    """The arrays of a PyTorch network, or of one part of it, read when asked for."""

    def __init__(self, file: Any, prefix: str = "") -> None:
        self._file = file
        self._prefix = prefix

    @classmethod
    def load(cls, repository: str) -> "Weights":
        revision = _REVISIONS[repository]
        cached = huggingface_hub.try_to_load_from_cache(repository, _FILE, revision=revision)
        path = cached if isinstance(cached, str) else _download(repository)
        try:
            return cls(safetensors.safe_open(path, "numpy"))
        except (safetensors.SafetensorError, OSError) as error:
            raise InputError(
                f"the cached weights of {repository} are damaged ({error}). Fetch them again with "
                f"`{_command(repository)} --force-download`."
            ) from None

    def __getitem__(self, name: str) -> np.ndarray:
        return self._file.get_tensor(self._prefix + name)

    def under(self, name: str) -> "Weights":
        return Weights(self._file, f"{self._prefix}{name}.")

    def dense(self, name: str) -> Dense:
        """A linear layer, or a 1×1 convolution."""
        weight = self[f"{name}.weight"]
        return Dense(weight.reshape(len(weight), -1).T, self[f"{name}.bias"])

    def norm(self, name: str) -> LayerNorm:
        return LayerNorm(self[f"{name}.weight"], self[f"{name}.bias"])


def _download(repository: str) -> str:
    logging.getLogger("lil_tf").info("Downloading %s. This happens once.", repository)
    try:
        return huggingface_hub.hf_hub_download(repository, _FILE, revision=_REVISIONS[repository])
    except Exception as error:  # Its HTTP library's errors share no base class with its own.
        raise InputError(
            f"cannot download {repository}: {error}\nCheck the connection and try again. Or run "
            f"`{_command(repository)}` on a machine that is online, and copy its Hugging Face "
            f"cache to {huggingface_hub.constants.HF_HUB_CACHE}."
        ) from None


def _command(repository: str) -> str:
    return f"hf download {repository} {_FILE} --revision {_REVISIONS[repository]}"
