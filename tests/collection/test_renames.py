import shutil

import pytest

from lil_tf.collection.collection import Correction
from tests.collection.folders import (
    caption,
    correct,
    learnt,
    make,
    opened,
    rows,
    shown,
    visible,
    write,
)


@pytest.fixture(params=["metadata.jsonl", "metadata.csv", "sidecars"])
def folder(request, tmp_path):
    """With reviewed captions of trip/a.jpg and trip/b.jpg."""
    make(tmp_path, "trip/a.jpg", "trip/b.jpg")
    if request.param == "sidecars":
        caption(tmp_path, sidecar=".txt")
    else:
        caption(tmp_path, tmp_path / request.param)
    page = opened(tmp_path)
    for stem in "ab":
        correct(page, f"trip/{stem}.jpg", f"Of {stem}")
    return tmp_path


def test_a_caption_follows_its_photo_and_a_newcomer_gets_none(folder):
    page = opened(folder)
    seen = page.get("trip/a.jpg")
    (folder / "trip/a.jpg").rename(folder / "z.jpg")
    write(folder / "trip/a.jpg", "another photo")
    before = visible(folder)
    assert learnt(folder) == {"z.jpg": ["Of a"], "trip/b.jpg": ["Of b"]}
    assert visible(folder) == before

    (step,) = page.save({"trip/a.jpg": Correction("From an old tab", "Of a", seen.note.photo)})
    assert step.overtaken
    assert shown(folder) == {"trip/a.jpg": None, "trip/b.jpg": "Of b", "z.jpg": "Of a"}
    assert page.get("z.jpg").winner.reviewed
    tables = list(folder.glob("metadata.*"))
    names = [row["file_name"] for table in tables for row in rows(table)]
    assert names == ["trip/b.jpg", "z.jpg"] if tables else (folder / "z.txt").exists()


def test_caption_gives_a_renamed_photo_no_draft(folder):
    (folder / "trip/a.jpg").rename(folder / "trip/z.jpg")
    table = next(folder.glob("metadata.*"), None)
    assert caption(folder, table, sidecar=None if table else ".txt", skip_existing=True) == []


def test_photos_that_are_numbered_anew_keep_their_captions(folder):
    for old, new in ("bc", "ab"):
        (folder / f"trip/{old}.jpg").rename(folder / f"trip/{new}.jpg")
    assert shown(folder) == {"trip/b.jpg": "Of a", "trip/c.jpg": "Of b"}


def test_a_renamed_folder_keeps_its_captions_from_a_new_one_of_its_name(folder):
    (folder / "trip").rename(folder / "2024")
    write(folder / "trip/a.jpg", "from the next card")
    assert learnt(folder) == {"2024/a.jpg": ["Of a"], "2024/b.jpg": ["Of b"]}
    assert shown(folder) == {"2024/a.jpg": "Of a", "2024/b.jpg": "Of b", "trip/a.jpg": None}
    assert learnt(folder) == {"2024/a.jpg": ["Of a"], "2024/b.jpg": ["Of b"]}


def test_a_retouched_photo_keeps_its_caption_and_a_copy_takes_none(folder):
    write(folder / "trip/a.jpg", "the same photo, cropped")
    shutil.copy(folder / "trip/b.jpg", folder / "copy.jpg")
    assert shown(folder) == {"copy.jpg": None, "trip/a.jpg": "Of a", "trip/b.jpg": "Of b"}
    assert opened(folder).get("trip/a.jpg").note.earlier


def test_a_photo_that_was_away_while_another_took_its_name_gets_its_caption_back(folder):
    (folder / "trip/a.jpg").rename(folder / ".away")
    write(folder / "trip/a.jpg", "another photo")
    opened(folder)
    (folder / ".away").rename(folder / "z.jpg")
    assert shown(folder) == {"trip/a.jpg": None, "trip/b.jpg": "Of b", "z.jpg": "Of a"}


def test_the_caption_of_an_overwritten_photo_is_kept_aside(folder):
    (folder / "trip/a.jpg").replace(folder / "trip/b.jpg")
    assert shown(folder) == {"trip/b.jpg": "Of a"}
    assert opened(folder).get("trip/b.jpg").note.former == ["Of b"]
