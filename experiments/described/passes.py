"""Records in which each photo comes several times, with its text thinned anew each time."""

import random
from collections.abc import Iterator
from pathlib import Path

from experiments.described.sources import COCO_KIND
from experiments.described.thinning import Thinner
from lil_tf.data.derived import write_derived
from lil_tf.data.records import MANIFEST, Record, Records
from lil_tf.models.kinds import LONG, SHORT
from lil_tf.settings import DESCRIPTION_KIND, PLAIN_KIND
from lil_tf.text.words import tokenize

_CAPTION_CUTS, _DESCRIPTION_CUTS = 0.6, 0.55  # The chance of each.
_SHORT_AND_LONG = 0.15  # The share of a pass's photos that have each of these too.
_PEOPLES_CAPTIONS = 3  # Of a photo, in a pass.


def write_passes(records: Records, passes: int, folder: Path) -> Path:
    """One epoch of them is `passes` epochs of `records`."""
    if not (folder / MANIFEST).exists():
        train, val = (list(records.read(split)) for split in ("train", "val"))
        thinner, draw = Thinner(map(_description, train + val)), random.Random(0)
        train *= passes
        draw.shuffle(train)
        splits = {"train": _thinned(train, thinner, draw), "val": _thinned(val, thinner, draw)}
        write_derived(records, splits, str(folder), passes)
    return folder


def _thinned(records: list[Record], thinner: Thinner, draw: random.Random) -> list[Record]:
    def texts(record: Record) -> Iterator[tuple[str, str]]:
        description, people = _description(record), record.of_kind(COCO_KIND).captions
        yield PLAIN_KIND, thinner.caption(description, _CAPTION_CUTS, draw)
        if draw.random() < _SHORT_AND_LONG:
            yield SHORT, thinner.subject(description)
        if draw.random() < _SHORT_AND_LONG:
            yield LONG, thinner.caption(description, 0, draw)
        yield DESCRIPTION_KIND, thinner.description(description, _DESCRIPTION_CUTS, draw)
        for caption in draw.sample(people, min(len(people), _PEOPLES_CAPTIONS)):
            yield COCO_KIND, caption

    drawn = [list(texts(record)) for record in records]
    words = iter(tokenize([text for own in drawn for _, text in own]))
    return [
        record._replace(
            captions=[text for _, text in own],
            words=[next(words) for _ in own],
            kinds=tuple(kind for kind, _ in own),
        )
        for record, own in zip(records, drawn, strict=True)
    ]


def _description(record: Record) -> str:
    return record.of_kind(DESCRIPTION_KIND).captions[0]
