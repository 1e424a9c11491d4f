"""Results, in the layout of a results file, for the files and folders that a command is given."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from tqdm import tqdm

from lil_tf.captions.results import Result
from lil_tf.command import printable
from lil_tf.inference.captioner import BATCH_SIZE, Captioner, PhotoDescription
from lil_tf.settings import PLAIN_KIND
from lil_tf.vision.files import FoundPhoto
from lil_tf.vision.shards import sources_of

_log = logging.getLogger("lil_tf")


def outcomes_of(
    captioner: Captioner,
    photos: Sequence[FoundPhoto],
    *,
    n_best: int = 1,
    objects: bool = False,
    kinds: Sequence[str] = (),
    given: Sequence[Mapping[str, str]] = (),
    **options: Any,
) -> Iterator[Result | str]:
    """Each photo's result, or the reason why it has none. Wrong options are refused at once."""
    options.setdefault("batch_size", 1 if objects else BATCH_SIZE)  # Phrases are slow to come.
    captioner.expected = len(photos)
    if kinds[1:]:
        texts = captioner.stream_kinds(sources_of(photos), kinds, given, objects=objects, **options)
        keywords = options.get("keywords")
        return (
            _of_kinds(photo.name, own, objects, keywords)
            for photo, own in zip(photos, texts, strict=True)
        )
    options |= {"kind": kinds[0]} if kinds else {}
    described = captioner.stream(sources_of(photos), objects=objects, **options)
    return (
        found.error or as_result(photo.name, found, n_best, objects, options.get("keywords"))
        for photo, found in zip(photos, described, strict=True)
    )


def _of_kinds(
    name: str, found: dict[str, PhotoDescription], objects: bool, keywords: int | None
) -> Result | str:
    """A key for each kind. The first stands as the caption, and the least sure sets confidence."""
    if errors := [each.error for each in found.values() if each.error]:
        return errors[0]
    result = as_result(
        name, found.get(PLAIN_KIND) or next(iter(found.values())), 1, objects, keywords
    )
    result["confidence"] = min(each.confidence for each in found.values())
    return result | {kind: each.caption for kind, each in found.items()}


def reported(
    photos: Sequence[FoundPhoto], outcomes: Iterable[Result | str], progress: bool
) -> Iterator[tuple[FoundPhoto, Result | str]]:
    """Shows the progress, and names each failure in the log."""
    bar: Iterable[FoundPhoto] = tqdm(
        photos, unit="photo", leave=False, disable=None if progress else True
    )
    for photo, outcome in zip(bar, outcomes, strict=True):
        if isinstance(outcome, str):
            with tqdm.external_write_mode():
                _log.warning("skipped %s: %s", printable(photo.path), outcome)
        yield photo, outcome


def as_result(
    image_id: int | str,
    found: PhotoDescription,
    n_best: int = 1,
    objects: bool = False,
    keywords: int | None = None,
) -> Result:
    result: Result = {
        "image_id": image_id,
        "caption": found.caption,
        "log_prob": found.log_prob,
        "confidence": found.confidence,
    }
    if keywords:
        result |= {"keywords": list(found.keywords), "keyword_scores": list(found.keyword_scores)}
    if n_best > 1:
        best = found.candidates[:n_best]
        result["n_best"] = [{"caption": text, "log_prob": log_prob} for text, log_prob in best]
    if objects:
        result["objects"] = list(map(asdict, found.objects))
        result["words"] = list(map(asdict, found.words))
    return result
