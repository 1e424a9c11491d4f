"""Reads one file of captions, in whichever layout it has."""

from lil_tf.data.columns import ColumnFlags, Finder
from lil_tf.data.entries import Caption, Skipped
from lil_tf.data.json_captions import read_json
from lil_tf.data.json_values import is_json
from lil_tf.data.table_captions import read_table
from lil_tf.data.text_file import as_text, read_content
from lil_tf.data.workbooks import is_workbook, read_workbook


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
    if any(isinstance(entry, Caption) and entry.reviewed for entry in entries):
        return entries
    # With no review begun, the file is plain captions.
    return [e._replace(reviewed=None) if isinstance(e, Caption) else e for e in entries]
