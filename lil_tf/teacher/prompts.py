"""What a teacher is asked. A small model imitates the answers, so they must be plain and true."""

import os

from lil_tf.captions.text_file import read_text
from lil_tf.errors import InputError
from lil_tf.settings import DESCRIPTION_KIND, PLAIN_KIND, PathLike

# Given all the rules that `general`'s text was written to, SmolVLM-500M answers in one word.
_RULES = "Leave out moods, guesses, names and anything unclear."
_BY_LENGTH = {
    "short": "Describe this photo in one complete sentence of 4 to 7 words.",
    "any": "Describe this photo in one complete sentence of 7 to 14 words.",
    "long": "Describe this photo in one complete sentence of 15 to 22 words.",
    "paragraph": "Describe this photo in three to five simple sentences, 28 to 50 words in all: "
    "first its subject, then how that looks, and last what is around it.",
}


def prompt_for(file: PathLike | None, length: str = "any", kind: str = "") -> str:
    if file is not None:
        if not (text := read_text(os.fspath(file), "utf-8").strip()):
            raise InputError(f"--prompt {file} is empty")
        return text
    if kind not in ("", PLAIN_KIND, DESCRIPTION_KIND):
        raise InputError(f"the teacher needs --prompt, to know what a {kind} is")
    return f"{_BY_LENGTH['paragraph' if kind == DESCRIPTION_KIND else length]} {_RULES}"
