"""Does fine-tuning teach the shipped model new words? python -m experiments.fine_tuning RECORDS

Takes Flickr8k's val photos, which it never trained on, and swaps common words for ones that it
does not know. 200 photos train, 100 choose the model and 700 are scored.
"""

import json
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from experiments.commands import lil_tf, points, print_table
from lil_tf.data.records import Record, Records, write_shard
from lil_tf.models.runs import SHIPPED, Description
from lil_tf.text.vocabulary import Vocabulary

_SWAPS = {
    "dog": "pooch",
    "dogs": "pooches",
    "man": "bloke",
    "woman": "dame",
    "boy": "lad",
    "girl": "lass",
    "people": "folk",
    "red": "crimson",
    "running": "dashing",
}


def _rewritten(record: Record) -> Record:
    words = [[_SWAPS.get(word, word) for word in caption] for caption in record.words]
    return record._replace(words=words, captions=[" ".join(caption) for caption in words])


def _write_records(source: Records, folder: str) -> None:
    photos = list(map(_rewritten, source.read("val")))
    splits = {"train": photos[:200], "val": photos[200:300], "test": photos[300:]}
    counts = Counter(word for photo in splits["train"] for words in photo.words for word in words)
    replace(
        source,
        folder=folder,
        vocabulary=Vocabulary.from_counts(counts, 3),
        splits={name: [write_shard(folder, name, split)] for name, split in splits.items()},
    ).publish()


def _compare(source: str, scratch: Path) -> None:
    if known := set(_SWAPS.values()) & set(Description.load(SHIPPED).vocabulary.words):
        sys.exit(f"the shipped model already knows {known}")
    data = "--data", scratch / "records"
    _write_records(Records.open(source), str(scratch / "records"))
    lil_tf("fit", *data, "--out", scratch / "fine-tuned", "--init-from", "shipped")
    lil_tf("fit", *data, "--out", scratch / "from-nothing")
    runs = {name: scratch / name for name in ("fine-tuned", "from-nothing")} | {
        "untouched": SHIPPED
    }
    results = [scratch / f"{name}.json" for name in runs]
    for run, out in zip(runs.values(), results, strict=True):
        lil_tf("predict", "--run", run, *data, "--out", out)
    lil_tf("evaluate", "--results", *results, *data, "--no-meteor", "--out", scratch / "report")
    scores = json.loads((scratch / "report/scores.json").read_text(encoding="utf-8"))["results"]
    rows = [
        [name, *(points(scores[name]["all"][m], True) for m in ("Bleu_4", "CIDEr"))]
        for name in runs
    ]
    print_table(["Model", "BLEU-4", "CIDEr"], rows)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        _compare(sys.argv[1], Path(folder))
