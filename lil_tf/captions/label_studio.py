"""Label Studio's JSON export. A task's own text is a draft; what people wrote is in annotations."""

from collections.abc import Iterator
from typing import Any

from lil_tf.captions.entries import Skipped
from lil_tf.captions.headings import PHOTO, SPLIT, means
from lil_tf.captions.json_values import Item, Repeated
from lil_tf.captions.names import looks_like_photo

_WORK = ("annotations", "completions")  # The second is from before version 1.


def is_task(fields: dict[str, Any]) -> bool:
    return isinstance(fields.get("data"), dict) and any(key in fields for key in _WORK)


def rows_of(task: dict[str, Any], place: str) -> Iterator[Item | Skipped]:
    """One for each annotation, with a key for each of its text areas."""
    kept = {
        key: value
        for key, value in task["data"].items()
        if looks_like_photo(value)
        or means(PHOTO, key)
        or means(SPLIT, key)
        or key.lower() == "kind"
    }
    found = False
    for annotation in _objects(task.get("annotations") or task.get("completions")):
        texts = {
            str(result.get("from_name", "text")): Repeated(text) if type(text) is list else text
            for result in _objects(annotation.get("result"))
            # One with a place is about a region, and not about the photo.
            if isinstance(value := result.get("value"), dict) and (text := value.get("text"))
            if not value.keys() & {"x", "points", "rle", "start"}
        }
        if texts and not annotation.get("was_cancelled"):
            found = True
            yield place, kept | {f"{k}.text" if k in kept else k: v for k, v in texts.items()}
    if not found:
        yield Skipped("Label Studio tasks in which nobody wrote a caption", place)


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
