"""What each action makes of a photo's `Holding`. Nothing here touches a file."""

import posixpath
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from lil_tf.captions.headings import split_spelled
from lil_tf.captions.result_formats import KEYWORDS, Row
from lil_tf.captions.results import is_metadata
from lil_tf.collection.holdings import (
    NAME,
    TEXT,
    Content,
    Holding,
    Wording,
    digest_of,
    has_guesses,
    keywords_in,
    kind_of,
    one_line,
    says_draft,
    texts_in,
)
from lil_tf.collection.metadata import MARKS, OF_THE_MODEL
from lil_tf.collection.places import Places
from lil_tf.collection.sidecars import stem_of
from lil_tf.collection.tables import Table
from lil_tf.settings import XMP

_OF_ONE_WORDING = ("log_prob", "words", "n_best")
_DRAFTS_REMEMBERED = 6  # An editor may save an older copy of a file.


def noted(places: Places, holding: Holding) -> Holding:
    """With a note of its captions as they are now, by which later edits are known."""
    note, wordings = holding.note, holding.wordings
    drafts = note.drafts
    for each in wordings:
        if each.draft and each.file and not each.embedded:
            drafts = _with_draft(drafts, each.file, each.digest, each.confidence)
    known = list(dict.fromkeys(each.digest for each in wordings if not each.draft))
    sidecar = row = above = ""
    for file, content in holding.contents.items():
        if not isinstance(content, str):
            written = content[0].get(NAME, "")
            if not row and (
                written == holding.name or places.tables[file].is_of(holding.name, written)
            ):
                row = written
            if not is_metadata(file) and (far := relative_to(holding.name, file)).startswith("../"):
                above = far
        elif not sidecar and holding.name not in (file, stem_of(file)):
            sidecar = posixpath.basename(file)
    fields: dict[str, Any] = {
        "known": known,
        "above": above,
        "drafts": drafts,
        "sidecar": sidecar,
        "row": row or note.row,
    }
    if all(getattr(note, key) == value for key, value in fields.items()):
        return holding
    return _with(holding, **fields)


def drafted(places: Places, holding: Holding, draft: Row, file: str | None = None) -> Holding:
    """With a model's caption in `file`. The caller has seen to it that no person's is there.

    With no `file` it replaces the photo's draft. A first one goes to a table only if that marks
    its drafts, and otherwise waits in the notes: other programs would take it for a person's.
    """
    if file is None:
        file = holding.winner.file if holding.winner else ""
        if file not in holding.contents or not places.is_writable(file):
            file = places.home_of(holding.name)
            file = file if file in places.tables and places.tables[file].marks_drafts else ""
    held = [each for each in holding.note.held if each["file"]]
    digest = digest_of(draft[TEXT])
    if not holding.is_a_persons:
        holding = _with(holding, reviewed="", confidence=None, earlier=[])
    if not file:
        return _with(holding, held=[*held, {"file": "", "as": [{**draft, "reviewed": False}]}])
    content: Content = one_line(draft[TEXT]) + "\n"  # Each line would be read as a caption.
    if table := places.tables.get(file):
        row = _first_row(table, holding)
        theirs = bool(keywords_in(row)) and not has_guesses(row)
        draft = {key: draft[key] for key in draft if not (theirs and key in KEYWORDS)}
        ours = (*OF_THE_MODEL, *KEYWORDS * has_guesses(row))
        row = {key: value for key, value in row.items() if key not in ours}
        marked = _takes_marks(places, table)
        content = [row | ({**draft, "reviewed": False} if marked else {TEXT: draft[TEXT]})]
    drafts = _with_draft(holding.note.drafts, file, digest, draft.get("confidence"))
    return _with(holding, {file: content}, held=held, drafts=drafts)


