"""Do a photo's shape and size matter to the shipped model, which learnt from 224×224 copies?

python -m experiments.photo_shapes CAPTIONS.json PHOTOS, with COCO's captions and full-size photos
"""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from experiments.commands import print_table
from lil_tf import Captioner
from lil_tf.evaluation.cider import Cider
from lil_tf.text.words import tokenize

_SIZES: dict[str, Callable[[int, int], tuple[int, int]]] = {
    "224×224, as in training": lambda width, height: (224, 224),
    "As they are": lambda width, height: (width, height),
    "Six times as large": lambda width, height: (6 * width, 6 * height),
    "Three times as wide": lambda width, height: (3 * width, height),
}


def _compare(captions: Path, photos: Path, scratch: Path) -> None:
    coco = json.loads(captions.read_text(encoding="utf-8"))
    names = {image["id"]: image["file_name"] for image in coco["images"]}
    references = [
        tokenize([note["caption"] for note in coco["annotations"] if note["image_id"] == number])
        for number in names
    ]
    cider, captioner = Cider(references), Captioner.load()
    draws = np.random.default_rng(0).integers(len(names), size=(1000, len(names)))
    rows: list[list[str]] = []
    baseline = None
    for title, size in _SIZES.items():
        for name in names.values():
            photo = Image.open(photos / name).convert("RGB")
            photo.resize(size(*photo.size)).save(scratch / name, quality=95)
        written = tokenize(captioner.caption(scratch / name for name in names.values()))
        scores = 100 * np.ravel(
            [cider.score([w], r) for w, r in zip(written, references, strict=True)]
        )
        baseline = scores if baseline is None else baseline
        low, high = np.quantile((scores - baseline)[draws].mean(axis=1), [0.025, 0.975])
        change = f"{(scores - baseline).mean():+.1f} ({low:+.1f}, {high:+.1f})"
        rows.append([title, f"{scores.mean():.1f}", change if rows else ""])
    print_table([f"{len(names)} photos", "CIDEr", "Difference"], rows)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        _compare(Path(sys.argv[1]), Path(sys.argv[2]), Path(folder))
