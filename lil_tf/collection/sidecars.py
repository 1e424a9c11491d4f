"""A caption in a text file beside its photo: a.txt for a.jpg."""

import posixpath
from collections import Counter
from collections.abc import Iterable


def sidecars_of(photo_paths: Iterable[str], extension: str) -> dict[str, str]:
    """Each photo's sidecar. a.jpg and a.png would share a.txt, so they get a.jpg.txt, a.png.txt."""
    stems = {path: posixpath.splitext(path)[0] for path in photo_paths}
    uses = Counter(stem.casefold() for stem in stems.values())
    return {p: (s if uses[s.casefold()] == 1 else p) + extension for p, s in stems.items()}


def sidecar_content(caption: str) -> bytes:
    """One line, because each line of a sidecar is read as a caption."""
    return (" ".join(caption.splitlines()) + "\n").encode()
