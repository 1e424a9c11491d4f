"""Results files, in COCO's layout: [{"image_id": ..., "caption": ...}]. Other keys are kept."""

from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from lil_tf import storage
from lil_tf.errors import InputError
from lil_tf.limits import MAX_CAPTION_CHARACTERS

Result = dict[str, Any]

_LAYOUT = '[{"image_id": 42 or "a.jpg", "caption": "a dog runs"}, ...]'


def read_results(path: str) -> list[Result]:
    results = storage.read_json(path)
    if not isinstance(results, list):
        raise InputError(f"{path} is not a results file, which looks like {_LAYOUT}")
    for number, result in enumerate(results, 1):
        if problem := _problem(result):
            raise InputError(f"{path}: result {number} {problem}")
    return results


def write_results(path: str, results: Iterable[Result]) -> None:
    storage.write_json(path, list(results))


def check_replaceable(path: str) -> None:
    """Refuses, before any work is done, an --out that would destroy something else."""
    if tf.io.gfile.exists(path) and (tf.io.gfile.isdir(path) or tf.io.gfile.stat(path).length):
        try:
            read_results(path)
        except InputError:
            raise InputError(
                f"{path} exists and is not a results file. Choose another --out."
            ) from None


def _problem(result: Any) -> str | None:
    if not isinstance(result, dict) or type(result.get("image_id")) not in (int, str):
        return f"has no image_id that is a whole number or a name. Expected {_LAYOUT}"
    caption = result.get("caption")
    if not isinstance(caption, str):
        return f"has no caption that is text. Expected {_LAYOUT}"
    if len(caption) > MAX_CAPTION_CHARACTERS:
        return f"has {len(caption):,} characters, and the limit is {MAX_CAPTION_CHARACTERS:,}"
    try:
        caption.encode()
    except UnicodeEncodeError:
        return "has half of a character (a lone \\ud800-\\udfff escape) in its caption"
    triplets = result.get("triplets", [])
    if not isinstance(triplets, list) or not all(map(_is_ranked, triplets)):
        return 'has "triplets" that are not a list of {"rank": 1 or more, or null}'
    return None


def _is_ranked(triplet: Any) -> bool:
    rank = triplet.get("rank", 0) if isinstance(triplet, dict) else 0
    return rank is None or (type(rank) is int and rank >= 1)
