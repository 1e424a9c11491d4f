"""Runs the Java programs that come with pycocoevalcap.

Its own wrappers write into their install folder, never check that a reply belongs to its
request, and wait for ever on a dead METEOR.
"""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from pycocoevalcap.tokenizer import ptbtokenizer

from lil_tf.errors import InputError

JARS = Path(ptbtokenizer.__file__).parents[1]

# Under a decimal-comma locale, METEOR misreads its own numbers.
_LOCALE = ("-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8")
_PATIENCE_SECONDS = 120.0


def run_java(arguments: Sequence[str], lines: Sequence[str]) -> list[str]:
    """Returns one line for each line sent, or raises InputError with the reason."""
    java = shutil.which("java")
    if java is None:
        raise InputError("Java is not on the PATH")
    with TemporaryFile() as requests, TemporaryFile() as replies, TemporaryFile() as errors:
        requests.write("".join(f"{line}\n" for line in lines).encode())
        requests.seek(0)
        command = [java, *_LOCALE, *arguments]
        with subprocess.Popen(command, stdin=requests, stdout=replies, stderr=errors) as process:
            try:
                code = _wait_while_it_answers(process, replies)
            finally:
                process.kill()
        answers = _read_lines(replies)
        if code:
            said = " ".join((_read_lines(errors) or answers)[:2])
            raise InputError(f"Java stopped with exit code {code}: {said}")
    if len(answers) != len(lines):
        raise InputError(f"Java answered {len(answers)} of {len(lines)} lines")
    return answers


def _wait_while_it_answers(process: subprocess.Popen, replies: IO[bytes]) -> int:
    answered = 0
    while True:
        try:
            return process.wait(_PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            before, answered = answered, os.fstat(replies.fileno()).st_size
            if answered == before:
                raise InputError(f"Java gave no answer for {_PATIENCE_SECONDS:g} s") from None


def _read_lines(file: IO[bytes]) -> list[str]:
    file.seek(0)
    return [line.decode(errors="replace") for line in file.read().splitlines()]
