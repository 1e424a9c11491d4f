"""Features that users bring in an .npz file. docs/data.md describes its arrays."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
import tensorflow as tf

from lil_tf.errors import InputError
from lil_tf.features import PhotoFeatures
from lil_tf.limits import MAX_OBJECTS

_REQUIRED = ("names", "image", "object_count", "objects")
_OPTIONAL = ("boxes", "scores", "labels")
# A detector's boxes overhang the photo a little. Boxes in pixels overhang it by far more.
_RANGES = {"boxes": (-0.5, 1.5), "scores": (0, 1), "labels": (0, 90)}
_MEANINGS = {
    "boxes": "fractions of the photo's width and height",
    "scores": "probabilities",
    "labels": "COCO category ids",
}


def read_feature_file(path: str) -> Mapping[str, PhotoFeatures]:
    """Photo name -> features, in the file's order. The whole file is checked first."""
    try:
        features = _FeatureFile(_load(path))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    if features.crowded:
        logging.getLogger("lil_tf").warning(
            f"{path}: {features.crowded:,} photos have more than {MAX_OBJECTS} objects. "
            f"Each keeps its first {MAX_OBJECTS}."
        )
    return features


def _load(path: str) -> dict[str, np.ndarray]:
    if not tf.io.gfile.exists(path):
        raise InputError(f"{path} does not exist")
    try:
        with tf.io.gfile.GFile(path, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
            if missing := [name for name in _REQUIRED if name not in archive]:
                raise InputError(
                    f"{path} has no array named {' or '.join(missing)}. "
                    f"It has: {', '.join(archive)}."
                )
            return {n: np.asarray(archive[n]) for n in _REQUIRED + _OPTIONAL if n in archive}
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each field of a zip file fails in a way of its own.
        raise InputError(
            f"{path} is not a whole .npz file of plain arrays ({error}). Write it with "
            "numpy.savez, with names as strings and not dtype=object."
        ) from None


class _FeatureFile(Mapping[str, PhotoFeatures]):
    """Keeps the arrays as stored, often float16, and converts one photo at a time."""

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self._arrays = arrays
        if arrays["names"].ndim != 1 or not len(arrays["names"]):
            raise ValueError(f"names has shape {list(arrays['names'].shape)}, and must be [N]")
        names = [n.decode() if isinstance(n, bytes) else str(n) for n in arrays["names"].tolist()]
        self._rows = {name: row for row, name in enumerate(names)}
        if len(self._rows) < len(names):
            raise ValueError(f"names holds {Counter(names).most_common(1)[0][0]} more than once")

        if arrays["image"].ndim != 2 or not arrays["image"].shape[1]:
            raise ValueError(f"image has shape {list(arrays['image'].shape)}, and must be [N, D]")
        size = arrays["image"].shape[1]
        self._check("image", (len(names), size), names)
        self._check("object_count", (len(names),), names)
        counts = arrays["object_count"].astype(np.int64)
        if (counts < 0).any() or (counts != arrays["object_count"]).any():
            raise ValueError("object_count must hold whole numbers, 0 or more")
        self._starts = np.concatenate([[0], np.cumsum(counts)])
        self.crowded = int((counts > MAX_OBJECTS).sum())

        total = int(self._starts[-1])
        shapes = {"objects": (size,), "boxes": (4,), "scores": (), "labels": ()}
        for name, shape in shapes.items():
            if name not in arrays or arrays[name].size == total == 0:
                arrays[name] = np.broadcast_to(np.float32(0), (total, *shape))
            self._check(name, (total, *shape), names)

    def _check(self, name: str, shape: tuple[int, ...], names: list[str]) -> None:
        array = self._arrays[name]
        by_photo = name in ("image", "object_count")
        if array.shape != shape:
            rows = "each name" if by_photo else "each object that object_count counts"
            raise ValueError(
                f"{name} has shape {list(array.shape)}, and must be {list(shape)}: a row for {rows}"
            )
        if array.dtype.kind not in "fiu":
            raise ValueError(f"{name} holds {array.dtype}, and must hold numbers")
        if not array.size:
            return
        largest = np.finfo(np.float32).max
        low, high = _RANGES.get(name, (-largest, largest))
        for start in range(0, len(array), 4096):
            block = array[start : start + 4096].astype(np.float64)
            wrong = np.argwhere(~((block >= low) & (block <= high)))
            if len(wrong):
                row = start + wrong[0][0]
                photo = row if by_photo else np.searchsorted(self._starts, row, "right") - 1
                raise ValueError(
                    f"{name} holds {block[tuple(wrong[0])]:g} for {names[photo]}, and must hold "
                    f"{_MEANINGS.get(name, 'finite float32 numbers')}"
                )

    def __getitem__(self, name: str) -> PhotoFeatures:
        row = self._rows[name]
        start = self._starts[row]
        kept = slice(start, min(self._starts[row + 1], start + MAX_OBJECTS))
        return PhotoFeatures(
            image=self._arrays["image"][row].astype(np.float32),
            objects=self._arrays["objects"][kept].astype(np.float32),
            boxes=self._arrays["boxes"][kept].astype(np.float32),
            scores=self._arrays["scores"][kept].astype(np.float32),
            labels=self._arrays["labels"][kept].astype(np.int32),
        )

    def __iter__(self) -> Iterator[str]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)
