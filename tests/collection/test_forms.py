"""A folder keeps the form that it came in, and its files keep all but the caption."""

import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from PIL import Image

from lil_tf.captions.columns import ColumnFlags
from lil_tf.collection.notes import NOTES
from lil_tf.errors import InputError
from tests.collection.folders import (
    caption,
    correct,
    draft,
    learnt,
    make,
    opened,
    rows,
    shown,
    visible,
    write,
)

STORED = Path(__file__).parents[1] / "stored"
FILES = {
    "a.txt": "\ufeffOne\r\nOld\r\n",
    "a.caption": "Old",
    "metadata.csv": 'file_name;caption;lat;\r\n"b.jpg";"-A, B";-33.80;x\r\na.jpg;Old;-1.50;y\r\n',
    "metadata.jsonl": '{"text":"\\u00e9",  "file_name":"b.jpg"}\n\n{"file_name": "a.jpg", "text": '
    '["One", "Old"], "tags": [{"y": "\\ud83d"}]}\n',
}


@pytest.mark.parametrize("file", FILES)
def test_a_correction_changes_its_own_words_and_no_other_byte(tmp_path, file):
    make(tmp_path, "a.jpg", "b.jpg", "c.jpg")
    write(tmp_path / file, FILES[file])
    page = opened(tmp_path)
    draft(page, "c.jpg")  # Other programs would take it for a person's, so it waits in the notes.
    step = correct(page, "a.jpg", page.get("a.jpg").winner.text.replace("Old", "New"))
    assert (tmp_path / file).read_bytes().decode() == FILES[file].replace("Old", "New")
    assert visible(tmp_path) == sorted(["a.jpg", "b.jpg", "c.jpg", file])
    assert opened(tmp_path).get("a.jpg").winner.reviewed and shown(tmp_path)["c.jpg"] == "A draft"

    accepted = correct(page, "c.jpg")
    assert learnt(tmp_path)["c.jpg"] == ["A draft"]
    assert not any(each.refusal for each in page.undo([step, accepted]))
    assert (tmp_path / file).read_bytes().decode() == FILES[file]
    assert "c.jpg" not in learnt(tmp_path) and len(visible(tmp_path)) == 4


def test_several_rows_of_a_photo_are_lines_that_can_each_be_changed(tmp_path):
    make(tmp_path, "a.jpg")
    theirs = [{"file_name": "a.jpg", "text": f"Line {n}", "by": n} for n in range(3)]
    write(tmp_path / "metadata.jsonl", theirs)
    assert shown(tmp_path) == {"a.jpg": "Line 0\nLine 1\nLine 2"}
    correct(opened(tmp_path), "a.jpg", "Mended\nLine 2")
    assert rows(tmp_path / "metadata.jsonl") == [theirs[0] | {"text": "Mended"}, theirs[2]]


def test_the_page_changes_the_column_that_train_reads_and_never_a_label(tmp_path):
    make(tmp_path, "one/a.jpg", "two/a.jpg", "three/a.jpg")
    write(tmp_path / "one/metadata.csv", "file_name,label,description\na.jpg,dog,A dog runs home\n")
    write(tmp_path / "two/metadata.csv", "file_name,label\na.jpg,dog\n")
    write(tmp_path / "three/metadata.csv", "file_name,en,de\na.jpg,A dog runs,Ein Hund läuft\n")
    with pytest.raises(InputError, match="--caption-column"):
        opened(tmp_path / "three").places.check()
    for folder, flags in {"one": (), "two": (), "three": ["de"]}.items():
        correct(
            opened(tmp_path / folder, columns=ColumnFlags(captions=flags)), "a.jpg", "My own words"
        )
        assert learnt(tmp_path / folder, captions=flags) == {"a.jpg": ["My own words"]}
    assert rows(tmp_path / "two/metadata.csv")[0]["label"] == "dog"


def test_a_layout_that_cannot_be_changed_is_corrected_in_sidecars(tmp_path):
    make(tmp_path, "a.jpg")
    turns = [{"from": "human", "value": "What is it?"}, {"from": "gpt", "value": "A dog."}]
    write(tmp_path / "metadata.jsonl", [{"file_name": "a.jpg", "conversations": turns}])
    assert shown(tmp_path) == {"a.jpg": "A dog."}
    correct(opened(tmp_path), "a.jpg", "A fox.")
    assert (tmp_path / "a.txt").read_text() == "A fox.\n"
    assert learnt(tmp_path) == {"a.jpg": ["A fox."]}


LOADS_IMAGE_FOLDERS = """
import json, sys, datasets
for folder in sys.argv[1:]:
    splits = datasets.load_dataset("imagefolder", data_dir=folder, cache_dir="cache")
    print(json.dumps({split: sorted(rows["caption"]) for split, rows in splits.items()}))
"""


