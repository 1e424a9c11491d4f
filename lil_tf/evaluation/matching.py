"""Pairs results files with the photos that have references, and says what does not pair."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import NamedTuple

from lil_tf.captions.names import match_names
from lil_tf.captions.results import Result
from lil_tf.errors import InputError
from lil_tf.evaluation.references import References, ScoredPhoto


class Matched(NamedTuple):
    photos: list[ScoredPhoto]  # Those that every file has.
    systems: dict[str, list[Result]]  # By a short name for the file; one result a photo.
    warnings: list[str]
    detected: bool = True  # Whether a detector has seen the photos.


def match(files: Mapping[str, Sequence[Result]], references: References) -> Matched:
    """files: each path's results. A result names its photo by id, or as a caption file would."""
    photos, part, detected = references
    found, warnings = [], []
    for path, results in files.items():
        own, strangers = _by_photo(path, results, _indices(results, photos))
        if not own:
            has = f"has {_some(strangers)}" if strangers else "is empty"
            raise InputError(
                f"{path} has no photo of {part}. The file {has}, and --data has "
                f"{_some([photo.image_id for photo in photos])}. Check --data and --split."
            )
        if strangers:
            warnings.append(f"{path} has {_some(strangers)} outside {part}: ignored.")
        if absent := [photo.image_id for index, photo in enumerate(photos) if index not in own]:
            warnings.append(f"{path} misses {_some(absent)} of {part}.")
        found.append(own)

    shared = [index for index in range(len(photos)) if all(index in own for own in found)]
    if not shared:
        raise InputError("no photo is in every results file, so they cannot be compared.")
    if len(shared) < len(photos):
        warnings.append(
            f"Scores cover {len(shared):,} of {len(photos):,} photos, "
            "and do not compare with scores on all of them."
        )
    names = _short_names(list(files))
    systems = {name: [own[i] for i in shared] for name, own in zip(names, found, strict=True)}
    return Matched([photos[index] for index in shared], systems, warnings, detected)


def _indices(results: Sequence[Result], photos: Sequence[ScoredPhoto]) -> dict[str, int]:
    """Each id that fits one of the photos, with that photo's index."""
    exact = {str(key): i for i, p in enumerate(photos) for key in (p.name, p.image_id)}
    by_name = {photo.name: index for index, photo in enumerate(photos)}
    ids = dict.fromkeys(str(result["image_id"]) for result in results)
    indices = {written: exact[written] for written in ids if written in exact}
    taken = set(indices.values())
    for written, name in match_names((w for w in ids if w not in exact), by_name).items():
        if isinstance(name, str):
            index = by_name[name]
            # These may be photos of other splits: id 7 beside a 007.jpg whose id is 6, and
            # more/a.jpg beside an a.jpg that has a result of its own.
            other_id = isinstance(photos[index].image_id, int) and re.fullmatch(
                r"0|[1-9]\d*", written
            )
            namesake = index in taken and posixpath.splitext(name)[0] != written
            if not other_id and not namesake:
                indices[written] = index
    return indices


def _by_photo(
    path: str, results: Sequence[Result], index_of: Mapping[str, int]
) -> tuple[dict[int, Result], list[int | str]]:
    own: dict[int, Result] = {}
    strangers, repeated = [], {}
    for result in results:
        index = index_of.get(str(result["image_id"]))
        if index is None:
            strangers.append(result["image_id"])
        elif index in own:
            repeated[index] = result["image_id"]
        else:
            own[index] = result
    if repeated:
        raise InputError(f"{path} repeats {_some(list(repeated.values()))}. Keep one caption each.")
    return own, strangers


def _some(ids: Sequence[int | str]) -> str:
    examples = ", ".join(map(repr, ids[:3])) + ", ..." * (len(ids) > 3)
    return f"{len(ids):,} photo{'s' * (len(ids) != 1)} ({examples})"


def _short_names(paths: Sequence[str]) -> list[str]:
    """The files' names; failing that their folders' names; failing that their paths."""
    stems = [PurePath(path).stem for path in paths]
    folders = [posixpath.basename(posixpath.dirname(path)) or "." for path in paths]
    return next(names for names in (stems, folders, [*paths]) if len(set(names)) == len(paths))
