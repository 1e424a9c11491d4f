"""TensorFlow, imported on first use: it takes seconds, and work on local files needs none of it."""

import importlib
from typing import Any


class _TensorFlow:
    def __getattr__(self, name: str) -> Any:
        return getattr(importlib.import_module("tensorflow"), name)


tf: Any = _TensorFlow()
