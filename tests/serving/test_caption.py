import json
import shutil

import pytest

from lil_tf import Captioner, cli
from lil_tf.inference.results import read_results
from lil_tf.settings import Decoding
from serving.caption import main
from tests.captioning import caption_of, decoder_of, one_encoder, photo, random_run  # noqa: F401


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return random_run(tmp_path_factory.mktemp("run"))


def test_a_bad_photo_is_named_and_the_others_go_on_one_line_each(run, tmp_path, capsys):
    (tmp_path / "trip").mkdir()
    (tmp_path / "broken.jpg").write_text("<html>")
    shutil.copy(photo("chelsea.png"), tmp_path / "café\t\n.png")
    shutil.copy(photo("coffee.png"), tmp_path / "trip" / "cup.png")
    out = "ram://captions/results.json"
    flags = ["--run", run, "--out", out, "--length", "long", "--min-length", "10"]
    assert cli.main(["caption", str(tmp_path), *flags]) == 1

    decoder, decoding = decoder_of(run), Decoding(length="long", min_length=10)
    cat, cup = (caption_of(decoder, name, decoding) for name in ("chelsea.png", "coffee.png"))
    printed = capsys.readouterr()
    assert printed.out == f"café\\t\\n.png\t{cat}\ntrip/cup.png\t{cup}\n"
    (warning,) = printed.err.splitlines()
    assert "broken.jpg: not a photo" in warning
    saved = [(result["image_id"], result["caption"]) for result in read_results(out)]
    assert saved == [("café\t\n.png", cat), ("trip/cup.png", cup)]


def test_objects_are_printed_and_saved_for_photos_of_one_name(run, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other").mkdir()
    paths = ["a.png", "other/a.png"]
    shutil.copy(photo("chelsea.png"), paths[0])
    shutil.copy(photo("brick.png"), paths[1])
    assert main([*paths, "--run", run, "--objects", "--quiet", "--out", "out.json"]) == 0

    printed, lines = capsys.readouterr(), []
    descriptions = Captioner.load(run).describe(paths)
    assert descriptions[0].objects[0].label == "cat"
    for result, found in zip(read_results("out.json"), descriptions, strict=True):
        lines += [f"{found.path}\t{found.caption}"]
        lines += [f"\t{each.label}\t{each.phrase}" for each in found.objects]
        assert result["objects"] == json.loads(json.dumps(found.objects, default=vars))
        assert result["words"] == list(map(vars, found.words))
    assert (printed.out.splitlines(), printed.err) == (lines, "")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["absent.jpg"], "absent.jpg does not exist"),
        (["."], "there are no photos in ."),
        (["notes.txt", "--beam-width", "0"], "--beam-width is 0"),
        (["notes.txt", "--run", "."], "is not a run"),
        (["notes.txt", "--out", "notes.txt"], "is not a results file"),
        (["notes.txt", "--out", "new.json"], "skipped notes.txt: not a photo"),
    ],
)
def test_bad_input_is_explained_and_writes_nothing(
    run, tmp_path, capsys, monkeypatch, flags, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.txt").write_text("mine")
    assert main(["--run", run, *flags]) == 1
    printed = capsys.readouterr()
    assert message in printed.err and printed.out == ""
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