def saved(places: Places, holding: Holding, text: str, reviewed: bool, file: str = "") -> Holding:
    """With a person's caption where the winner is, and wherever a copy of it or a draft is."""
    winner, digest = holding.winner, digest_of(text)
    unchanged = winner is not None and winner.digest == digest
    files = [file] if file else []
    for each in holding.wordings if winner else ():
        # a.caption and a.txt may serve different ends, as a sentence and as tags.
        stands_in = each.draft and not (each.in_sidecar and holding.wordings[0].in_sidecar)
        alike = each.digest == holding.wordings[0].digest or stands_in
        if alike and each.file in holding.contents and places.is_writable(each.file):
            files.append(each.file)
    if not files and not (unchanged and holding.is_a_persons):
        empty = (
            f for f, c in holding.contents.items() if places.is_writable(f) and not texts_in(c)
        )
        empty = (file for file in empty if kind_of(file) != XMP)  # It is there for other ends.
        files = [next(empty, None) or places.home_of(holding.name)]

    confidence = winner.confidence if winner and unchanged else None
    has_lines = bool(file) or (winner is not None and winner.has_lines)
    captions = [line.strip() for line in text.split("\n") if line.strip()] if has_lines else [text]
    contents: dict[str, Content | None] = {}
    for each_file in files:
        old = holding.contents.get(each_file, "")
        if table := places.tables.get(each_file):
            marks = {"confidence": confidence, "reviewed": reviewed or None}
            contents[each_file] = _rows(table, holding, captions, marks)
        elif isinstance(old, str) and old.strip() != text:
            contents[each_file] = text + ("\n" if old.endswith("\n") or not old else "")
    kept = holding.contents.keys() - files
    displaced = [w for w in holding.wordings[1:] if w.file not in kept and w.digest != digest]
    rivals = [
        each for each in displaced if not each.draft and winner and each.digest != winner.digest
    ]
    kinds = set(map(kind_of, files))
    return _with(
        holding,
        contents,
        known=[digest, *holding.note.known],
        reviewed=digest if reviewed else "",
        confidence=confidence,
        earlier=[],
        drafts=[each for each in holding.note.drafts if each[0] not in kinds],
        held=[],
        former=[each for each in _with_former(holding, rivals) if each != text],
    )


def copied(holding: Holding, file: str) -> Holding:
    """With the winner in an XMP file too. One inside the photo needs only not to be hidden."""
    assert holding.winner
    if not holding.winner.embedded:
        return _with(holding, {file: holding.winner.text})
    return _with(holding, {file: ""}) if file in holding.contents else holding


def giving_way(holding: Holding, file: str) -> Holding:
    """Keeps a person's text in the notes, for a file that is about to be replaced."""
    theirs = [each for each in holding.wordings if each.file == file and not each.draft]
    return _with(holding, former=_with_former(holding, theirs))


def marked_removed(holding: Holding, removed: bool) -> Holding:
    return _with(holding, removed=removed)


def lifted(places: Places, holding: Holding, files: Sequence[str]) -> Holding:
    """With its captions taken out of these files, and held in the notes."""
    held, disowned = list(holding.note.held), list(holding.note.disowned)
    for file in files:
        content = holding.contents[file]
        entry = {"file": relative_to(holding.name, file), "as": content}
        held += [entry] * (entry not in held and content != [{}])
        disowned += [digest_of(" ".join(texts_in(content)))] * (not places.is_writable(file))
    return _with(holding, dict.fromkeys(files), held=held, disowned=disowned) if files else holding


def tidied(places: Places, holding: Holding) -> Holding:
    """With each caption where it belongs: a removed photo has no rows, and any other has its own.

    This finishes a removal, a return or a rename, even one that a killed process began.
    """
    tables = [
        file for file in holding.contents if file in places.tables and places.is_writable(file)
    ]
    out = [file for file in tables if holding.note.removed or places.tables[file].retired]
    holding = lifted(places, holding, out)
    held = list(zip(holding.note.held, holding.held, strict=True))
    winner = holding.winner if held else None
    for entry, (file, content) in sorted(held, key=lambda e: not winner or e[1][0] != winner.file):
        if file and not holding.problem and (isinstance(content, str) or not holding.note.removed):
            wording = holding.wording(file, content)
            holding = _with(holding, held=[each for each in holding.note.held if each != entry])
            holding = _landed(places, holding, file, content, wording)
    return noted(places, holding)


