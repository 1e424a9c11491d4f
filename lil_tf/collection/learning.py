"""Captions in a folder: Hugging Face's metadata files, and a text file beside each photo."""

import logging
import posixpath
from collections.abc import Iterator

from lil_tf import storage
from lil_tf.captions.caption_file import read_file
from lil_tf.captions.cells import Unusable, captions_in
from lil_tf.captions.columns import ColumnFlags, Finder
from lil_tf.captions.entries import Caption, Skipped, excerpt
from lil_tf.captions.headings import split_spelled
from lil_tf.captions.takeout import read_takeout
from lil_tf.captions.text_file import read_text
from lil_tf.errors import InputError
from lil_tf.settings import SIDECARS
from lil_tf.vision.files import list_folder

_METADATA = ("metadata.jsonl", "metadata.csv")  # The first that names a photo speaks for it.
_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".xlsx", ".xls", ".ods", ".txt", ".token", ".parquet")

_log = logging.getLogger("lil_tf")


def read_folder(
    root: str, encoding: str, flags: ColumnFlags, find: Finder
) -> list[Caption | Skipped]:
    files = list_folder(root).files
    metadata = [file for file in files if posixpath.basename(file).lower() in _METADATA]
    metadata.sort(key=lambda f: (_METADATA.index(posixpath.basename(f).lower()), f.count("/")))
    texts = [file for file in files if file.lower().endswith((*SIDECARS, ".captions"))]
    sidecars = [file for file in texts if find(posixpath.splitext(file)[0])]
    described = list(read_takeout(root, files, find))
    if not metadata and not sidecars and not described:
        metadata = [_only_table(root, files)]

    groups = [list(_read_metadata(root, file, encoding, flags, find)) for file in metadata]
    groups.append(list(_read_sidecars(root, sidecars, encoding)))
    entries = list(_first_says([*groups, described], find))
    strays = sorted(set(texts).difference(sidecars, metadata))
    entries += [Skipped("text files whose photo is absent", excerpt(file)) for file in strays]
    return entries if flags.no_split else _split_by_folder(entries)


def _only_table(root: str, files: list[str]) -> str:
    tables = [file for file in files if "/" not in file and file.lower().endswith(_TABLES)]
    if (
        len(named := [file for file in tables if file.lower().startswith(("caption", "metadata"))])
        == 1
    ):
        return named[0]
    advice = f" Give --captions one of its files, such as {excerpt(tables[0])}." if tables else ""
    raise InputError(
        f"found no captions in {root}: it has no metadata.jsonl or metadata.csv, and no .txt or "
        f".caption file that is named after a photo.{advice}"
    )


def _read_metadata(
    root: str, file: str, encoding: str, flags: ColumnFlags, find: Finder
) -> Iterator[Caption | Skipped]:
    def located(name: str) -> str:
        """A name starts from the file's own folder."""
        inside = posixpath.join(posixpath.dirname(file), name)
        return inside if name and (find(inside) or not find(name)) else name

    path = storage.join(root, file)
    for entry in read_file(path, encoding, flags, lambda name: find(located(name))):
        if isinstance(entry, Skipped):
            yield entry._replace(item=f"{excerpt(file)}: {entry.item}")
        else:
            yield entry._replace(photo=located(entry.photo), place=f"{excerpt(file)} {entry.place}")


def _read_sidecars(root: str, files: list[str], encoding: str) -> Iterator[Caption | Skipped]:
    if files:
        _log.info(f"Captions of {root}: {len(files):,} text files, with a caption on each line")
    first_in: dict[tuple[str, str], str] = {}
    for file in files:
        photo = posixpath.splitext(file)[0]
        lines = enumerate(read_text(storage.join(root, file), encoding).split("\n"), 1)
        for number, line in [pair for pair in lines if pair[1].strip()] or [(1, "")]:
            place = f"{excerpt(file)} line {number}"
            for text in captions_in(line.strip(), word_lists=True):
                if isinstance(text, Unusable):
                    yield Skipped(text.reason, place)
                elif first_in.setdefault((photo, text), file) == file:  # a.txt may copy a.caption.
                    yield Caption(photo, text, place)


def _first_says(groups: list[list[Caption | Skipped]], find: Finder) -> Iterator[Caption | Skipped]:
    """Corrections are saved in metadata.jsonl, and the files that they correct are left."""
    spoken_for: set[tuple[str, ...]] = set()
    for group in groups:
        own = set()
        for entry in group:
            if isinstance(entry, Caption) and (photo := tuple(find(entry.photo))):
                if photo in spoken_for:
                    entry = Skipped("captions that a metadata file replaces", entry.place)
                elif entry.text:
                    own.add(photo)
            yield entry
        spoken_for |= own


def _split_by_folder(entries: list[Caption | Skipped]) -> list[Caption | Skipped]:
    """Only where all captions are in train/, val/ and test/: train/ beside bus/ is no split."""
    captions = [entry for entry in entries if isinstance(entry, Caption) and entry.photo]
    for depth in (0, 1):  # Hugging Face also has data/train/.
        splits = {
            c.photo: split_spelled("".join(c.photo.split("/")[:-1][depth : depth + 1]))
            for c in captions
        }
        if all(splits.values()) and len(set(splits.values())) > 1:
            _log.info("Splits: by the folders' names")
            return [
                e._replace(split=e.split or splits.get(e.photo) or "")
                if isinstance(e, Caption)
                else e
                for e in entries
            ]
    return entries
