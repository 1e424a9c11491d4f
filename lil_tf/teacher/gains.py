"""What a student has gained on its teacher: nearness, speed, and what more answers might add."""

import time
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from lil_tf.data.records import Record, Records
from lil_tf.data.sources import PhotosByName
from lil_tf.data.splits import seeded_order
from lil_tf.evaluation.comparison import compare
from lil_tf.evaluation.matching import match
from lil_tf.evaluation.references import References, ScoredPhoto
from lil_tf.inference.captioner import Captioner
from lil_tf.vision.contents import read_content

_FEWEST = 10  # Held-out photos, and taught ones.
_TIMED = 16


def gains_of(
    student: Captioner, records: Records, source: PhotosByName, seconds: Mapping[str, float]
) -> tuple[dict[str, Any], list[str]]:
    """Figures, and lines that say them. `seconds` has the teacher's time for each of its photos."""
    taught, test = (
        {
            r.name: r
            for r in (records.read(split) if split in records.splits else ())
            if r.name in seconds
        }
        for split in ("train", "test")
    )
    figures = dict.fromkeys(["CIDEr", "times_as_fast", "more_would_help"])
    if min(len(taught), len(test)) < _FEWEST:
        return figures, [f"To compare it with the teacher takes {_FEWEST} held-out answers."]
    held, kind = list(test.values()), "".join(next(iter(test.values())).kinds[:1])
    known = [taught[name] for name in seeded_order(taught, 0, "half")]
    texts = {
        "half": _copied(known[: len(known) // 2], held),
        "all": _copied(known, held),
        "student": student.caption([record.features for record in held], kind=kind),
    }
    results = {
        name: [{"image_id": r.image_id, "caption": t} for r, t in zip(held, own, strict=True)]
        for name, own in texts.items()
    }
    scored = [
        ScoredPhoto(r.name, r.image_id, r.captions, r.features.boxes, r.features.labels)
        for r in held
    ]
    matched = match(results, References(scored, "the teacher's answers", detected=True))
    comparison = compare(matched, long_above=None, with_meteor=False)
    score = comparison.scores["student"]["all"]["CIDEr"]
    rise = comparison.differences["all"]["half"]["all"]["CIDEr"]
    assert score and rise  # They are undefined for one photo only.
    ours, theirs = _seconds_of(student, source, list(test), kind), fmean(seconds.values())
    helps = (rise.low or 0) > 0
    figures = {"CIDEr": score.value, "times_as_fast": theirs / ours, "more_would_help": helps}
    return figures, [
        f"Against the teacher's answers for {len(held):,} held-out photos, its CIDEr is "
        f"{100 * score.value:.1f}.",
        f"It takes {ours:.2f} s a photo here, and the teacher took {theirs:.2f} s: it is "
        f"{theirs / ours:.1f} times as fast.",
        f"More --teacher-photos would {'probably' if helps else 'not clearly'} help. Copying the "
        "most alike photo's answer, the CIDEr with all answers less that with half is "
        f"{100 * rise.value:+.1f}.",
    ]


def _copied(known: Sequence[Record], photos: Sequence[Record]) -> list[str]:
    """It stands in for a second student, who would take half as long again to train."""
    new, old = (np.stack([record.features.image for record in own]) for own in (photos, known))
    new, old = new - old.mean(0), old - old.mean(0)
    likeness = new @ old.T / np.linalg.norm(old, axis=1).clip(1e-9)
    return [known[row].captions[0] for row in likeness.argmax(1)]


def _seconds_of(student: Captioner, source: PhotosByName, names: Sequence[str], kind: str) -> float:
    """As bytes, which the cache never holds. The first round loads and traces the networks."""
    photos = [read_content(source.photos[name]) for name in names[:_TIMED]]
    student.caption(photos[: _TIMED // 2], kind=kind)
    began = time.perf_counter()
    student.caption(photos, kind=kind)
    return (time.perf_counter() - began) / len(photos)
