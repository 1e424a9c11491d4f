"""The work of `lil-tf caption` and of `lil_tf.caption`."""

import argparse
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import asdict, fields
from functools import cache

from lil_tf.captions.results import RESULT_KEYS, Result, is_metadata
from lil_tf.cluster.captioning import outcomes_on_ray
from lil_tf.cluster.connection import connected
from lil_tf.errors import InputError
from lil_tf.inference.captioner import Captioner
from lil_tf.inference.photo_files import outcomes_of, reported
from lil_tf.jobs.job import Job
from lil_tf.jobs.table_job import TableJob
from lil_tf.settings import (
    DEFAULT_RUN,
    DESCRIPTION_KIND,
    PLAIN_KIND,
    Decoding,
    decoding_from_flags,
    flag_of,
)
from lil_tf.teacher.options import TeacherOptions
from lil_tf.vision.files import FoundPhoto

_PROMPTED = [PLAIN_KIND, DESCRIPTION_KIND]  # The kinds that a teacher needs no --prompt for.
_FOR_A_TEACHER_TOO = ("length", "kind", "prepend", "append")


def run_job(
    flags: argparse.Namespace, tell: Callable[[FoundPhoto, Result | str, list[str]], None]
) -> int:
    """Tells of each photo, its outcome and the kinds asked for. Returns the exit code."""
    asking, kinds = TeacherOptions.taken_from(dict(vars(flags))), list(dict.fromkeys(flags.kinds))
    _check(flags, kinds, asking is not None)
    options = asdict(decoding_from_flags(flags)) | {"objects": flags.objects}
    model = {name: getattr(flags, name) for name in ("run", "encoder_weights", "precision", "fast")}
    captioner = None if asking and flags.below is None else cache(lambda: Captioner.load(**model))
    with ExitStack() as stack:
        job: Job | TableJob
        if flags.table:
            learnt = [kind.name for kind in captioner().runs[0].kinds] if captioner else _PROMPTED
            job = stack.enter_context(TableJob(flags, kinds, [] if flags.length else learnt))
            kinds, options["given"] = job.kinds, job.given
        else:
            job = stack.enter_context(Job(flags, runs=flags.run or [DEFAULT_RUN]))
        outcomes = None
        if captioner:  # With Ray too, so that a wrong option is refused before any worker starts.
            outcomes = outcomes_of(captioner(), job.waiting, kinds=kinds, **options)
            if flags.ray is not None and job.waiting:
                stack.enter_context(connected(flags.ray))
                outcomes = outcomes_on_ray(model, job.waiting, options | {"kinds": kinds})
        if asking:
            from lil_tf.jobs.asking import with_teacher  # Slow to load, as is any folder's code.

            asked = with_teacher(asking, flags, kinds, job.waiting, outcomes)
            outcomes = stack.enter_context(closing(asked))
        for photo, result in reported(job.waiting, outcomes or (), not (flags.quiet or asking)):
            job.save(photo, result)
            tell(photo, result, kinds)
    return job.exit_code


def _check(flags: argparse.Namespace, kinds: list[str], has_teacher: bool) -> None:
    """Refuses flags that would be ignored."""

    def refuse(names: Iterable[str], reason: str) -> None:
        for name in names:
            if getattr(flags, name) is not False and getattr(flags, name) not in (None, []):
                raise InputError(f"{flag_of(name)} {reason}")

    if flags.table:
        refuse(["sidecar", "failures", "keywords", "objects", "ray"], "does not go with --table")
    else:
        refuse(["photo_column", "caption_column"], "needs --table")
    if not has_teacher:
        refuse(["below"], "needs --teacher")
    elif flags.below is None:
        own = [field.name for field in fields(Decoding) if field.name not in _FOR_A_TEACHER_TOO]
        refuse([*own, "run", "fast", "objects", "ray"], "is for our own model, so it needs --below")
    elif not 0 <= flags.below <= 1:
        raise InputError(f"--below is {flags.below}; it must be from 0 to 1")
    if kinds[1:] and (flags.sidecar or is_metadata(flags.out or "")):
        raise InputError("a sidecar or a metadata file holds one kind of text. Give one --kind.")
    if kinds[1:] and (taken := set(kinds) & set(RESULT_KEYS)):
        raise InputError(f"results have a column {min(taken)} already, so ask for that kind alone")
