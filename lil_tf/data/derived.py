"""Records that are made from other records, and have their encoder and vocabulary."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from lil_tf.data.plan import PHOTOS_PER_SHARD, digest
from lil_tf.data.records import Record, Records, write_shard


def write_derived(
    original: Records, splits: Mapping[str, Sequence[Record]], folder: str, *differences: object
) -> Records:
    """`differences` go into the digest by which a run knows its records."""
    shards = {
        split: [
            write_shard(folder, f"{split}-{at}.tfrecord", own[at : at + PHOTOS_PER_SHARD])
            for at in range(0, len(own), PHOTOS_PER_SHARD)
        ]
        for split, own in splits.items()
    }
    source = digest([original.source, *differences])
    records = replace(original, folder=folder, splits=shards, source=source)
    records.publish()
    return records
