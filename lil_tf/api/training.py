"""lil_tf.train"""

import os
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from lil_tf import storage
from lil_tf.api.fitting import fit
from lil_tf.api.preparing import photo_source
from lil_tf.captions.columns import ColumnFlags
from lil_tf.data.captions import captions_of
from lil_tf.data.plan import make_plan
from lil_tf.data.preparation import write_records
from lil_tf.data.records import Records
from lil_tf.data.splits import lasting_splits
from lil_tf.errors import InputError, NoCaptions
from lil_tf.evaluation.report import write_report
from lil_tf.inference.captioner import Captioner
from lil_tf.locks import exclusive
from lil_tf.models.runs import load_run
from lil_tf.settings import DEFAULT_RUN, SCOPES, PathLike, Training, from_keywords, listed
from lil_tf.teacher.gains import gains_of
from lil_tf.teacher.labelling import Labelling
from lil_tf.teacher.options import TEACHER_PHOTOS, TeacherOptions
from lil_tf.teaching.course import Course
from lil_tf.teaching.home import Home
from lil_tf.teaching.recipe import is_foreign, min_count_for
from lil_tf.teaching.verdict import Checks, judge
from lil_tf.vision.contents import PhotoSource


def train(
    photos: PathLike | Mapping[str, PhotoSource],
    *,
    out: PathLike,
    captions: PathLike | Mapping[str, str | Sequence[str]] | None = None,
    init_from: PathLike = DEFAULT_RUN,
    style: str | None = None,
    encoding: str = "utf-8",
    photo_column: str | None = None,
    caption_column: str | Sequence[str] = (),
    split_column: str | None = None,
    whole_sidecars: bool = False,
    allow_drafts: bool = False,
    teacher_photos: int | None = None,
    length: str | None = None,
    scope: str | None = None,
    encoder_weights: PathLike | None = None,
    precision: str = "auto",
    **settings: Any,
) -> dict[str, Any]:
    """Teaches a model these photos' captions, and compares it with how it was on held-out photos.

    `settings` are flags of training, such as epochs=10, in place of the recipe's.
    Returns the model's folder as "run", the "verdict" ("better", "worse", "no better" or "too few
    photos"), CIDEr "before" and "after", how many photos were "held_out" and "encoded", "examples",
    the share of other photos whose subject is "kept" (None if that is not known),
    and the command's "summary". A worse model is not installed: its "run" is `out`/rejected.

    `settings` may also name a teacher, by the flags of docs/teachers.md. "teacher" then has the
    model's "CIDEr" against it, "times_as_fast" and whether "more_would_help".
    """
    asking = TeacherOptions.taken_from(settings)
    if not asking and (teacher_photos is not None or length):
        raise InputError("--teacher-photos and --length need --teacher")
    from_keywords(settings, Training)  # A wrong one is refused before any photo is encoded.
    if scope not in (None, *SCOPES):
        raise InputError(f"--scope is {scope!r}; it must be {' or '.join(SCOPES)}")
    if captions is None:
        if isinstance(photos, Mapping) and not asking:
            raise InputError("photos in memory need captions")
        captions = {} if isinstance(photos, Mapping) else photos
    home, parent = Home(os.fspath(out)), load_run(os.fspath(init_from))
    home.check(
        parent.folder, [os.fspath(p) for p in (photos, captions) if not isinstance(p, Mapping)]
    )
    weights = os.fspath(encoder_weights) if encoder_weights else None
    source = photo_source(photos, parent.make_encoder(weights, precision))
    columns = ColumnFlags(
        photo_column, listed(caption_column), split_column, whole_sidecars, allow_drafts
    )
    count = TEACHER_PHOTOS if teacher_photos is None else teacher_photos
    teacher = Labelling(asking, source, length or "any", count) if asking else None
    try:
        entries, skipped = captions_of(captions, encoding, columns, source.names, photos)
    except NoCaptions:
        if not teacher:
            raise
        entries, skipped = [], []

    with exclusive(home.folder, "train"):
        if teacher:
            entries, skipped = teacher.completed(entries, skipped)
        plan = make_plan(entries, skipped, source, [], seed=0, complete=lasting_splits)
        foreign = is_foreign(plan.splits["train"], parent)
        home.claim()
        min_count = min_count_for(plan.splits["train"])
        prepared = write_records(
            plan, source, home.records, min_count=min_count, style=style, overwrite=True
        )
        records = Records.open(home.records)
        course = Course(records, parent, foreign, scope, settings)
        digest = home.digest_of(records, parent, course.settings)
        if checks := home.checks_of(digest):
            found = judge(records, course.parent, home.folder, home.previous, Checks(**checks))
            place = home.folder
        else:
            taught = course.teach(fit, workshop := home.workshop(digest))
            found = judge(records, course.parent, workshop, home.folder, taught)
            if found.outcome["verdict"] == "worse":
                home.reject(digest)
                place = home.rejected
            else:
                home.adopt(digest, taught._asdict())
                place = home.folder
        lines = [prepared, "", *found.lines]
        if teacher:
            student = Captioner([load_run(place)], weights, precision)
            found.outcome["teacher"], said = gains_of(student, records, source, teacher.seconds)
            lines += said
        if found.comparison:
            images = None if isinstance(photos, Mapping) else os.fspath(photos)
            report = storage.join(place, "report")
            write_report(found.comparison, report, subject="The held-out photos", images=images)
            lines.append(f"Report: {storage.join(report, 'index.html')}")
    if place == home.rejected:
        lines.append(
            f"The new model was not installed, and is in {place}. More photos, or fewer --epochs, "
            "may help."
        )
    elif found.outcome["verdict"] != "worse":
        lines.append(f"Use it: lil-tf caption --run {shlex.quote(place)} PHOTOS")
    return {"run": place, "encoded": source.encoded, **found.outcome, "summary": "\n".join(lines)}
