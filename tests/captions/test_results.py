import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lil_tf.captions.results import (
    GrowingResults,
    check_replaceable,
    image_id_in,
    read_results,
    write_results,
)
from lil_tf.errors import InputError

NAMES = ["out.json", "out.jsonl", "out.csv", "metadata.jsonl", "metadata.csv"]
DRAFTS = [
    {"image_id": "a.jpg", "caption": 'A "dog", 跑.', "confidence": 0.5, "log_prob": -1.25},
    {"image_id": "-b\n.jpg", "caption": "=1+1\u2028", "confidence": 0.0312, "log_prob": -12.3456},
    {"image_id": "c/é.jpg", "caption": "'@ [x]}", "confidence": 1.0, "log_prob": -0.5},
]
RESULTS = [
    {"image_id": 42, "caption": "一只狗在跑", "log_prob": -1.5},
    {"image_id": "café.jpg", "caption": ""},
]


def test_results_keep_their_extra_keys_on_any_file_system():
    write_results("ram://results/kept.json", iter(RESULTS))
    assert read_results("ram://results/kept.json") == RESULTS


def test_a_file_saved_by_notepad_reads_the_same(tmp_path):
    path = tmp_path / "results.json"
    text = json.dumps(RESULTS, indent=1, ensure_ascii=False)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert read_results(str(path)) == RESULTS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('[{"image_id": 1', "not valid JSON"),
        ('{"annotations": []}', "not a results file"),
        ('["a dog"]', "result 1 has no image_id"),
        ('[{"image_id": true, "caption": "a"}]', "result 1 has no image_id"),
        ('[{"image_id": 1, "caption": "a"}, {"image_id": 2, "caption": ["a"]}]', "2 has no capt"),
        ('[{"image_id": 1, "caption": "\\ud83d"}]', "half of a character"),
        ('[{"image_id": 1, "caption": "a", "triplets": [{"rank": "1"}]}]', "triplets"),
        pytest.param(json.dumps([{"image_id": 1, "caption": "a" * 10_001}]), "limit", id="long"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, content, cause):
    path = tmp_path / "bad.json"
    path.write_text(content)
    with pytest.raises(InputError, match=f"bad.json.*{cause}"):
        read_results(str(path))


def test_the_name_sets_the_format(tmp_path):
    for name in [*NAMES, "OUT.CSV", "out.txt"]:
        write_results(str(tmp_path / name), DRAFTS)
        assert read_results(str(tmp_path / name)) == DRAFTS

    def lines(name):
        return list(map(json.loads, (tmp_path / name).read_bytes().splitlines()))

    def table(name):
        with open(tmp_path / name, encoding="utf-8", newline="") as file:
            return list(csv.reader(file))

    for name in ("out.json", "out.txt"):
        assert json.loads((tmp_path / name).read_bytes()) == DRAFTS == lines("out.jsonl")
    assert lines("metadata.jsonl")[0] == {
        "file_name": "a.jpg",
        "text": 'A "dog", 跑.',
        "confidence": 0.5,
        "log_prob": -1.25,
    }
    assert table("out.csv") == table("OUT.CSV")
    assert table("out.csv") == [
        ["\ufeffimage_id", "caption", "confidence", "log_prob"],
        ["a.jpg", 'A "dog", 跑.', "0.5000", "-1.2500"],
        ["'-b\n.jpg", "'=1+1\u2028", "0.0312", "-12.3456"],
        ["c/é.jpg", "''@ [x]}", "1.0000", "-0.5000"],
    ]
    assert table("metadata.csv")[0][:2] == ["\ufefffile_name", "text"]


@given(st.sampled_from(NAMES), st.text("'=+-@\t\r\n\",;a \ufeff\x85", max_size=6))
def test_any_text_comes_back_as_it_was(name, text):
    results = [{"image_id": text + "x", "caption": text}]
    write_results(f"ram://any-text/{name}", results)
    assert read_results(f"ram://any-text/{name}") == results


def test_json_that_an_earlier_release_wrote_under_another_name_still_opens(tmp_path):
    for name in NAMES:
        (tmp_path / name).write_text(json.dumps(DRAFTS, indent=1))
        assert read_results(str(tmp_path / name)) == DRAFTS


