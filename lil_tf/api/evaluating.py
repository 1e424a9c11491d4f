"""lil_tf.evaluate"""

import logging
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from lil_tf import storage
from lil_tf.captions.results import Result, checked_results, read_results
from lil_tf.data.records import Records
from lil_tf.errors import InputError
from lil_tf.evaluation.comparison import compare
from lil_tf.evaluation.matching import match
from lil_tf.evaluation.report import write_report
from lil_tf.evaluation.tables import score_table
from lil_tf.settings import LONG_ABOVE, PathLike, listed

_Results = PathLike | Sequence[PathLike] | Sequence[Result] | Mapping[str, Sequence[Result]]

_log = logging.getLogger("lil_tf")


def evaluate(
    *,
    results: _Results,
    data: PathLike,
    split: str = "test",
    out: PathLike | None = None,
    images: PathLike | None = None,
    long_above: float | str = LONG_ABOVE,
    no_meteor: bool = False,
) -> dict[str, Any]:
    """Scores results against a split's references. Writes a report, if `out` is given.

    `results` is a file, several files, what `predict` returned, or several of those by name.
    Returns what scores.json holds, and the command's "table".
    """
    if long_above != "median" and (isinstance(long_above, str) or not 0 <= long_above < math.inf):
        raise InputError(f"--long-above is {long_above!r}; it must be a number, or median")
    if images and not tf.io.gfile.isdir(images):
        raise InputError(f"--images {images} is not a folder")
    matched = match(_by_name(results), Records.open(os.fspath(data)).read(split), split)
    for warning in matched.warnings:
        _log.warning("%s", warning)

    _log.info("Scoring %s on %d photo(s).", ", ".join(matched.systems), len(matched.photos))
    threshold = None if isinstance(long_above, str) else float(long_above)
    comparison = compare(matched, long_above=threshold, with_meteor=not no_meteor)
    for what, reason in comparison.missing.items():
        _log.info("%s missing: %s.", what, reason)
    _log.info(
        "Tokenizer: %s. Long: references average more than %g words. Scores are times 100.",
        comparison.texts.tokenizer,
        comparison.long_above,
    )
    if out:
        folder, subject = os.fspath(out), f"The {split} split of {os.fspath(data)}"
        write_report(comparison, folder, subject=subject, images=os.fspath(images or ""))
        _log.info("Wrote %s", storage.join(folder, "index.html"))
    return comparison.as_json() | {"table": score_table(comparison)}


def _by_name(results: Any) -> dict[str, list[Result]]:
    if isinstance(results, list) and results and isinstance(results[0], dict):
        results = {"results": results}
    if not results:
        raise InputError("there are no results to score")
    if isinstance(results, Mapping):
        return {name: checked_results(name, rows) for name, rows in results.items()}
    return {path: read_results(path) for path in listed(results)}
