"""Rebuilds the general model from COCO captions in Karpathy's layout, and puts it in the package.

If it is stopped, the same command goes on.
"""

import json
from pathlib import Path

from experiments.commands import lil_tf
from experiments.ship import ship
from lil_tf.command import Parser, whole_number

PHOTOS = 3962
PREPARE = "--encoder siglip2-base --style sentence --min-count 4"
TRAINING = "--epochs 6 --learning-rate 0.005 --dropout 0.3 --weight-decay 0.1 --averaging 0.99"
FIRST_STAGE = f"--hidden-size 256 --object-details {TRAINING}"
SECOND_STAGE = "--epochs 0 --self-critical-epochs 2 --self-critical-rate 0.0004 --averaging 0.98"


def prepare(captions: Path, photos: Path, count: int, out: Path) -> Path:
    """Records of val, test and the `count` training photos that have the most captions."""
    images = json.loads(captions.read_bytes())["images"]
    train = [image for image in images if image["split"] == "train"]
    train.sort(key=lambda image: len(image["sentences"]) == 1)
    out.mkdir(parents=True, exist_ok=True)
    names, records = out / f"train-{count}.txt", out / f"records-{count}"
    names.write_text("".join(f"{image['filename']}\n" for image in train[:count]), "utf-8")
    sources = "--captions", captions, "--images", photos, "--split", f"train={names}"
    lil_tf("prepare", *sources, "--out", records, *PREPARE.split())
    return records


def main() -> None:
    parser = Parser("experiments.general", __doc__)
    parser.add_argument("--captions", type=Path, required=True)
    parser.add_argument("--images", type=Path, required=True)
    parser.add_argument("--photos", type=whole_number, default=PHOTOS, help="(%(default)s)")
    parser.add_argument("--out", type=Path, default=Path("runs/general"), help="(%(default)s)")
    parser.add_argument("--no-ship", action="store_true", help="leave the package's model as it is")
    flags = parser.parse_args()
    records = prepare(flags.captions, flags.images, flags.photos, flags.out)
    first, run = flags.out / f"first-{flags.photos}", flags.out / f"run-{flags.photos}"
    lil_tf("fit", "--data", records, "--out", first, *FIRST_STAGE.split())
    lil_tf("fit", "--data", records, "--out", run, "--init-from", first, *SECOND_STAGE.split())
    if not flags.no_ship:
        ship(str(run), "general")


if __name__ == "__main__":
    main()
