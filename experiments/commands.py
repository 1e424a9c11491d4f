"""Runs lil-tf's commands as a user would."""

import shlex
import subprocess
import sys


def lil_tf(command: str, *flags: object) -> None:
    """Stops the experiment if the command fails. Its output goes to stderr, clear of our table."""
    words = list(map(str, flags))
    print(f"$ lil-tf {command} {shlex.join(words)}", file=sys.stderr, flush=True)
    done = subprocess.run([sys.executable, "-m", f"training.{command}", *words], stdout=sys.stderr)
    if done.returncode:
        sys.exit(done.returncode)


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---"] + ["---:"] * (len(header) - 1), *rows]:
        print("|", " | ".join(row), "|")
    print()
