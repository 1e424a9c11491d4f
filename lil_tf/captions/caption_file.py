"""Reads one file of captions, in whichever layout it has."""

import logging

from lil_tf.captions.columns import ColumnFlags, Finder
from lil_tf.captions.entries import Caption, Skipped
from lil_tf.captions.json_captions import read_json
from lil_tf.captions.json_values import is_json
from lil_tf.captions.tables import read_table
from lil_tf.captions.text_file import as_text, read_content
from lil_tf.captions.workbooks import is_workbook, read_workbook

_log = logging.getLogger("lil_tf")


def read_file(
    path: str, encoding: str, flags: ColumnFlags, find: Finder
) -> list[Caption | Skipped]:
    content = read_content(path)
    if is_workbook(content):
        entries = list(read_workbook(path, content, flags, find))
    else:
        text = as_text(path, content, encoding)
        del content
        entries = list((read_json if is_json(path, text) else read_table)(path, text, flags, find))
    reviews = {entry.reviewed for entry in entries if isinstance(entry, Caption)}
    if reviews != {False}:
        return entries
    # It may have been corrected in an editor, where nobody sets the mark.
    _log.warning(f"Warning: no caption of {path} is marked as reviewed, so all of them are read.")
    return [e._replace(reviewed=None) if isinstance(e, Caption) else e for e in entries]
