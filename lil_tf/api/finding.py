"""lil_tf.find"""

import logging
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from lil_tf import storage
from lil_tf.errors import InputError
from lil_tf.finding.finder import Finder
from lil_tf.settings import DEFAULT_RUN, FOUND_PHOTOS, PathLike, listed

if TYPE_CHECKING:
    from lil_tf.inference.captioner import Captioner

_PROBLEMS_SHOWN = 20

_log = logging.getLogger("lil_tf")


class Match(NamedTuple):
    path: str
    score: float


class Matches(list[Match]):
    """Best first. `unknown` are the words that were no help, and `skipped` unreadable photos."""

    unknown: Sequence[str] = ()
    skipped: Sequence[str] = ()


def find(
    folder: PathLike,
    words: str | Sequence[str] = (),
    *,
    like: Any = None,
    top: int = FOUND_PHOTOS,
    run: PathLike | Sequence[PathLike] | None = None,
    encoder_weights: PathLike | None = None,
    precision: str = "auto",
    fast: bool = False,
    before_loading: Callable[[], object] = lambda: None,
) -> Matches:
    """The folder's photos that best fit the words, or are most `like` a photo, or both.

    The model is loaded only for photos that are new to it, just after a call of `before_loading`.
    """
    folder, runs = os.fspath(folder), listed(run) or [DEFAULT_RUN]
    query = words if isinstance(words, str) else " ".join(words)
    if not query.strip() and like is None:
        raise InputError("give words to find, or --like PHOTO")
    if top < 1:
        raise InputError(f"--top is {top}; it must be at least 1")

    def load() -> "Captioner":
        before_loading()
        from lil_tf.inference.captioner import Captioner

        return Captioner.load(runs, encoder_weights=encoder_weights, precision=precision, fast=fast)

    finder = Finder(folder, runs, load)
    finder.update(progress=True)
    ranking = finder.search(query, like, top)
    for name, reason in finder.failed.items():
        _log.warning("skipped %r: %s", storage.join(folder, name), reason)
    for problem in finder.index.unread[:_PROBLEMS_SHOWN]:
        _log.warning(f"Warning: not searched: {problem}")
    if ranking.unknown:
        unknown = f"neither the model nor a caption has these words: {', '.join(ranking.unknown)}"
        if not ranking.photos:
            raise InputError(unknown)
        _log.warning(f"Warning: left out, as {unknown}")
    elif not ranking.photos and like is None and finder.index.photos:
        raise InputError(f"{query!r} names nothing to look for, or only removed photos have it")
    matches = Matches(Match(storage.join(folder, n), round(s, 3)) for n, s in ranking.photos)
    matches.unknown = ranking.unknown
    matches.skipped = [storage.join(folder, name) for name in finder.failed]
    return matches
