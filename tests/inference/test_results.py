import json

import pytest

from lil_tf.errors import InputError
from lil_tf.inference.results import read_results, write_results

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