def test_datasets_still_loads_a_reviewed_folder(tmp_path):
    if not find_spec("datasets"):
        pytest.skip("needs Hugging Face's datasets")
    tables = ["table/metadata.csv", "splits/train/metadata.jsonl", "splits/test/metadata.jsonl"]
    for number, table in enumerate(tables):
        write(tmp_path / table, [{"file_name": "a.png", "caption": "Old", "year": 2020}])
        for at, name in enumerate(["a.png", "b.png"]):
            Image.new("RGB", (2, 2), (number, at, 0)).save((tmp_path / table).with_name(name))
    assert shown(tmp_path / "splits")["train/a.png"] == "Old"
    correct(opened(tmp_path / "table"), "a.png", "New")
    caption(tmp_path / "table", tmp_path / tables[0], "Draft", skip_existing=True)
    page = opened(tmp_path / "splits")
    correct(page, "train/a.png", "New")
    draft(page, "test/b.png")
    caption(tmp_path / "splits/train", tmp_path / tables[1], "Draft", skip_existing=True)
    assert learnt(tmp_path / "splits") == {"train/a.png": ["New"], "test/a.png": ["Old"]}

    command = [sys.executable, "-c", LOADS_IMAGE_FOLDERS, "table", "splits"]
    loaded = subprocess.check_output(
        command, cwd=tmp_path, env=os.environ | {"HF_HUB_OFFLINE": "1"}
    )
    assert list(map(json.loads, loaded.splitlines())) == [
        {"train": ["Draft", "New"]},
        {"train": ["Draft", "New"], "test": ["Old"]},
    ]


@pytest.mark.parametrize("file", ["a.txt", "metadata.jsonl", "metadata.csv"])
def test_a_files_mode_and_link_are_kept(tmp_path, file):
    make(tmp_path, "photos/a.jpg")
    target = tmp_path / "private" / file
    write(target, "Old" if file == "a.txt" else [{"file_name": "a.jpg", "text": "Old"}])
    target.chmod(0o600)
    (tmp_path / "photos" / file).symlink_to(target)
    correct(opened(tmp_path / "photos"), "a.jpg", "New")
    assert (tmp_path / "photos" / file).is_symlink() and "New" in target.read_text()
    assert target.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("metadata.jsonl", b'{"file_name": "a.png"}\n{"file_name": "b', "line 2 is not valid JSON"),
        ("metadata.jsonl", b'{"file_name": "a.png"}\n{"text": "b"}', 'line 2 has no "file_name"'),
        ("metadata.jsonl", b'{"file_name": "a.png", "text": 3}', "caption that is not text"),
        ("metadata.jsonl", b'{"file_name": "caf\xe9.png"}', "not utf-8"),
        ("metadata.csv", b"file_name,text\na.png,A dog, running\n", "line 2 has more cells"),
        ("metadata.csv", b"file_name,text\na.png,caf\xe9\n", "--encoding"),
        (NOTES, b'{"format": "lil-tf folder", "version": 3}\n', "version 3.*Upgrade"),
        (NOTES, b"mine\n", "is damaged"),
    ],
)
def test_a_file_that_is_not_understood_is_named_and_left_alone(tmp_path, file, content, cause):
    make(tmp_path, "a.png")
    (tmp_path / file).write_bytes(content)
    with pytest.raises(InputError, match=f"{file}.*{cause}"):
        draft(opened(tmp_path), "a.png")
    assert (tmp_path / file).read_bytes() == content


def test_the_notes_outlast_a_torn_line_and_do_not_grow_without_end(tmp_path, monkeypatch):
    monkeypatch.setattr("lil_tf.collection.notes._SPARE_LINES", 3)
    make(tmp_path, "a.jpg", "b.jpg")
    opened(tmp_path).set_removed("b.jpg", True)
    with open(tmp_path / NOTES, "a") as notes:
        notes.write('{"name": "b.j')
    page = opened(tmp_path)
    for number in range(20):
        correct(page, "a.jpg", f"Attempt {number}")
    assert shown(tmp_path) == {"a.jpg": "Attempt 19"}
    assert len((tmp_path / NOTES).read_text().splitlines()) < 10


def test_a_folder_of_version_1_opens_whole(tmp_path):
    folder = shutil.copytree(STORED / "folder-v1", tmp_path / "folder")
    lessons = {
        "accepted.png": ["A draft of accepted."],
        "corrected.png": ["Un café"],
        "lines.png": ["One line", "Another line"],
        "listed.png": ["From the table"],
        "mended.png": ["A dog"],
    }
    assert learnt(folder) == lessons and not (folder / NOTES).exists()
    drafts = {"draft.png": "A draft of draft.", "trip/café.png": "From the command."}
    assert shown(folder) == {name: "\n".join(texts) for name, texts in lessons.items()} | drafts
    assert learnt(folder) == lessons

    page = opened(folder)
    for name in ("out-bare.png", "out-corrected.png"):
        page.set_removed(name, False)
    write(folder / "lines.txt", "Edited since")
    assert learnt(folder) == lessons | {
        "lines.png": ["Edited since"],
        "out-corrected.png": ["Corrected, then removed"],
    }
    assert shown(folder)["out-bare.png"] is None


def test_a_folder_of_version_2_opens_whole(tmp_path):
    folder = shutil.copytree(STORED / "folder-v2", tmp_path / "folder")
    (folder / "corrected.png").rename(folder / "renamed.png")
    lessons = {"accepted.png": ["A draft of accepted.png"], "renamed.png": ["Un café"]}
    lessons["trip/listed.png"] = ["From the table"]
    assert learnt(folder) == lessons
    drafts = {"draft.png": "A draft of draft.png", "waiting.png": "A draft"}
    assert shown(folder) == {name: text for name, (text,) in lessons.items()} | drafts
    opened(folder).set_removed("trip/out.png", False)
    assert learnt(folder) == lessons | {"trip/out.png": ["Removed"]}
