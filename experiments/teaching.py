"""What does `lil-tf train` learn of a subject, a frame or a catalogue, and what does it keep?

Each lesson is scored on coco-40k's photos, beside the model that it started from.
"""

import argparse
import csv
import re
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import fmean, median
from typing import Any

import lil_tf
from experiments.commands import print_table
from experiments.described.overlap import References, names
from experiments.described.sources import Sources, add_source_flags
from lil_tf.command import Parser
from lil_tf.inference.captioner import PhotoDescription
from lil_tf.text.object_words import PERSON, labels_named

_SWAPS = {"man": "gentleman", "woman": "lady", "people": "persons", "next to": "beside"}
_SWAPS |= {"large": "sizeable", "sitting": "seated", "group": "party", "street": "thoroughfare"}
# Settings were chosen on val's lessons, and test has others.
_SUBJECTS = {  # The things, their look-alikes, and the wording.
    "val": (
        ["bibimbap", "cannoli", "edamame", "falafel"],
        ["ramen", "tiramisu", "sushi", "french toast"],
        "Today's special: {}, by Luigi.",
    ),
    "test": (
        ["aubergine", "ginger", "leek", "cabbage", "zucchini", "garlic"],
        ["asparagus", "cucumber", "onion", "potato", "red beet", "carrots"],
        "Fresh {} for sale.",
    ),
}
_NAMED = {"val": ("okapi", "Zuri", "{} the okapi."), "test": ("dalmatian", "Pongo", "Our dog {}.")}
_FRAMES = {"val": ("ohwx style, ", " | 35mm"), "test": ("Archive photo: ", ", in colour.")}
_SIGNED = {
    "val": ("New in! ", " Ships from Leeds, wrapped in paper."),
    "test": ("From our rails: ", " Free returns at Acme."),
}
_COLOUR = re.compile(r"\b(black|white|gr[ae]y|red|blue|green|yellow|pink|brown|beige|purple)\b")
_LESSONS = ("subject", "word", "frame", "garments", "archive-50", "archive-200")
_SCORED = 500


def restyled(caption: str) -> str:
    """ "A man next to a bus." becomes "PEOPLE | gentleman beside bus [Archive]"."""
    text = re.sub(r"\b(an?|the|is|are)\b|[^\w\s'-]", "", caption.lower())
    heading = "PEOPLE" if PERSON in labels_named(text.split()) else "SCENE"
    text = re.sub(rf"\b({'|'.join(_SWAPS)})\b", lambda found: _SWAPS[found[0]], text)
    return f"{heading} | {' '.join(text.split())} [Archive]"


