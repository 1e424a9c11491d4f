"""A folder of records: TFRecord shards with one Example a photo, a vocabulary and a manifest.

The manifest is written last, so a folder that has one is whole.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from lil_tf import storage
from lil_tf.errors import InputError
from lil_tf.features import PhotoFeatures
from lil_tf.settings import DETECTOR_SIZES, PLAIN_KIND
from lil_tf.text.vocabulary import Vocabulary

MANIFEST = "manifest.json"
_FORMAT = "lil-tf records"
_VERSION = 4


# The name of a record whose captions are the parent's own. Training keeps to its odds there.
REPLAYED = "<replayed>"


class Record(NamedTuple):
    name: str  # The photo's path below the photo folder, with forward slashes.
    image_id: int | str  # COCO's number where there is one, else the name.
    captions: list[str]  # As the user wrote them.
    words: list[list[str]]  # The same captions, tokenised.
    features: PhotoFeatures
    kinds: tuple[str, ...] = ()  # Of each caption. Empty if all are plain.

    def of_kind(self, kind: str) -> "Record":
        """With only those of its captions, which may be none."""
        kinds = self.kinds or [PLAIN_KIND] * len(self.captions)
        kept = [index for index, own in enumerate(kinds) if own == kind]
        captions, words = [self.captions[i] for i in kept], [self.words[i] for i in kept]
        return self._replace(captions=captions, words=words, kinds=(kind,) * len(kept))


@dataclass(frozen=True)
class Shard:
    file: str
    photos: int
    captions: int


@dataclass(frozen=True)
class Records:
    """An opened folder of records."""

    folder: str
    encoder: str | None
    feature_size: int
    vocabulary: Vocabulary
    splits: dict[str, list[Shard]]  # Only splits that have photos.
    source: str  # A digest of the captions, photos and options that the records were made from.
    encoder_digest: str | None = None  # Unknown for features of one's own, and in version 1.
    detector_size: int = DETECTOR_SIZES[0]

    @classmethod
    def open(cls, folder: str) -> "Records":
        manifest = read_manifest(folder)
        try:
            return cls(
                folder=folder,
                encoder=manifest["encoder"],
                feature_size=manifest["feature_size"],
                vocabulary=Vocabulary.load(folder, manifest),
                splits={
                    split: [Shard(**shard) for shard in shards]
                    for split, shards in manifest["splits"].items()
                },
                source=manifest["source"],
                encoder_digest=manifest.get("encoder_digest"),
                detector_size=manifest.get("detector_size", DETECTOR_SIZES[0]),
            )
        except (KeyError, TypeError, AttributeError) as error:
            path = storage.join(folder, MANIFEST)
            raise InputError(f"{path} is damaged ({error!r}). Prepare it again.") from None

    def publish(self) -> None:
        """Writes the vocabulary and the manifest, once every shard is in place."""
        manifest = {
            "format": _FORMAT,
            "version": _VERSION,
            "encoder": self.encoder,
            "encoder_digest": self.encoder_digest,
            "detector_size": self.detector_size,
            "feature_size": self.feature_size,
            **self.vocabulary.save(self.folder),
            "source": self.source,
            "splits": {split: list(map(asdict, shards)) for split, shards in self.splits.items()},
        }
        storage.write_json(storage.join(self.folder, MANIFEST), manifest)

    def shards(self, split: str) -> list[Shard]:
        if split not in self.splits:
            raise InputError(
                f"{self.folder} has no {split} split. It has: {', '.join(self.splits)}."
            )
        return self.splits[split]

    def read(self, split: str) -> Iterator[Record]:
        for shard in self.shards(split):
            yield from map(_parse, self.read_serialized(shard))

    def read_words(self, split: str) -> Iterator[list[tuple[str, list[str]]]]:
        """Each photo's captions as a kind and words. It is far faster than `read`."""
        for shard in self.shards(split):
            for serialized in self.read_serialized(shard):
                fields = tf.train.Example.FromString(serialized).features.feature
                captions, kinds = _texts(fields, "words"), _texts(fields, "kinds")
                kinds = kinds or [PLAIN_KIND] * len(captions)
                yield [(kind, text.split(" ")) for kind, text in zip(kinds, captions, strict=True)]

    def read_serialized(self, shard: Shard) -> Sequence[bytes]:
        """All Examples of a shard, checked against their checksums and the manifest."""
        path = storage.join(self.folder, shard.file)
        try:
            examples: Any = next(iter(tf.data.TFRecordDataset(path).batch(shard.photos + 1)), [])
        except tf.errors.NotFoundError:
            problem = "is missing"
        except tf.errors.DataLossError:
            problem = "is corrupt"
        else:
            if len(examples) == shard.photos:
                return np.asarray(examples).tolist()
            problem = f"does not hold the {shard.photos} photos that the manifest lists"
        raise InputError(f"the shard {path} {problem}. Restore it, or prepare the records again.")


def read_manifest(folder: str) -> dict[str, Any]:
    path = storage.join(folder, MANIFEST)
    if not tf.io.gfile.exists(path):
        raise InputError(
            f"{folder} has no {MANIFEST}. Run `lil-tf prepare --out {folder}`; "
            "if that was interrupted, the same command finishes it."
        )
    return storage.read_versioned(path, _FORMAT, _VERSION)


def write_shard(folder: str, file: str, records: Iterable[Record]) -> Shard:
    """Writes a shard whole or not at all."""
    photos = captions = 0
    with (
        storage.replacing(storage.join(folder, file)) as partial,
        tf.io.TFRecordWriter(partial) as writer,
    ):
        for record in records:
            writer.write(_serialize(record))
            photos += 1
            captions += len(record.captions)
    return Shard(file, photos, captions)


def _serialize(record: Record) -> bytes:
    example = tf.train.Example()
    fields = example.features.feature
    fields["name"].bytes_list.value.append(record.name.encode())
    if isinstance(record.image_id, int):
        fields["image_id"].int64_list.value.append(record.image_id)
    fields["captions"].bytes_list.value.extend(text.encode() for text in record.captions)
    fields["words"].bytes_list.value.extend(" ".join(words).encode() for words in record.words)
    if record.kinds:
        fields["kinds"].bytes_list.value.extend(kind.encode() for kind in record.kinds)
    for name, array in record.features._asdict().items():
        values = fields[name].int64_list if name == "labels" else fields[name].float_list
        values.value.extend(array.ravel().tolist())
    return example.SerializeToString(deterministic=True)


def _texts(fields: Any, name: str) -> list[str]:
    return [value.decode() for value in fields[name].bytes_list.value]


def _parse(serialized: bytes) -> Record:
    fields = tf.train.Example.FromString(serialized).features.feature

    def floats(name: str) -> np.ndarray:
        return np.array(fields[name].float_list.value, np.float32)

    (name,) = _texts(fields, "name")
    image = floats("image")
    return Record(
        name=name,
        image_id=next(iter(fields["image_id"].int64_list.value), name),
        captions=_texts(fields, "captions"),
        words=[words.split(" ") for words in _texts(fields, "words")],
        features=PhotoFeatures(
            image=image,
            objects=floats("objects").reshape(-1, len(image)),
            boxes=floats("boxes").reshape(-1, 4),
            scores=floats("scores"),
            labels=np.array(fields["labels"].int64_list.value, np.int32),
        ),
        kinds=tuple(_texts(fields, "kinds")),
    )
