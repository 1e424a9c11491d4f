"""What becomes of a photo's keywords. As with captions, a model never undoes a person's choice."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from lil_tf.captions.result_formats import KEYWORDS, Row
from lil_tf.collection.holdings import Holding, keywords_in, kind_of
from lil_tf.collection.places import Places
from lil_tf.settings import XMP
from lil_tf.text.word_forms import forms_of


def chosen(places: Places, holding: Holding, add: Sequence[str], remove: Sequence[str]) -> Holding:
    """With a person's changes in its XMP file and its rows' keywords, or else in the notes."""

    def edited(words: Iterable[str], more: Sequence[str] = add) -> list[str]:
        return list(dict.fromkeys([*(word for word in words if word not in remove), *more]))

    def edited_row(row: Row) -> Row:
        words, as_text = edited(keywords_in(row)), isinstance(row[KEYWORDS[0]], str)
        kept = {key: value for key, value in row.items() if key != KEYWORDS[1]}
        return kept | {KEYWORDS[0]: ", ".join(words) if as_text else words}

    tables = {
        file: [edited_row(row) if keywords_in(row) else row for row in rows]
        for file, rows in holding.contents.items()
        if isinstance(rows, list) and places.is_writable(file) and any(map(keywords_in, rows))
    }
    note = holding.note._replace(
        added=edited(holding.note.added, [] if tables else add),
        dropped=[
            word for word in dict.fromkeys([*holding.note.dropped, *remove]) if word not in add
        ],
        guessed=[word for word in holding.note.guessed if word not in (*add, *remove)],
    )
    subjects = None if holding.subjects is None else tuple(edited(holding.subjects))
    after = replace(holding, note=note, contents={**holding.contents, **tables}, subjects=subjects)
    file = holding.xmp or places.home_of(holding.name)
    return filed(after, file, None) if kind_of(file) == XMP else after


def filed(holding: Holding, file: str, guesses: Sequence[str] | None) -> Holding:
    """With all its keywords in an XMP file. Unless None, `guesses` replace a model's earlier."""
    note, earlier = holding.note, holding.guesses
    theirs = [word for word in holding.keywords if word not in earlier]
    deleted = [
        w for w in note.guessed if holding.subjects is not None and w not in holding.subjects
    ]
    dropped = list(dict.fromkeys([*note.dropped, *deleted]))
    if guesses is None:
        subjects = [word for word in holding.keywords if word not in deleted]
    else:
        taken = {form for word in (*theirs, *dropped) for form in forms_of(word.lower())}
        subjects = [*theirs, *(word for word in guesses if word not in taken)]
    if not subjects and holding.subjects is None and not holding.own_keywords:
        return holding
    guessed = [word for word in subjects if word not in theirs]
    return replace(
        holding,
        note=note._replace(guessed=guessed, added=[], dropped=dropped),
        contents={**holding.contents, file: holding.contents.get(file, "")},
        subjects=tuple(subjects),
    )
