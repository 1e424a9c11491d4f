"""The flags that say how to read captions, which `prepare` and `train` share."""

from typing import Any

from lil_tf.settings import STYLES


def add_caption_flags(group: Any) -> None:
    add = group.add_argument
    add(
        "--style",
        choices=STYLES,
        help="how the model will write: as the captions are written (the default), in sentences "
        "with a capital and a stop, or in plain lower case",
    )
    add("--encoding", metavar="NAME", help="of captions and lists (default: utf-8)")
    add("--photo-column", metavar="COLUMN", help="a heading, a JSON key or a number from 1")
    add(
        "--caption-column",
        action="append",
        metavar="COLUMN",
        help="likewise; repeat it to use several columns",
    )
    add("--split-column", metavar="COLUMN", help='likewise, or "none" to ignore the splits')
