"""The photos that `general` learns from, their descriptions, and people's captions of some."""

import argparse
import json
import lzma
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from experiments.described.blanks import BLANKS
from lil_tf.settings import DESCRIPTION_KIND, add_precision_flag

HERE = Path(__file__).parent
COCO_KIND = "coco"
# No photo of these is learnt, so that they show how a word is used that only the lexicon knows.
HELD_OUT = ("beaver", "cannon", "crab", "dragonfly", "gerenuk", "kangaroo", "metronome", "pagoda")


def read_rows(path: Path) -> list[dict[str, Any]]:
    return list(map(json.loads, lzma.decompress(path.read_bytes()).splitlines()))


def photo_sets() -> dict[str, Any]:
    """Each set's repository and commit, and its photos' names, paths, classes and splits."""
    return json.loads(lzma.decompress((HERE / "sources.json.xz").read_bytes()))


class Sources:
    """`captions` is coco-40k in Karpathy's layout."""

    def __init__(self, captions: Path) -> None:
        images = json.loads(captions.read_bytes())["images"]
        photos = [photo for own in photo_sets().values() for photo in own["photos"]]
        self.people = {i["filename"]: [own["raw"] for own in i["sentences"]] for i in images}
        self.classes = {p["file_name"]: p["class"] for p in photos if p["class"]}
        self.splits = {f"blank-{number}.png": "train" for number in range(BLANKS)}
        self.splits |= {photo["file_name"]: photo["split"] for photo in photos}
        self.splits |= {image["filename"]: image["split"] for image in images}
        self.splits |= {name: "held out" for name, own in self.classes.items() if own in HELD_OUT}
        files = sorted((HERE / "text").glob("*.jsonl.xz"))
        rows = (row for file in files for row in read_rows(file))
        self.descriptions = {row["file_name"]: row["description"] for row in rows}

    def labelled(self, split: str) -> list[str]:
        return [name for name in self.classes if self.splits[name] == split]

    def rows(self) -> Iterator[dict[str, str]]:
        """A caption file's rows, for the described photos of train and val."""
        for name, description in self.descriptions.items():
            if (split := self.splits[name]) in ("train", "val"):
                texts = {DESCRIPTION_KIND: [description], COCO_KIND: self.people.get(name, [])}
                for kind, own in texts.items():
                    for text in own:
                        yield {"file_name": name, "text": text, "kind": kind, "split": split}


def add_source_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--captions", type=Path, required=True, help="coco-40k's")
    parser.add_argument("--images", type=Path, required=True, help="all photos, in one folder")
    add_precision_flag(parser)
