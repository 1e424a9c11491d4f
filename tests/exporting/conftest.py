import numpy as np
import pytest

from lil_tf.exporting.session import ModelSession
from lil_tf.inference.ensemble import Ensemble
from lil_tf.models.catalog import get_weights
from lil_tf.models.runs import Description, load_run, save_weights
from lil_tf.settings import Architecture
from lil_tf.text.vocabulary import RESERVED, Vocabulary
from serving import export


@pytest.fixture(scope="session")
def random_run(tmp_path_factory):
    """The folder of a run with no encoder, whose captions depend on all that it can read."""
    folder = str(tmp_path_factory.mktemp("run"))
    words = Vocabulary(
        (
            *RESERVED,
            *["a", "the", "dog", "cat", "café", "runs", "sleeps", "狗", "2×2", "on", "grass"],
        )
    )
    architecture = Architecture(hidden_size=16, object_details=True)
    description = Description(architecture, words, None, 6, 8, {})
    description.save(folder)
    random, weights = np.random.default_rng(0), get_weights(description.build())
    save_weights(folder, {name: random.normal(size=old.shape) for name, old in weights.items()})
    return folder


@pytest.fixture(scope="session")
def live_run(random_run):
    return load_run(random_run)


@pytest.fixture(scope="session")
def ensemble(live_run):
    return Ensemble.of([live_run])


@pytest.fixture(scope="session")
def exported(random_run, tmp_path_factory):
    base = tmp_path_factory.mktemp("models")
    assert export.main(["--run", random_run, "--out", str(base)]) == 0
    return (base / "1").rename(base / "moved")


@pytest.fixture(scope="session")
def session(exported):
    return ModelSession(str(exported))
