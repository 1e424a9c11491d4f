import subprocess
import sys

import pytest

COMMANDS = "caption find ui train prepare fit predict evaluate export server client"
HELP = """
import sys
from lil_tf.cli import main
try:
    main([sys.argv[1], "--help"])
finally:
    assert not {"tensorflow", "keras"} & set(sys.modules)
"""


@pytest.mark.parametrize("command", COMMANDS.split())
def test_help_answers_without_loading_tensorflow(command):
    output = subprocess.check_output([sys.executable, "-c", HELP, command], text=True)
    assert output.startswith(f"usage: lil-tf {command}")
