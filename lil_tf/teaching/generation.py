"""How each kind of a taught model is searched: as the parent's was, or as the captions are."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from lil_tf.data.records import Record
from lil_tf.models.kinds import LONG, SHORT, Kind
from lil_tf.settings import PLAIN_KIND
from lil_tf.teaching.frame import Frame

_SURE_END = 0.7  # A taught caption may be shorter than any of the parent's.


def captions_by_kind(taught: Sequence[Record]) -> dict[str, list[str]]:
    names = {name for record in taught for name in record.kinds or [PLAIN_KIND]}
    return {n: [text for record in taught for text in record.of_kind(n).captions] for n in names}


def frames_of(taught: Sequence[Record], parents: Sequence[Kind], for_all: bool) -> dict[str, Frame]:
    """By kind. A subject's frame is for its own photos, so the model must learn that one."""
    frames = {}
    for name, captions in captions_by_kind(taught).items():
        old = next((own for own in parents if own.name == name), None)
        if for_all or not old:
            frames[name] = Frame.of(captions)
        elif old.is_framed:
            frames[name] = Frame(old.opening, old.ending, old.lower_inside)
    return {name: frame for name, frame in frames.items() if frame}


def searched(
    kind: Kind,
    parents: Sequence[Kind],
    taught: Collection[str],
    frames: Mapping[str, Frame],
    for_all: bool,
) -> Kind:
    """`kind` is as `fit` left it, and `for_all` whether the `taught` kinds hold for any photo."""
    source = PLAIN_KIND if kind.name in (SHORT, LONG) and kind.name not in taught else kind.name
    old = next((own for own in parents if own.name == kind.name), None)
    if old and source not in taught:
        return old
    if old and not for_all:  # Other photos are still described in the parent's way.
        kind = replace(old, max_length=kind.max_length, sure_end=_SURE_END)
    return replace(kind, **frames[source]._asdict()) if source in frames else kind