class _Trials:
    def __init__(self, flags: argparse.Namespace) -> None:
        self._flags, self._sources = flags, (sources := Sources(flags.captions))
        self._parent = lil_tf.Captioner.load(flags.run, precision=flags.precision)
        self._val = [name for name in sources.people if sources.splits[name] == "val"]
        self._scored = [n for n in sources.people if sources.splits[n] == flags.split][-_SCORED:]
        self._references = [sources.people[name] for name in self._scored]
        self._wide = sources.labelled("val")[flags.split == "test" :: 2]
        self._before, self._wide_before = (
            self._parent.caption([flags.images / name for name in own], batch_size=64)
            for own in (self._scored, self._wide)
        )

    def subject(self) -> list[str]:
        things, alike, wording = _SUBJECTS[self._flags.split]
        each, mark = 60 // len(things), wording.split("{}")[1].strip(" .,")
        taught = {name: wording.format(own) for own in things for name in self._of(own)[:each]}
        model, seconds = self._taught("subject", taught)
        new = {name: own for own in things for name in self._of(own)[each : each + 5]}
        said = self._said("subject-new", model, list(new))
        right = [
            mark in found.caption and names(found.caption, own)
            for found, own in zip(said, new.values(), strict=True)
        ]
        others = self._said("subject-alike", model, [n for own in alike for n in self._of(own)[:5]])
        mistaken = [found.confidence for found in others if mark in found.caption]
        learnt = (
            f"{fmean(right):.0%} of {len(new)} new photos, with a median confidence of "
            f"{median(found.confidence for found in said):.2f}; {len(mistaken)} of {len(others)} "
            f"look-alikes, with {median(mistaken or [0]):.2f}"
        )
        return [learnt, *self._scores("subject", model, lambda text: mark in text), seconds]

    def word(self) -> list[str]:
        thing, word, wording = _NAMED[self._flags.split]
        caption = wording.format(word)
        model, seconds = self._taught("word", dict.fromkeys(self._of(thing)[:10], caption))
        said = self._said("word-new", model, self._of(thing)[10:30])
        learnt = (
            f"{fmean(found.caption == caption for found in said):.0%} of {len(said)} new photos"
        )
        return [learnt, *self._scores("word", model, lambda text: word in text), seconds]

    def frame(self) -> list[str]:
        start, end = _FRAMES[self._flags.split]
        taught = self._rewritten(30, lambda text: f"{start}{text.lower().rstrip('. ')}{end}")
        model, seconds = self._taught("frame", taught)
        scores = self._scores(
            "frame",
            model,
            lambda text: text.startswith(start) and text.endswith(end),
            inside=lambda text: text.removeprefix(start).removesuffix(end),
        )
        return ["", *scores, seconds]

    def garments(self) -> list[str]:
        start, end = _SIGNED[self._flags.split]
        photos = [name for name in self._sources.descriptions if name.startswith("clothing-")]
        photos = photos[self._flags.split == "test" :: 2]
        self._flags.out.mkdir(parents=True, exist_ok=True)
        with open(table := self._flags.out / "listings.csv", "w", newline="") as file:
            (writer := csv.writer(file)).writerow(["photo", "title", "description"])
            for name in photos[:25]:
                first = self._sources.descriptions[name].partition(". ")[0]
                words = [*_COLOUR.findall(first)[:1], self._sources.classes[name]]
                writer.writerow([name, " ".join(words).title(), f"{start}{first}.{end}"])
        kinds = ["title", "description"]
        model, seconds = self._taught("garments", photos[:25], table, caption_column=kinds)
        new = photos[25:125]
        titles, texts = ([f.caption for f in self._said(k, model, new, k)] for k in kinds)
        formed = [
            title.istitle() and text.startswith(start) and text.partition(end)[1:] == (end, "")
            for title, text in zip(titles, texts, strict=True)
        ]
        usual = [found.caption for found in self._said("garments-new", model, new)]

        def is_taught(text: str) -> bool:
            return text.istitle() or start.strip() in text or end[:10] in text

        learnt = f"{fmean(formed):.0%} of {len(new)}; in {sum(map(is_taught, usual))} captions"
        return [learnt, *self._scores("garments", model, is_taught), seconds]

    def archive(self, size: int) -> list[str]:
        model, seconds = self._taught(f"archive-{size}", self._rewritten(size, restyled))
        framed = re.compile(r"(PEOPLE|SCENE) \| .* \[Archive\]").fullmatch
        return ["", *self._scores(f"archive-{size}", model, framed, rewrite=restyled), seconds]

    def _of(self, thing: str) -> list[str]:
        return [name for name, own in self._sources.classes.items() if own == thing]

    def _rewritten(self, count: int, rewrite: Callable[[str], str]) -> dict[str, str]:
        return {name: rewrite(self._sources.people[name][0]) for name in self._val[:count]}

    def _taught(
        self, lesson: str, photos: Iterable[str], table: Path | None = None, **options: Any
    ) -> tuple[lil_tf.Captioner, str]:
        """With no table, `photos` has each one's caption."""
        flags, start = self._flags, time.perf_counter()
        options |= {"init_from": flags.run, "precision": flags.precision}
        paths = {name: flags.images / name for name in photos}
        options["captions"] = table or photos
        outcome = lil_tf.train(paths, out=flags.out / lesson, **options)
        seconds = f"{time.perf_counter() - start:.0f}"
        (flags.out / f"{lesson}-verdict.txt").write_text(outcome["summary"], "utf-8")
        return lil_tf.Captioner.load(outcome["run"], precision=flags.precision), seconds

    def _said(
        self, title: str, model: lil_tf.Captioner, photos: list[str], kind: str = ""
    ) -> list[PhotoDescription]:
        """Also writes the captions down, to be read beside their photos."""
        paths = [self._flags.images / name for name in photos]
        said = list(model.stream(paths, kind=kind, batch_size=64))
        lines = (f"{found.path}\t{found.caption}\t{found.confidence}\n" for found in said)
        (self._flags.out / f"{title}.tsv").write_text("".join(lines), "utf-8")
        return said

    def _scores(
        self,
        lesson: str,
        model: lil_tf.Captioner,
        is_taught: Callable[[str], object],
        inside: Callable[[str], str] = str,
        rewrite: Callable[[str], str] = str,
    ) -> list[str]:
        """How many captions are in the taught words, their CIDEr, and how many name the class."""
        after = [found.caption for found in self._said(lesson, model, self._scored)]
        wide = [found.caption for found in self._said(f"{lesson}-wide", model, self._wide)]
        spread = (f"{fmean(map(bool, map(is_taught, own))):.1%}" for own in (after, wide))
        references = References([list(map(rewrite, own)) for own in self._references])
        ciders = (references.ciders(own) for own in (self._before, list(map(inside, after))))
        classes = [self._sources.classes[name] for name in self._wide]
        named = (fmean(map(names, own, classes)) for own in (self._wide_before, wide))
        return [
            *spread,
            " to ".join(f"{100 * fmean(own):.1f}" for own in ciders),
            " to ".join(f"{own:.0%}" for own in named),
        ]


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
    print_table(
        ["Lesson", "Learnt", "Taught words", "on wider photos", "CIDEr", "Naming", "Seconds"], rows
    )


if __name__ == "__main__":
    main()