def test_a_table_saved_by_a_european_spreadsheet_is_read_and_added_to(tmp_path):
    path = tmp_path / "out.csv"
    path.write_bytes("note;caption;image_id;confidence\nok;Un café;a.jpg;0,5\n;;;".encode())
    grow(path, DRAFTS[::2], resume=True)
    assert read_results(str(path)) == [
        {"image_id": "a.jpg", "caption": "Un café", "note": "ok", "confidence": 0.5},
        {"image_id": "c/é.jpg", "caption": "'@ [x]}", "confidence": 1.0},
    ]


def grow(path, results, resume):
    file = GrowingResults(str(path), resume)
    for result in results:
        if not file.had(result["image_id"]):
            file.add(result)
    file.close()


@pytest.mark.parametrize("name", NAMES)
def test_a_file_cut_at_any_byte_is_finished_as_if_undisturbed(tmp_path, name):
    path = tmp_path / name
    drafts = [{**each, "reviewed": False} for each in DRAFTS] if "metadata" in name else DRAFTS
    write_results(str(path), drafts)
    whole = path.read_bytes()
    for size in range(len(whole) + 1):
        path.write_bytes(whole[:size])
        check_replaceable(str(path))
        grow(path, drafts, resume=True)
        assert path.read_bytes() == whole, size


@pytest.mark.parametrize("name", NAMES)
def test_each_result_is_on_disk_as_soon_as_it_is_added(tmp_path, name):
    file = GrowingResults(str(tmp_path / name))
    assert not list(tmp_path.iterdir())
    for result in DRAFTS:
        file.add(result)
        assert GrowingResults(file.path, resume=True).had(result["image_id"])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("out.json", "mine", "not a JSON list"),
        ("out.json", "[my notes]", "not valid JSON"),
        ("out.json", '[{"image_id": 1 "caption": "a"},\n{"image_id": 2}]', "not valid JSON"),
        ("out.jsonl", "mine", "not valid JSON on line 1"),
        ("out.jsonl", '{"image_id": 1, \n{"image_id": 2, "caption": "a"}\n', "on line 1"),
        ("metadata.jsonl", '{"file_name": "a.jpg", "label": 3}', "has no text"),
        ("out.csv", "name,price\nrice,3", "no heading that names image_id and caption"),
        ("out.csv", "image_id,caption\na.jpg,a dog, running\n", "more cells than headings"),
        ("out.csv", 'image_id,caption,confidence,log_prob\r\na,"b\r\nc,d\r\n', "not valid CSV"),
        ("out.csv", "image_id,caption\na.jpg,caf\udce9\n", "not UTF-8"),
    ],
)
def test_another_file_is_neither_replaced_nor_added_to(tmp_path, name, content, cause):
    path = tmp_path / name
    path.write_bytes(content.encode(errors="surrogateescape"))
    with pytest.raises(InputError, match="is not a results file"):
        check_replaceable(str(path))
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        GrowingResults(str(path), resume=True)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("metadata.jsonl", '{"file_name": "./a.jpg", "text": "Mine"}'),
        ("metadata.csv", "file_name,text\na.jpg,Mine"),
        ("out.csv", "image_id,caption\na.jpg,Mine"),
        ("out.json", '[{"image_id": "a.jpg", "caption": "Mine", "reviewed": true}]'),
        ("out.json", '[{"image_id": "a.jpg", "caption": "Mine"}]'),
        ("out.jsonl", '{"image_id": "a.jpg", "caption": "Mine"}'),
    ],
)
def test_a_persons_captions_are_added_to_and_never_replaced(tmp_path, name, content):
    path = tmp_path / name
    path.write_text(content)
    with pytest.raises(InputError, match="a person wrote or reviewed.*--skip-existing"):
        GrowingResults(str(path))
    grow(path, DRAFTS, resume=True)
    captions = [result["caption"] for result in read_results(str(path))]
    assert captions == ["Mine", DRAFTS[1]["caption"], DRAFTS[2]["caption"]]


@pytest.mark.parametrize(
    ("out", "photo", "expected"),
    [
        ("set/results.jsonl", "set/train/a.jpg", "a.jpg"),
        ("set/metadata.jsonl", "set/train/a.jpg", "train/a.jpg"),
        ("metadata.csv", "./set/a.jpg", "set/a.jpg"),
        ("out/metadata.jsonl", "set/a.jpg", "../set/a.jpg"),
        ("ram://set/metadata.jsonl", "ram://set/train/a.jpg", "train/a.jpg"),
    ],
)
def test_metadata_names_photos_from_its_own_folder(out, photo, expected):
    assert image_id_in(out, "a.jpg", photo) == expected
