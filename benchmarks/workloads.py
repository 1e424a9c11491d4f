"""Inputs for the benchmarks, made from a folder of records.

python -m benchmarks.workloads RECORDS SCRATCH
"""

import json
import shutil
import sys
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.search import PHOTOS, STEPS
from lil_tf.data.records import Records
from lil_tf.features import stack
from lil_tf.hardware import count_cores

_PEER_PHOTOS = 400


def _write_tenfold(records: Records, folder: Path) -> None:
    folder.mkdir()
    splits: dict[str, list] = {split: [] for split in records.splits}
    for copy in range(10):
        for split, shards in records.splits.items():
            for shard in shards:
                splits[split].append(replace(shard, file=f"{copy}-{shard.file}"))
                shutil.copyfile(Path(records.folder, shard.file), folder / splits[split][-1].file)
    replace(records, folder=str(folder), splits=splits).publish()


def _write_for_peer(records: Records, path: Path) -> None:
    photos = list(islice(records.read("train"), _PEER_PHOTOS))
    features = stack([photo.features for photo in photos])
    longest = max(len(words) for photo in photos for words in photo.words)
    targets = np.zeros([len(photos), 5, longest + 1], np.int32)
    for rows, photo in zip(targets, photos, strict=True):
        for number, row in enumerate(rows):
            ids = records.vocabulary.ids(photo.words[number % len(photo.words)])
            row[: len(ids)] = ids
    np.savez(
        path,
        image=features.image,
        objects=features.objects,
        count=features.object_count,
        targets=targets,
        vocabulary_size=len(records.vocabulary),
        threads=count_cores(),
        photos=PHOTOS,
        steps=STEPS,
    )


if __name__ == "__main__":
    source, scratch = Records.open(sys.argv[1]), Path(sys.argv[2])
    _write_tenfold(source, scratch / "tenfold")
    _write_for_peer(source, scratch / "peer.npz")
    print(json.dumps({"captions": sum(shard.captions for shard in source.shards("train"))}))
