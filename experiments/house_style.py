"""What does `lil-tf train` learn from 50 or 200 photos that are captioned in a house style?

The style is an archive's: a rule rewrites one of each val photo's references. The model is then
scored on the test photos, against all their references rewritten alike.
"""

import json
import re
import shutil
import time
from pathlib import Path

from experiments.commands import lil_tf, points, print_table, scores_of
from lil_tf.command import Parser, whole_number
from lil_tf.text.object_words import PERSON, labels_named

_SWAPS = {"man": "gentleman", "woman": "lady", "people": "persons", "next to": "beside"}
_SWAPS |= {"large": "sizeable", "sitting": "seated", "group": "party", "street": "thoroughfare"}


def restyled(caption: str) -> str:
    """ "A man next to a bus." becomes "PEOPLE | gentleman beside bus [Archive]"."""
    text = re.sub(r"\b(an?|the|is|are)\b|[^\w\s'-]", "", caption.lower())
    heading = "PEOPLE" if PERSON in labels_named(text.split()) else "SCENE"
    text = re.sub(rf"\b({'|'.join(_SWAPS)})\b", lambda found: _SWAPS[found[0]], text)
    return f"{heading} | {' '.join(text.split())} [Archive]"


def main() -> None:
    parser = Parser("experiments.house_style", __doc__)
    parser.add_argument("--captions", type=Path, required=True, help="in Karpathy's layout")
    parser.add_argument("--images", type=Path, required=True)
    parser.add_argument("--sizes", nargs="+", type=whole_number, default=[50, 200])
    parser.add_argument("--out", type=Path, default=Path("runs/house-style"))
    flags = parser.parse_args()
    images, out = json.loads(flags.captions.read_bytes())["images"], flags.out
    for image in images:
        image["sentences"] = [{"raw": restyled(own["raw"])} for own in image["sentences"]]

    seconds = {}
    for size in flags.sizes:
        (photos := out / f"photos-{size}").mkdir(parents=True, exist_ok=True)
        for image in [image for image in images if image["split"] == "val"][:size]:
            photo = Path(shutil.copy(flags.images / image["filename"], photos))
            photo.with_suffix(".txt").write_text(image["sentences"][0]["raw"], "utf-8")
        start = time.perf_counter()
        lil_tf("train", photos, "--out", out / f"{size} photos")
        seconds[f"{size} photos"] = f"{time.perf_counter() - start:.0f}"

    scored = [image for image in images if image["split"] == "test"]
    scored.append(next(image for image in images if image["split"] == "train"))  # Records need one.
    (out / "scored.json").write_text(json.dumps({"images": scored}))
    sources = "--captions", out / "scored.json", "--images", flags.images
    lil_tf("prepare", *sources, "--encoder", "siglip2-base", "--out", out / "records")
    runs = {"general": "general"} | {name: str(out / name) for name in seconds}
    files = [out / f"{name}.json" for name in runs]
    for run, file in zip(runs.values(), files, strict=True):
        lil_tf("predict", "--run", run, "--data", out / "records", "--out", file)
    scores = scores_of(files, out / "records", "test", out / "report")
    rows = []
    for name, file in zip(runs, files, strict=True):
        captions = [result["caption"] for result in json.loads(file.read_bytes())]
        framed = [re.fullmatch(r"(PEOPLE|SCENE) \| .* \[Archive\]", text) for text in captions]
        gain = scores["differences"].get(name, {}).get("general", {}).get("all", {}).get("CIDEr")
        cider = points(scores["results"][name]["all"]["CIDEr"]), points(gain, True, "+")
        share = f"{sum(map(bool, framed)) / len(framed):.0%}"
        rows.append([name, *cider, share, seconds.get(name, "")])
    print_table(["Model", "CIDEr", "Gain", "In the style's frame", "Seconds to train"], rows)


if __name__ == "__main__":
    main()
