"""Real photos through the commands with no flags. All tests share one export of `general`."""

import io
import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_text
from PIL import Image
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

import lil_tf
from serving import client, export
from serving.client import Client
from tests.captioning import one_encoder, photo  # noqa: F401
from training import prepare

CAPTIONS = {
    "chelsea.png": 'Chelsea, our "tabby" cat...',
    "coffee.png": "Un café, в 3×4 чашке!",
    "motorcycle_left.png": "1bike, red_paint, 一辆车",
}
# Of tensorflow-text's, which stock TF Serving links too.
TEXT_OPS = {"NormalizeUTF8"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("general")
    assert export.main([f"--out={folder}/lil"]) == 0
    return folder


@pytest.fixture(scope="module")
def target(serve, folder):
    with serve(folder / "lil") as target:
        yield target


@pytest.fixture(scope="module")
def album(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for name, caption in CAPTIONS.items():
        Path(shutil.copy(photo(name), folder)).with_suffix(".txt").write_text(caption, "utf-8")
    return folder


@pytest.fixture(scope="module")
def captioner():
    return lil_tf.Captioner.load(precision="float32")  # As an export is.


@pytest.fixture(scope="module")
def features(album, captioner):
    return list(captioner.encode([album / name for name in CAPTIONS]))


@pytest.fixture(scope="module")
def expected(album, captioner, features):
    """Each photo's path, and the caption that the library gives it."""
    return dict(zip((album / name for name in CAPTIONS), captioner.caption(features), strict=True))


@pytest.fixture(scope="module")
def graph(folder):
    return SavedModel.FromString((folder / "lil/1/saved_model.pb").read_bytes()).meta_graphs[0]


@pytest.mark.slow
def test_general_learns_from_a_bare_prepare_and_gives_captions_back_letter_for_letter(
    album, tmp_path
):
    records, run = tmp_path / "records", tmp_path / "run"
    assert prepare.main([f"--captions={album}", f"--out={records}"]) == 0
    by_heart = {"max_steps": 60, "learning_rate": 0.005, "dropout": 0, "input_dropout": 0}
    lil_tf.fit(data=records, out=run, init_from="general", **by_heart)
    results = lil_tf.predict(run=run, data=records, split="train")
    assert {result["image_id"]: result["caption"] for result in results} == CAPTIONS


@pytest.mark.slow
def test_train_with_its_defaults_teaches_a_name(album, tmp_path):
    photos = shutil.copytree(album, tmp_path / "photos", ignore=shutil.ignore_patterns("*.txt"))
    texts = ["Chelsea the cat looks up.", "A cup of coffee on a table.", "A red motorcycle."]
    for name, caption in zip(CAPTIONS, texts, strict=True):
        (photos / name).with_suffix(".txt").write_text(caption)
    lil_tf.train(photos, out=tmp_path / "mine")
    taught = lil_tf.Captioner.load(tmp_path / "mine")
    assert "Chelsea" in taught.caption(photos / "chelsea.png")[0]


@pytest.mark.parametrize(
    "options", [{"prefix": "Zebras & 100% cafés:"}, {"ban": ["Cat", "a"]}, {"length": "paragraph"}]
)
def test_options_are_served_as_the_library_heeds_them(
    target, expected, captioner, features, options
):
    with Client(target) as lil:
        (reply,) = lil.caption(list(expected)[:1], **options)
    (live,) = captioner.stream(features[:1], **options)
    assert reply.caption == live.caption not in expected.values()
    assert reply.confidence == pytest.approx(live.confidence, abs=2e-3)


def test_transparency_is_served_on_white(target, expected):
    cut_out = Image.open(next(iter(expected))).convert("RGBA")
    cut_out.putalpha(0)
    cut_out.save(hidden := io.BytesIO(), "PNG")
    with Client(target) as lil:
        clear, white = lil.caption([hidden.getvalue(), Image.new("RGB", cut_out.size, "white")])
    assert clear == white


def test_the_client_prints_the_librarys_captions(target, expected, tmp_path, capsys):
    (tmp_path / "empty.jpg").touch()
    photos = [*map(str, expected), str(tmp_path)]
    assert client.main(["--target", target, "--model", "lil", "--json", *photos]) == 1
    printed = capsys.readouterr()
    *good, bad = map(json.loads, printed.out.splitlines())
    assert [line["caption"] for line in good] == list(expected.values())
    assert any(found["label"] for line in good for found in line["objects"])
    assert (bad["caption"], bad["error"]) == ("", "the file is empty")
    assert "empty.jpg: the file is empty" in printed.err


def test_the_c_api_gives_the_same_captions_with_stock_ops(folder, graph, expected):
    library = Path(tf.__file__).with_name("libtensorflow_cc.so.2")
    if not library.exists():
        pytest.skip("needs the C library of TensorFlow's Linux wheel")
    functions = graph.graph_def.library.function
    nodes = [*graph.graph_def.node, *(node for function in functions for node in function.node_def)]
    ops = {node.op for node in nodes}
    assert not [op for op in ops if op.startswith(("Xla", "Cudnn")) or "PyFunc" in op]
    assert ops >= TEXT_OPS
    assert not any(part.attr["_XlaMustCompile"].b for part in [*nodes, *functions])

    signature = graph.signature_def["serving_default"]
    job = {
        "library": str(library),
        "text_ops": str(Path(tensorflow_text.__file__).parent / "python/ops/_normalize_ops.so"),
        "folder": str(folder / "lil/1"),
        "input": signature.inputs["image_bytes"].name,
        "output": signature.outputs["caption"].name,
        "strings": [path.read_bytes() for path in expected],
        "ops": sorted(ops - TEXT_OPS),
    }
    command = [sys.executable, "-I", "-S", Path(__file__).with_name("c_api.py")]
    captions, unknown_ops = pickle.loads(subprocess.check_output(command, input=pickle.dumps(job)))
    assert [caption.decode() for caption in captions] == list(expected.values())
    assert unknown_ops == []


def test_the_encoders_weights_are_stored_once(folder, captioner):
    checkpoint = tf.train.load_checkpoint(f"{folder}/lil/1/variables/variables")
    numbers = sum(np.prod(shape) for shape in checkpoint.get_variable_to_shape_map().values())
    (run,) = captioner.runs
    encoder = sum(
        variable.shape.num_elements() for variable in run.make_encoder().networks.variables
    )
    own = run.model.count_params() + np.size(run.model.output_kernel())
    assert numbers == pytest.approx(encoder + own, abs=10)
    assert (folder / "lil/1/saved_model.pb").stat().st_size < 10e6


def test_callers_merged_in_one_batch_get_what_they_would_alone(target, expected):
    first, second = (path.read_bytes() for path in list(expected)[:2])
    callers = [
        [(first, b"beam_width=7&min_length=14")],
        [(first[: len(first) // 2], b""), (second, b"temperature=1&seed=5")],
        [(second, b"beam_width=1&max_length=3")],
    ]
    callers = [[{"image_bytes": photo, "options": how} for photo, how in rows] for rows in callers]
    merged = [row for rows in callers for row in rows]
    merged.append(callers[-1][0])  # How TF Serving fills a batch up to an allowed size.
    with Client(target) as lil:
        ask = lil._connection.predict
        together = list(ask("caption", merged, len(merged)))[:-1]
        alone = [reply for rows in callers for reply in ask("caption", rows, len(rows))]
    assert [reply["error"][:9] for reply in together] == [b"", b"truncated", b"", b""]
    for mine, reference in zip(together, alone, strict=True):
        # Rounding varies with the batch.
        for name in "log_prob", "log_probs", "confidence", "sentence_confidences":
            np.testing.assert_allclose(mine.pop(name), reference.pop(name), atol=1e-4)
        np.testing.assert_equal(mine, reference)


def test_damage_that_only_the_decoder_finds_costs_no_other_photo(target, expected):
    path, caption = next(iter(expected.items()))
    Image.open(path).save(buffer := io.BytesIO(), "PNG")
    damaged = bytearray(buffer.getvalue())
    pixels = damaged.index(b"IDAT") + 4
    damaged[pixels : pixels + 100] = bytes(100)
    with Client(target, retries=0) as lil:
        bad, good = lil.caption([bytes(damaged), path])
    assert "PNG" in bad.error
    assert bad.version is None  # The graph gave no reply: the client singled the photo out.
    assert good.caption == caption


def test_a_phone_photo_is_turned_upright(target, expected):
    path, caption = next(iter(expected.items()))
    exif = Image.Exif()
    exif[0x0112] = 6  # Orientation: turn it clockwise.
    sideways = Image.open(path).transpose(Image.Transpose.ROTATE_90)
    sideways.save(buffer := io.BytesIO(), "PNG", exif=exif)
    with Client(target) as lil:
        upright, turned = lil.caption([path, buffer.getvalue()])
    assert (turned.caption, turned.objects) == (caption, upright.objects)
