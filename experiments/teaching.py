"""What does `lil-tf train` learn of a subject, a frame and a house style, and what does it keep?

Each lesson is scored on coco-40k's photos, beside the model that it started from.
"""

import argparse
import re
import time
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

import lil_tf
from experiments.commands import print_table
from experiments.world.finishing import encoded
from experiments.world.judging import References, names
from experiments.world.sources import Sources, add_source_flags
from lil_tf.command import Parser
from lil_tf.text.object_words import PERSON, labels_named

_SWAPS = {"man": "gentleman", "woman": "lady", "people": "persons", "next to": "beside"}
_SWAPS |= {"large": "sizeable", "sitting": "seated", "group": "party", "street": "thoroughfare"}
# Settings were chosen on val's lessons, and test has others.
_SUBJECTS = {
    "val": (["bibimbap", "cannoli", "edamame", "falafel"], "Today's special: {}, by Luigi."),
    "test": (
        ["aubergine", "ginger", "leek", "cabbage", "zucchini", "garlic"],
        "Fresh {} for sale.",
    ),
}
_FRAMES = {"val": ("ohwx style, ", " | 35mm"), "test": ("Archive photo: ", ", in colour.")}
_LESSONS = ("subject", "frame", "archive-50", "archive-200")
_SCORED = 500


def restyled(caption: str) -> str:
    """ "A man next to a bus." becomes "PEOPLE | gentleman beside bus [Archive]"."""
    text = re.sub(r"\b(an?|the|is|are)\b|[^\w\s'-]", "", caption.lower())
    heading = "PEOPLE" if PERSON in labels_named(text.split()) else "SCENE"
    text = re.sub(rf"\b({'|'.join(_SWAPS)})\b", lambda found: _SWAPS[found[0]], text)
    return f"{heading} | {' '.join(text.split())} [Archive]"


class _Trials:
    def __init__(self, flags: argparse.Namespace) -> None:
        self._flags, self._sources = flags, (sources := Sources(flags.captions, flags.jobs))
        self._parent = lil_tf.Captioner.load(flags.run, precision=flags.precision)
        self._val = [name for name in sources.people if sources.splits[name] == "val"]
        scored = [name for name in sources.people if sources.splits[name] == flags.split]
        self._references = [sources.people[name] for name in scored[-_SCORED:]]
        self._photos = encoded(self._parent, [flags.images / name for name in scored[-_SCORED:]])
        self._before = self._parent.caption(self._photos, batch_size=64)

    def subject(self) -> list[str]:
        (things, wording), classes = _SUBJECTS[self._flags.split], self._sources.classes
        own = [[name for name in classes if classes[name] == thing] for thing in things]
        each = 60 // len(things)
        taught = {name: wording.format(classes[name]) for group in own for name in group[:each]}
        new = [name for group in own for name in group[each : each + 5]]
        model, seconds = self._taught("subject", taught)
        said = model.caption([self._flags.images / name for name in new])
        mark = wording.split("{}")[1].strip(" .,")
        right = [
            mark in text and names(text, classes[n]) for text, n in zip(said, new, strict=True)
        ]
        after = self._after("subject", model)
        spread = fmean(mark in text for text in after)
        learnt = f"{fmean(right):.0%} of {len(new)} new photos; {spread:.1%} of the others"
        return [learnt, *self._ciders(after), seconds]

    def frame(self) -> list[str]:
        start, end = _FRAMES[self._flags.split]
        taught = self._rewritten(30, lambda text: f"{start}{text.lower().rstrip('. ')}{end}")
        model, seconds = self._taught("frame", taught)
        after = self._after("frame", model)
        framed = fmean(text.startswith(start) and text.endswith(end) for text in after)
        inside = [text.removeprefix(start).removesuffix(end) for text in after]
        return [f"{framed:.0%} in the frame", *self._ciders(inside), seconds]

    def archive(self, size: int) -> list[str]:
        model, seconds = self._taught(f"archive-{size}", self._rewritten(size, restyled))
        after = self._after(f"archive-{size}", model)
        framed = fmean(bool(re.fullmatch(r"(PEOPLE|SCENE) \| .* \[Archive\]", t)) for t in after)
        return [f"{framed:.0%} in the frame", *self._ciders(after, restyled), seconds]

    def _rewritten(self, count: int, rewrite: Callable[[str], str]) -> dict[str, str]:
        return {name: rewrite(self._sources.people[name][0]) for name in self._val[:count]}

    def _taught(self, lesson: str, captions: dict[str, str]) -> tuple[lil_tf.Captioner, str]:
        flags, start = self._flags, time.perf_counter()
        photos = {name: flags.images / name for name in captions}
        options = {"init_from": flags.run, "precision": flags.precision}
        outcome = lil_tf.train(photos, captions=captions, out=flags.out / lesson, **options)
        seconds = f"{time.perf_counter() - start:.0f}"
        (flags.out / f"{lesson}-verdict.txt").write_text(outcome["summary"], "utf-8")
        return lil_tf.Captioner.load(outcome["run"], precision=flags.precision), seconds

    def _after(self, lesson: str, model: lil_tf.Captioner) -> list[str]:
        captions = model.caption(self._photos, batch_size=64)
        (self._flags.out / f"{lesson}.txt").write_text("\n".join(captions), "utf-8")
        return captions

    def _ciders(self, after: list[str], rewrite: Callable[[str], str] = str) -> list[str]:
        references = References([list(map(rewrite, own)) for own in self._references])
        return [f"{100 * fmean(references.ciders(own)):.1f}" for own in (self._before, after)]


def main() -> None:
    parser = Parser("experiments.teaching", __doc__)
    add_source_flags(parser)
    parser.add_argument("--run", default="general", help="(default: general)")
    parser.add_argument("--split", choices=_FRAMES, default="test", help="(default: test)")
    parser.add_argument("--only", nargs="+", choices=_LESSONS, default=_LESSONS)
    parser.add_argument("--out", type=Path, default=Path("runs/teaching"))
    trials, rows = _Trials(flags := parser.parse_args()), []
    for lesson in flags.only:
        name, *size = lesson.split("-")
        rows.append([lesson, *getattr(trials, name)(*map(int, size))])
    print_table(["Lesson", "Learnt", "CIDEr before", "CIDEr after", "Seconds"], rows)


if __name__ == "__main__":
    main()
