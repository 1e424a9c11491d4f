"""Is the taught model better? Scores it and its parent on held-out photos and on others."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from lil_tf import storage
from lil_tf.captions.entries import excerpt
from lil_tf.captions.results import Result
from lil_tf.data.records import Records
from lil_tf.errors import InputError
from lil_tf.evaluation.comparison import Comparison, compare
from lil_tf.evaluation.matching import match
from lil_tf.evaluation.references import of_records
from lil_tf.evaluation.report import write_report
from lil_tf.evaluation.tally import Estimate
from lil_tf.features import PhotoFeatures
from lil_tf.inference.captioner import Captioner, PhotoDescription
from lil_tf.inference.photo_files import as_result
from lil_tf.models.runs import Run, load_run
from lil_tf.settings import PLAIN_KIND
from lil_tf.teaching.home import Home
from lil_tf.teaching.retention import ENOUGH_KEPT, said_of, share_kept

_FEWEST_TO_TELL = 15
_EXAMPLES = 3
_VERDICTS = {
    "better": "On photos like yours, the new model is better.",
    "worse": "On photos like yours, the new model is worse than the one that it started from.",
    "no better": "The new model is no better, as far as these photos can show.",
    "too few photos": f"Too few photos were held out to tell: that takes {_FEWEST_TO_TELL}, or "
    "about 100 captioned photos.",
}


def judge(
    records: Records,
    parent: Run,
    home: Home,
    images: str | None,
    others: Sequence[PhotoFeatures],
    before: Sequence[PhotoDescription],
) -> dict[str, Any]:
    """`before` is what the parent says of the `others`, which may be none."""
    outcome: dict[str, Any] = {"held_out": 0, "before": None, "after": None, "examples": []}
    verdict, lines, taught = "too few photos", [], load_run(home.folder)
    if "test" in records.splits:
        runs = {"before": parent, "after": taught}
        with suppress(InputError):  # There is none, or it reads another encoder's features.
            (previous := load_run(home.previous)).check_features(records, records.folder)
            runs["previous"] = previous
        held_out = {kind for photo in records.read_words("test") for kind, _ in photo}
        kind = min(held_out, key=lambda name: (name != PLAIN_KIND, name))
        results = {name: _results(run, records, kind) for name, run in runs.items()}
        matched = match(results, of_records(records.folder, "test", kind))
        comparison = compare(matched, long_above=None, with_meteor=False)
        write_report(comparison, home.report, subject="The held-out photos", images=images)

        scores = {name: own["all"]["CIDEr"] for name, own in comparison.scores.items()}
        outcome |= {name: score and score.value for name, score in scores.items()}
        outcome |= {"held_out": len(matched.photos), "examples": _examples(comparison)}
        gain = comparison.differences["after"]["before"]["all"]["CIDEr"]
        # A fall that is clear even in a few photos is reason enough for doubt.
        if gain and (len(matched.photos) >= _FEWEST_TO_TELL or _verdict(gain) == "worse"):
            verdict = _verdict(gain)
        lines = _describe(outcome, gain) + [f"Report: {storage.join(home.report, 'index.html')}"]
    lines.append(_VERDICTS[verdict])
    kept = share_kept(parent, others, before, said_of(taught, others)) if others else None
    if kept is None:
        lines.append(
            "Other kinds of photo were not checked, and the model may have forgotten them."
        )
    else:
        lines.append(f"Of {len(others)} other photos, it names the same subject in {kept:.0%}.")
        if kept < ENOUGH_KEPT:
            verdict = "worse"
            lines.append("So it has forgotten much, and is worse on photos unlike yours.")
    if verdict == "worse":
        lines.append("Keep the model that you had. More photos, or fewer --epochs, may help.")
    else:
        lines.append(f"Use it: lil-tf caption --run {shlex.quote(home.folder)} PHOTOS")
    return outcome | {"verdict": verdict, "kept": kept, "summary": "\n".join(lines)}


def _results(run: Run, records: Records, kind: str) -> list[Result]:
    """Of that kind, if the run has learnt it."""
    photos = [record for record in records.read("test") if record.of_kind(kind).captions]
    kind = kind if any(own.name == kind for own in run.kinds) else ""
    found = Captioner([run]).stream((r.features for r in photos), kind=kind, batch_size=64)
    return [as_result(r.image_id, own) for r, own in zip(photos, found, strict=True)]


def _verdict(gain: Estimate) -> str:
    return "better" if (gain.low or 0) > 0 else "worse" if (gain.high or 0) < 0 else "no better"


def _examples(comparison: Comparison) -> list[dict[str, str]]:
    photos, systems = comparison.matched.photos, comparison.matched.systems
    return [
        {"photo": photo.name, "yours": photo.references[0]}
        | {name: systems[name][index]["caption"] for name in ("before", "after")}
        for index, photo in enumerate(photos[:_EXAMPLES])
    ]


def _describe(outcome: dict[str, Any], gain: Estimate | None) -> list[str]:
    lines = [f"On {outcome['held_out']:,} photo(s) that the model did not learn from:"]
    for example in outcome["examples"]:
        lines.append(f"  {excerpt(example['photo'])}")
        lines += [f"    {who:<6}  {excerpt(example[who])}" for who in ("yours", "before", "after")]
    if gain and gain.low is not None and gain.high is not None:
        before, after = 100 * outcome["before"], 100 * outcome["after"]
        lines.append(
            f"CIDEr: {before:.1f} before, {after:.1f} after. The change is {100 * gain.value:+.1f} "
            f"(95% interval {100 * gain.low:+.1f} to {100 * gain.high:+.1f})."
        )
        if outcome.get("previous") is not None:
            lines.append(
                f"The model that this one replaced scores {100 * outcome['previous']:.1f}."
            )
    return lines
