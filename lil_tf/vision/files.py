"""Finding photo files."""

import logging
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lil_tf import storage
from lil_tf.errors import InputError
from lil_tf.lazy import tf

PHOTO_ENDINGS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".webp", ".gif", ".bmp"),
    *(".heic", ".heif", ".hif", ".avif", ".tif", ".tiff"),
)
# What a user may take for a photo, and would miss.
_PASSED_OVER = {
    "camera raw files": ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .iiq .kdc .mef .mos .mrw .nef .nrw"
    " .orf .pef .raf .raw .rw2 .rwl .sr2 .srf .srw .x3f",
    "pictures in other formats": ".dcm .eps .exr .hdr .ico .j2k .jp2 .jxl .pbm .pcx .pdf .pgm .ppm"
    " .psd .svg .tga .xcf",
    "videos": ".3gp .avi .m4v .mkv .mov .mp4 .mpg .mts .webm .wmv",
}
_REASONS = {ending: why for why, endings in _PASSED_OVER.items() for ending in endings.split()}
_NOT_UTF8 = "names that are not UTF-8"
# Where systems and network drives keep thumbnails, deleted files and old versions.
_JUNK_FOLDERS = re.compile(
    r"__MACOSX|@eaDir|@__thumb|@Transcode|[#@$]Recycle(\.bin)?|RECYCLER|Network Trash Folder"
    r"|[#~@](Recently-)?snapshots?|@sharesnap|System Volume Information|lost\+found",
    re.IGNORECASE,
)
# OneTrainer's are known by their names. A "mask" may also be a photo of one.
_MASK = re.compile(r"(?is).*-(mask|cond)label(-?\d+)?\.\w+|(?P<photo>.+)[._-]mask\.png")
# Their listings end a folder's name with a slash. To ask instead costs two requests an entry.
_BUCKETS = ("gs://",)

_log = logging.getLogger("lil_tf")


class Member(NamedTuple):
    """Where a file is in a .tar shard."""

    shard: str
    offset: int
    size: int


class FoundPhoto(NamedTuple):
    name: str  # Relative to the folder given; for a file given by itself, its last part.
    path: str
    member: Member | None = None


class Listing(NamedTuple):
    files: list[str]  # Relative to the folder, in order. Hidden files are left out.
    passed_over: dict[str, list[str]]  # By reason.

    @property
    def photos(self) -> list[str]:
        return [file for file in self.files if file.lower().endswith(PHOTO_ENDINGS)]


def find_photos(paths: Sequence[str]) -> list[FoundPhoto]:
    """Files are taken as they are. Folders are searched to any depth, each in order of name."""
    photos = []
    for path in paths:
        if _is_folder(path):
            listing = list_folder(path)
            photos += [FoundPhoto(name, storage.join(path, name)) for name in listing.photos]
            for reason, names in listing.passed_over.items():
                _log.warning(f"Passed over in {path}: {reason}: {len(names):,}, such as {names[0]}")
        else:
            photos.append(FoundPhoto(posixpath.basename(path), path))
    return photos


def name_photos(paths: Sequence[str]) -> list[FoundPhoto]:
    """`find_photos` for a command, which needs at least one, and a name of its own for each."""
    return named_apart(find_photos(paths), paths)


def named_apart(found: list[FoundPhoto], paths: Sequence[str]) -> list[FoundPhoto]:
    if not found:
        raise InputError(f"there are no photos in {', '.join(paths)}")
    if len({photo.name for photo in found}) < len(found):
        return list(dict.fromkeys(photo._replace(name=photo.path) for photo in found))
    return found


def list_folder(folder: str) -> Listing:
    files: list[str] = []
    passed_over: dict[str, list[str]] = defaultdict(list)
    try:
        for name, reason in sorted(_in(folder)):
            reason = reason or _REASONS.get(posixpath.splitext(name)[1].lower(), "")
            (passed_over[reason] if reason else files).append(name)
    except tf.errors.OpError as error:
        raise InputError(f"cannot read {folder}: {error.message}") from None
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from None
    except UnicodeError as error:
        raise InputError(f"cannot read {folder!r}: a name is not UTF-8 ({error})") from None
    if masks := _masks(Listing(files, {}).photos):
        files, passed_over["masks"] = [name for name in files if name not in masks], sorted(masks)
    listing = Listing(files, dict(passed_over))
    if _NOT_UTF8 in passed_over and not listing.photos:
        name = passed_over[_NOT_UTF8][0]
        raise InputError(f"found no photos in {folder}: rename {name}, which is not UTF-8")
    return listing


def _masks(photos: list[str]) -> set[str]:
    found = [mask for name in photos if (mask := _MASK.fullmatch(name))]
    owners = {*photos, *(posixpath.splitext(name)[0] for name in photos)} if found else ()
    return {mask[0] for mask in found if mask["photo"] is None or mask["photo"] in owners}


def _is_folder(path: str) -> bool:
    try:
        if not tf.io.gfile.exists(path) and not tf.io.gfile.isdir(path):
            raise InputError(f"{path} does not exist")
        return tf.io.gfile.isdir(path)
    except tf.errors.OpError as error:
        raise InputError(f"cannot read {path}: {error.message}") from None
    except UnicodeError:
        raise InputError(f"rename {os.fsencode(path)!r}, which is not UTF-8") from None


def _in(folder: str, parents: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    """Each file's name, and why it cannot be reached, if so."""
    place = os.path.realpath(folder)
    if place in parents:  # A link that leads in a circle.
        return
    for name, is_folder in _entries(folder):
        if name.startswith(".") or _JUNK_FOLDERS.fullmatch(name):
            continue
        if name.encode(errors="replace").decode() != name:
            yield repr(os.fsencode(name)), _NOT_UTF8
        elif not is_folder:
            yield name, ""
        else:
            try:
                for inner, reason in _in(storage.join(folder, name), (*parents, place)):
                    yield f"{name}/{inner}", reason
            except PermissionError:
                yield name, "folders that may not be read"


def _entries(folder: str) -> list[tuple[str, bool]]:
    if "://" not in folder:  # gfile refuses a whole folder for one name that is not UTF-8.
        with os.scandir(folder) as entries:
            return [(e.name, os.path.isdir(e) if e.is_symlink() else e.is_dir()) for e in entries]
    marked = folder.startswith(_BUCKETS)
    return [
        (name, entry != name or (not marked and tf.io.gfile.isdir(storage.join(folder, name))))
        for entry in tf.io.gfile.listdir(folder)
        if (name := entry.rstrip("/"))
    ]
