"""Runs lil-tf's commands as a user would, and prints their scores as Markdown."""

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


def points(score: dict[str, float] | None, interval: bool = False, sign: str = "") -> str:
    """An entry of scores.json, times 100."""
    if score is None:
        return "–"
    value, low, high = (f"{100 * score[key]:{sign}.1f}" for key in ("value", "low", "high"))
    return f"{value} ({low}, {high})" if interval else value


def print_table(header: list[str], rows: list[list[str]]) -> None:
    for row in [header, ["---"] + ["---:"] * (len(header) - 1), *rows]:
        print("|", " | ".join(row), "|")
    print()
