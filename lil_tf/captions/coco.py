"""COCO's layout: a list of images, and a list of annotations that point to them."""

from collections.abc import Iterator
from typing import Any

from lil_tf.captions.cells import name_in
from lil_tf.captions.columns import ColumnFlags, Finder
from lil_tf.captions.entries import Skipped, excerpt
from lil_tf.captions.headings import MAYBE_SPLIT, REJECTED, SPLIT, Rank, caption_rank, means
from lil_tf.captions.json_values import Item, each, numbered
from lil_tf.errors import InputError

_LISTS = ("annotations", "captions", "sentences")
_NAMES = ("file_name", "filename", "coco_url", "flickr_url", "url", "path", "file_path")


def is_coco(document: dict[str, Any]) -> bool:
    return bool(_objects(document, "images")) and any(_objects(document, key) for key in _LISTS)


def rows_of(
    path: str, document: dict[str, Any], label: str, flags: ColumnFlags, find: Finder
) -> Iterator[Item | Skipped]:
    """Each annotation, with its image's name and split."""
    images: dict[str, dict[str, Any]] = {}
    for place, image in numbered(f"{label} images", _objects(document, "images")):
        names = [image[key] for key in (flags.photo, *_NAMES) if name_in(image.get(key))]
        if not names or not (number := name_in(image.get("id", image.get("image_id")))):
            yield Skipped('images with no "id" or "file_name"', place)
            continue
        own = {key: value for key, value in image.items() if _tells_use(key) or key == flags.split}
        name = next(filter(find, map(name_in, names)), names[0])
        own |= {flags.photo or "file_name": name, "cocoid": number}
        if images.setdefault(number, own) != own:
            raise InputError(f"{path}: two images have the id {excerpt(number)}")

    key = next(key for key in _LISTS if _objects(document, key))
    rows = _objects(document, key)
    if not flags.captions and not any(caption_rank(k) > Rank.UNKNOWN for row in rows for k in row):
        raise InputError(f'{path}: no annotation has a "caption". Is it COCO\'s captions file?')
    for place, row in numbered(f"{label} {key}", rows):
        if image := images.get(name_in(row.pop("image_id", None))):
            yield place, row | image
        else:
            yield Skipped('annotations whose "image_id" is not among the images', place)


def _tells_use(key: str) -> bool:
    return any(means(pattern, key) for pattern in (SPLIT, MAYBE_SPLIT, REJECTED))


def _objects(document: dict[str, Any], key: str) -> list[dict[str, Any]]:
    lists = [value for value in each(document.get(key)) if isinstance(value, list)]
    return [item for items in lists for item in items if isinstance(item, dict)]
