"""Caption files and split lists as text, within the limits."""

import tensorflow as tf

from lil_tf import storage
from lil_tf.errors import InputError
from lil_tf.limits import MAX_CAPTION_FILE_BYTES

# JSON often comes as one line, and takes many times its size once it is parsed.
_MAX_LINE_BYTES = MAX_CAPTION_FILE_BYTES // 2


def read_text(path: str, encoding: str) -> str:
    """The file's text, with no byte-order mark and with "\\n" at the ends of lines."""
    if tf.io.gfile.exists(path) and tf.io.gfile.stat(path).length > MAX_CAPTION_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_CAPTION_FILE_BYTES >> 20} MiB")
    content = storage.read_bytes(path)
    if _has_long_line(content):
        raise InputError(
            f"{path} has a line longer than the limit of {_MAX_LINE_BYTES >> 20} MiB. "
            "Save it with one caption a line, as CSV or JSON Lines."
        )
    advice = "Save it as UTF-8 text, or name its encoding: --encoding cp1252, --encoding utf-16."
    try:
        text = content.decode(encoding)
    except UnicodeError as error:
        raise InputError(f"{path} is not {encoding} text ({error}). {advice}") from None
    except LookupError:
        raise InputError(f"--encoding {encoding} is not the name of a text encoding") from None
    if "\0" in text:
        raise InputError(f"{path} is not {encoding} text (it holds zero bytes). {advice}")
    return text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n")


def _has_long_line(content: bytes) -> bool:
    start = 0
    while len(content) - start > _MAX_LINE_BYTES:
        start = 1 + max(content.rfind(end, start, start + _MAX_LINE_BYTES + 1) for end in b"\n\r")
        if not start:
            return True
    return False
