import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """Flickr8k, some COCO photos and reference outputs, which we may not redistribute."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("LIL_TF_DATA", default))
    if not (folder / "flickr8k").is_dir():
        pytest.skip("needs the real data sets: set LIL_TF_DATA to their folder")
    return folder
