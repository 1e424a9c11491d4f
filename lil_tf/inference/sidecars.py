"""A caption in a text file beside its photo: a.txt for a.jpg."""

import posixpath
from collections.abc import Iterable

SIDECARS = (".txt", ".caption")  # The two that `prepare` reads.


def sidecar_of(photo_path: str, extension: str) -> str:
    return posixpath.splitext(photo_path)[0] + extension


def sidecar_content(caption: str) -> bytes:
    """One line, because each line of a sidecar is read as a caption."""
    return (" ".join(caption.splitlines()) + "\n").encode()


def sidecar_owners(photo_paths: Iterable[str], extension: str) -> dict[str, str]:
    """Each sidecar's photo. Of a.jpg and a.png, which would share one, the first has it."""
    owners: dict[str, str] = {}
    for path in photo_paths:
        owners.setdefault(sidecar_of(path, extension), path)
    return owners
