"""Published weights, downloaded once at a fixed revision into Hugging Face's cache."""

import logging

import huggingface_hub
import numpy as np
import safetensors.numpy

from lil_tf.errors import InputError

Weights = dict[str, np.ndarray]

_FILE = "model.safetensors"
_REVISIONS = {
    "facebook/detr-resnet-50": "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "facebook/dinov2-base": "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
}


def load_weights(repository: str) -> Weights:
    path = huggingface_hub.try_to_load_from_cache(
        repository, _FILE, revision=_REVISIONS[repository]
    )
    if not isinstance(path, str):
        path = _download(repository)
    try:
        return safetensors.numpy.load_file(path)
    except (safetensors.SafetensorError, OSError) as error:
        raise InputError(
            f"the cached weights of {repository} are damaged ({error}). Fetch them again with "
            f"`{_command(repository)} --force-download`."
        ) from None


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


def under(weights: Weights, prefix: str) -> Weights:
    """The weights of one part of a network, named as within that part."""
    start = f"{prefix}."
    return {name[len(start) :]: array for name, array in weights.items() if name.startswith(start)}
