import huggingface_hub
import numpy as np
import pytest
import safetensors.numpy

from lil_tf.errors import InputError
from lil_tf.vision.pretrained import Weights

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"


@pytest.fixture
def cached_file(tmp_path, monkeypatch):
    """Where the weights belong in an empty cache, on a machine with no network."""

    def offline(*arguments, **options):
        raise ConnectionError("no route")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    folder = tmp_path / "models--facebook--dinov2-small" / "snapshots" / REVISION
    folder.mkdir(parents=True)
    return folder / "model.safetensors"


def test_a_cached_model_needs_no_network(cached_file):
    safetensors.numpy.save_file({"part.bias": np.arange(3)}, cached_file)
    assert Weights.load(REPOSITORY).under("part")["bias"].tolist() == [0, 1, 2]


def test_a_failed_download_says_what_to_do(cached_file):
    with pytest.raises(InputError, match=f"(?s)no route.*hf download {REPOSITORY}.*{REVISION}"):
        Weights.load(REPOSITORY)


def test_a_damaged_cache_says_what_to_do(cached_file):
    cached_file.write_bytes(b"half a file")
    with pytest.raises(InputError, match="damaged.*--force-download"):
        Weights.load(REPOSITORY)
