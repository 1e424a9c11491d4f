"""Decides what goes into every shard, before any photo is encoded.

The plan depends on the inputs and the seed alone, so each worker and each restart makes the same.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, NamedTuple

from lil_tf.data.entries import Caption, Skipped, excerpt
from lil_tf.data.names import NameIndex, path_parts, same_folders
from lil_tf.data.sources import Source
from lil_tf.data.splits import complete_splits, seeded_order, split_named
from lil_tf.errors import InputError
from lil_tf.limits import MAX_CAPTION_WORDS
from lil_tf.text.words import composed, tokenize

PHOTOS_PER_SHARD = 256
_TOKENIZE_BATCH = 4096


@dataclass
class Photo:
    name: str
    image_id: int | None = None
    captions: list[str] = field(default_factory=list)
    words: list[str] = field(default_factory=list)  # Each caption's tokens, joined by spaces.
    splits: set[str] = field(default_factory=set)  # Those that the caption file gives.
    digest: str = ""


class SplitList(NamedTuple):
    split: str
    path: str
    names: list[str]


class PlannedShard(NamedTuple):
    file: str
    split: str
    photos: list[Photo]
    digest: str  # Of all that decides the shard's bytes.


@dataclass(frozen=True)
class Plan:
    splits: dict[str, list[Photo]]
    shards: list[PlannedShard]
    skipped: list[Skipped]
    inputs: dict[str, Any]  # Digests and settings, under the names that messages use for them.

    def repeats(self) -> list[str]:
        """Photos that are in two splits, by name or by content."""
        places = defaultdict(list)
        for split, photos in self.splits.items():
            for photo in photos:
                places[photo.digest or photo.name].append((split, photo.name))
        return sorted(
            " = ".join(f"{excerpt(name)} ({split})" for split, name in group)
            for group in places.values()
            if len({split for split, _ in group}) > 1
        )


def make_plan(
    captions: Sequence[Caption],
    skipped: Iterable[Skipped],
    source: Source,
    lists: Sequence[SplitList],
    seed: int,
) -> Plan:
    skipped = list(skipped)
    photos = _gather(captions, source, skipped)
    if not photos:
        first = next((f" Skipped {reason}, such as {item}." for reason, item in skipped), "")
        raise InputError(f"found no usable caption of a photo in {source.path}.{first}")

    members = complete_splits(photos, _given_splits(photos, lists, skipped), seed)
    used = sorted(set().union(*members.values()))
    skipped += [Skipped("photos in no split", excerpt(n)) for n in sorted(photos.keys() - used)]
    for name, content in zip(used, source.digests(used), strict=True):
        photos[name].digest = content

    splits = {
        split: [photos[name] for name in seeded_order(names, seed, "shard")]
        for split, names in members.items()
    }
    inputs = {
        "the photos": digest((name, photos[name].digest) for name in used),
        "the captions": digest((photos[n].image_id, photos[n].captions) for n in used),
        "the splits": digest((split, sorted(names)) for split, names in members.items()),
        "--seed": seed,
        **source.settings,
    }
    return Plan(splits, list(_shards(splits, source)), skipped, inputs)


def digest(values: Iterable[Any]) -> str:
    summary = hashlib.sha256()
    for value in values:
        summary.update(json.dumps(value).encode())
    return summary.hexdigest()[:16]


def _gather(
    captions: Sequence[Caption], source: Source, skipped: list[Skipped]
) -> dict[str, Photo]:
    """The photos that exist and have a caption with words."""
    found = _match(dict.fromkeys(caption.photo for caption in captions), source.names)
    photos: dict[str, Photo] = {}
    for caption, words in zip(captions, _tokenized(captions), strict=True):
        match = found[caption.photo]
        if isinstance(match, Skipped):
            skipped.append(match._replace(item=f"{match.item} ({caption.place})"))
        elif not 0 < len(words) <= MAX_CAPTION_WORDS:
            fault = f"over the limit of {MAX_CAPTION_WORDS} words" if words else "with no words"
            skipped.append(Skipped(f"captions {fault}", f"{excerpt(match)} ({caption.place})"))
        else:
            photo = photos.setdefault(match, Photo(match, caption.image_id))
            photo.captions.append(composed(caption.text))
            photo.words.append(" ".join(words))
            if caption.split:
                photo.splits.add(split_named(caption.split, f"{caption.place} of the captions"))
    uncaptioned = sorted(set(source.names) - photos.keys())
    skipped += [Skipped("photos with no caption", excerpt(name)) for name in uncaptioned]
    return photos


def _match(spellings: Iterable[str], names: Iterable[str]) -> dict[str, str | Skipped]:
    index = NameIndex(names)
    found: dict[str, str | Skipped] = {}
    claims = defaultdict(list)
    for written in spellings:
        matches = index.matches(written)
        shown = excerpt("/".join(path_parts(written)))
        if len(matches) == 1:
            found[written] = matches[0]
            claims[matches[0]].append(written)
        elif matches:
            item = f"{shown} fits {excerpt(' and '.join(matches[:3]))}"
            found[written] = Skipped("captions whose name fits several photos", item)
        else:
            found[written] = Skipped("captions whose photo is absent", shown)
    # cats/1.jpg and dogs/1.jpg each fit a lone 1.jpg, but it cannot be both.
    for name, claimants in claims.items():
        paths = {"/".join(path_parts(written)[:-1]): written for written in claimants}
        if not all(same_folders(*pair) for pair in combinations(paths.values(), 2)):
            reason = "captions of photos in different folders that fit one file"
            found |= {w: Skipped(reason, excerpt(w)) for w in claimants if w != name}
    return found


def _tokenized(captions: Sequence[Caption]) -> Iterator[list[str]]:
    for start in range(0, len(captions), _TOKENIZE_BATCH):
        yield from tokenize([caption.text for caption in captions[start : start + _TOKENIZE_BATCH]])


def _given_splits(
    photos: Mapping[str, Photo], lists: Sequence[SplitList], skipped: list[Skipped]
) -> dict[str, set[str]]:
    """A list decides its own split and its own photos. The caption file decides the rest."""
    index = NameIndex(photos)
    by_id = {str(p.image_id): [name] for name, p in photos.items() if p.image_id is not None}
    given: dict[str, set[str]] = defaultdict(set)
    for split, path, names in lists:
        matches = {name: by_id.get(name) or index.matches(name) for name in names}
        members = {found[0] for found in matches.values() if len(found) == 1}
        if not members:
            example = f' Its first name is "{excerpt(names[0])}".' if names else ""
            raise InputError(f"{path} names no photo that exists and has a caption.{example}")
        given[split] |= members
        reason = f"names in the {split} list that fit no single captioned photo"
        skipped += [Skipped(reason, excerpt(n)) for n, found in matches.items() if len(found) != 1]

    listed_splits, listed = set(given), set().union(*given.values())
    for name in photos.keys() - listed:
        for split in photos[name].splits - listed_splits:
            given[split].add(name)
    return given


def _shards(splits: Mapping[str, list[Photo]], source: Source) -> Iterator[PlannedShard]:
    for split, photos in splits.items():
        count = -(-len(photos) // PHOTOS_PER_SHARD)
        for index in range(count):
            own = photos[index::count]
            contents = [(p.name, p.image_id, p.captions, p.words, p.digest) for p in own]
            file = f"{split}-{index:05}.tfrecord"
            yield PlannedShard(file, split, own, digest([source.settings, *contents]))