def relabelled(places: Places, holding: Holding) -> Holding:
    """With its present name in its rows."""
    contents: dict[str, Content | None] = {
        file: [row | {NAME: table.name_for(holding.name)} for row in rows]
        for file, table in places.tables.items()
        if table.editable and (rows := table.rows_of(holding.name))
    }
    return noted(places, _with(holding, contents))


def relative_to(name: str, file: str) -> str:
    """A file's name from the photo's folder, which is how the notes have it."""
    return file and posixpath.relpath(file, posixpath.dirname(name) or ".")


def _landed(
    places: Places, holding: Holding, file: str, content: Content, wording: Wording | None
) -> Holding:
    if isinstance(content, str):
        file = places.sidecars.name_for(holding.name, kind_of(file))
    else:
        table = places.tables.get(file)
        if not (table and table.exists and table.editable and table.covers(holding.name)):
            file = places.home_of(holding.name)
    there = holding.wording(file, holding.contents.get(file, ""))
    if there and not there.draft:
        rival = wording and not wording.draft and wording.digest != there.digest
        return _with(holding, former=_with_former(holding, [wording] if wording and rival else []))
    if wording is None and (there or isinstance(content, str)):
        return holding
    drafts = holding.note.drafts
    if wording and wording.draft:
        drafts = _with_draft(drafts, file, wording.digest, wording.confidence)
    if file in places.tables and not isinstance(content, str):
        name = places.tables[file].name_for(holding.name)
        content = [row | {NAME: name} for row in content]
    elif not isinstance(content, str):
        content = "".join(f"{text}\n" for text in texts_in(wording.content if wording else []))
    return _with(holding, {file: content or None}, drafts=drafts)


def _rows(table: Table, holding: Holding, captions: list[str], marks: Row) -> list[Row]:
    """A row keeps its other keys, and a table gains none."""
    old = holding.wording(table.file, holding.contents.get(table.file, ""))
    rows = old.content if old and not isinstance(old.content, str) else [_first_row(table, holding)]
    cells: list[Any] = [captions] if isinstance(rows[0].get(TEXT), list) else captions
    spare = [row for row in rows if row.get(TEXT) not in cells]
    result = []
    for cell in cells:
        row = next((dict(row) for row in rows if row.get(TEXT) == cell), None)
        marked = table.marks_drafts or says_draft(row or (spare or rows)[0])
        if row is None or not marks["reviewed"]:
            row = row or (spare.pop(0) if spare else rows[0])
            row = {key: row[key] for key in row if not (marked and key in _OF_ONE_WORDING)}
        row |= {TEXT: cell, **(marks if marked else {})}
        result.append({k: v for k, v in row.items() if k != "reviewed" or v is not None})
    return result


def _first_row(table: Table, holding: Holding) -> Row:
    rows = holding.contents.get(table.file)
    return rows[0] if isinstance(rows, list) else {NAME: table.name_for(holding.name)}


def _takes_marks(places: Places, table: Table) -> bool:
    """`datasets` wants the same columns in every split's table, so a person's gain none."""
    if table.columns & set(MARKS) or not split_spelled(table.path.split("/")[-2]):
        return True
    return all(each.marks_drafts for each in places.tables.values() if is_metadata(each.file))


def _with_draft(drafts: list[Any], file: str, digest: str, confidence: float | None) -> list[Any]:
    if any(each[:2] == [kind_of(file), digest] for each in drafts):
        return drafts
    return [*drafts, [kind_of(file), digest, confidence]][-_DRAFTS_REMEMBERED:]


def _with_former(holding: Holding, wordings: list[Wording]) -> list[str]:
    return list(dict.fromkeys([*holding.note.former, *(each.text for each in wordings)]))


def _with(
    holding: Holding,
    contents: Mapping[str, Content | None] | None = None,
    **note: Any,
) -> Holding:
    """None deletes a file's content."""
    merged = {**holding.contents, **(contents or {})}
    kept = {file: content for file, content in merged.items() if content is not None}
    return replace(holding, note=holding.note._replace(**note), contents=kept)
