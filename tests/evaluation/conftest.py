import shutil
import sys
from importlib.util import find_spec

import pytest


@pytest.fixture(scope="session")
def java():
    if shutil.which("java") is None:
        pytest.skip("needs Java on the PATH")


@pytest.fixture(scope="session")
def english():
    if not (find_spec("spacy") and find_spec("en_core_web_sm")):
        pytest.skip("needs the parse extra and en_core_web_sm")


@pytest.fixture
def fake_java(tmp_path, monkeypatch):
    """Makes a Python script the only `java` on the PATH."""

    def install(script):
        program = tmp_path / "java"
        program.write_text(f"#!{sys.executable}\nimport sys, time\n{script}\n")
        program.chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))

    return install
