import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lil_tf import storage
from lil_tf.captions import text_file
from lil_tf.captions.columns import ColumnFlags
from lil_tf.captions.names import path_parts
from lil_tf.data.captions import read_captions
from lil_tf.errors import InputError
from lil_tf.limits import MAX_CAPTION_CHARACTERS, MAX_CAPTION_FILE_BYTES

PAIRS = [("a.jpg", "A dog, running"), ("b.jpg", "Un café")]


def read(content, name="captions.txt", **options):
    path = f"ram://readers/{name}"
    storage.write_bytes(path, content if isinstance(content, bytes) else content.encode())
    return read_captions(path, **options)


def pairs(content, **options):
    captions, _ = read(content, **options)
    return [(path_parts(caption.photo)[-1], caption.text) for caption in captions]


@pytest.mark.parametrize(
    "text",
    [
        'image,caption\na.jpg,"A dog, running"\nb.jpg,Un café\n',
        "image,caption\na.jpg,A dog, running\nb.jpg,Un café",
        "image,caption,\na.jpg,A dog, running\nb.jpg,Un café,\n,,\n",
        'image,caption,\na.jpg,"A dog, running",checked\nb.jpg,Un café,\n',
        "caption,image\nA dog, running,a.jpg\nUn café,b.jpg",
        "a.jpg,A dog, running\nb.jpg,Un café",
        'a.jpg , "A dog, running" \n"b.jpg" , "Un café"',
        "A dog, running;a.jpg\nUn café;b.jpg",
        "sep=;\nFile Name;Description\na.jpg;A dog, running\n\n;\nb.jpg;Un café",
        "Captions, March\n\nIMAGE\tALT TEXT\na.jpg\tA dog, running\nb.jpg\tUn café",
        "[Draft] My photos\na.jpg\tA dog, running\nb.jpg\tUn café",
        "Bild;Beschreibung\na.jpg;A dog, running\nb.jpg;Un café",
        "image_name| comment_number| comment\na.jpg| 0| A dog, running\nb.jpg| 0| Un café",
        "a.jpg| 0| A dog, running\nb.jpg| 0| Un café",
        "| photo | text |\n|---|---|\n| a.jpg | A dog, running |\n| b.jpg | Un café |",
        ',id,author,path,text\n0,7,Ann,Images\\a.jpg,"A dog,\nrunning"\n1,8,Bo,b.jpg,Un café',
        'text,file\n"A dog,\r\nrunning",a.jpg\r\nUn café,b.jpg',
        "file;url;text\na.jpg;http://example.org/a.jpg;A dog, running\nb.jpg;file:///b.jpg;Un café",
        "image;caption\na.jpg;A dog, running\nimage;caption\nb.jpg;Un café",
        "1,a.jpg, A dog, running\n2,b.jpg, Un café",
        "a.jpg#0\tA dog, running\rb.jpg#0\tUn café\r",
        "a.jpg#0 A dog, running\nb.jpg#0    Un café",
        "a.jpg: A dog, running\nb.jpg: Un café",
        '{"a.jpg": ["A dog, running"], "b.jpg": "Un café"}',
        '{"data": [{"image": "a.jpg", "captions": ["A dog, running"]},'
        ' {"image": "b.jpg", "captions": ["Un caf\\u00e9"]}]}',
    ],
)
def test_files_as_people_type_and_save_them(text):
    assert [pair for pair in pairs(text) if pair[0] != "---"] == PAIRS


@pytest.mark.parametrize(
    "text",
    [
        "image,Caption 1,Caption 2,Caption 3\na.jpg,One,Two,\nb.jpg,Three",
        'filename,raw\na.jpg,"[""One"", ""Two""]"\nb.jpg,"[""Three""]"',
    ],
)
def test_several_captions_in_a_row(text):
    assert pairs(text) == [("a.jpg", "One"), ("a.jpg", "Two"), ("b.jpg", "Three")]


def test_ids_need_a_heading_or_a_flag():
    assert pairs("Title\nimage_id,caption\n17,A dog") == [("17", "A dog")]
    with pytest.raises(InputError, match="--photo-column"):
        read("17,A dog")
    assert pairs("17,A dog", flags=ColumnFlags("1")) == [("17", "A dog")]


@pytest.mark.parametrize(
    ("text", "flag", "flags"),
    [
        ("image,text,description\na.jpg,No,Yes", "--caption-column", (None, ["Description"])),
        ("a.jpg,No,Yes", "--caption-column", (None, ["3"])),
        ("Bild,Autor,Titel\na.jpg,No,Yes", "--caption-column", (None, ["Titel"])),
        ('{"file_name": "a.jpg", "de": "No", "en": "Yes"}', "--caption-column", (None, ["en"])),
        ("small,large,caption\ns.jpg,a.jpg,Yes", "--photo-column", ("large", [])),
    ],
)
def test_an_ambiguous_column_names_the_flag_that_settles_it(text, flag, flags):
    with pytest.raises(InputError, match=f"captions.txt: cannot tell .* {flag}"):
        read(text)
    assert pairs(text, flags=ColumnFlags(*flags)) == [("a.jpg", "Yes")]


def test_a_flag_that_names_no_column_lists_the_columns():
    with pytest.raises(InputError, match='titel.*1 "image", 2 "caption"'):
        read("image,caption\na.jpg,A dog", flags=ColumnFlags(None, ["titel"]))


def test_stray_quotes_swallow_no_rows():
    texts = ['"Stop sign', '" Go " it says', 'A 12"', "Last"]
    token_file = "".join(f"a.jpg#{number}\t{text}\n" for number, text in enumerate(texts))
    assert pairs(token_file) == [("a.jpg", text) for text in texts]


@pytest.mark.parametrize("header", ["image_name| comment_number| comment", ""])
def test_a_row_that_lacks_a_separator_is_reported_by_line(header):
    captions, skipped = read(f"{header}\na.jpg| 0| A cat .\na.jpg| 1| A pet\nb.jpg| 4   A dog .\n")
    assert [caption.text for caption in captions] == ["A cat .", "A pet"]
    assert [item for _, item in skipped] == ["line 4: b.jpg|4   A dog ."]


def test_numbers_are_not_taken_for_captions():
    with pytest.raises(InputError, match="--caption-column"):
        read("image|number\na.jpg|0\na.jpg|1\nb.jpg|4 A dog")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_are_never_guessed(encoding):
    content = "a.jpg\tA dog, running\nb.jpg\tUn café".encode(encoding)
    with pytest.raises(InputError, match="captions.txt is not utf-8.*--encoding"):
        read(content)
    assert pairs(content, encoding=encoding) == PAIRS


def test_an_unknown_encoding_is_named():
    with pytest.raises(InputError, match="--encoding ansi-x"):
        read("a.jpg\tA dog", encoding="ansi-x")


def test_coco_keeps_ids_and_reports_what_it_cannot_use():
    coco = {
        "images": [{"id": 0, "file_name": "a.jpg"}, {"id": "x", "file_name": "b.jpg"}, {"id": 3}],
        "annotations": [
            {"image_id": "0", "caption": "Half an emoji \ud83d"},
            {"image_id": "x", "caption": "A cat"},
            {"image_id": 9, "caption": "Lost"},
            {"image_id": 0, "caption": None},
        ],
    }
    captions, skipped = read(json.dumps(coco))
    expected = [(0, "Half an emoji ?"), (None, "A cat"), (0, "")]
    assert [(c.image_id, c.text) for c in captions] == expected
    assert [item for _, item in skipped] == ["images 3", "annotations 3"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no row with a photo's name and a caption"),
        ("a.jpg\nb.jpg", "no row with a photo's name and a caption"),
        ('{"file_name": "a.jpg", "text": "A"}\n{"file_name": "b.jpg", "te', "JSON.*line 2"),
        ("[1, 2]", "has no objects"),
        ("[" * 100_000, "not valid JSON"),
        ('{"images": [{"id": 1, "file_name": "a"}], "annotations": [{"bbox": []}]}', "no annot"),
        (
            '{"images": [{"id": 1, "file_name": "a"}, {"id": 1, "file_name": "b"}],'
            ' "annotations": [{}]}',
            "two images have the id 1",
        ),
        ("a.jpg," + "dog " * 300_000, "line 1 has 1,200,006 characters"),
    ],
    ids=range(8),
)
def test_unusable_files_are_refused_with_the_cause(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_caption_over_the_limit_is_skipped_not_clipped():
    longest = "a" * MAX_CAPTION_CHARACTERS
    captions, skipped = read(f"a.jpg,{longest}\nb.jpg,{longest}a")
    assert [caption.text for caption in captions] == [longest]
    assert skipped == [("captions over the limit of 10,000 characters", "b.jpg (line 2)")]


def test_a_file_over_the_limit_is_refused_unread(tmp_path, monkeypatch):
    with open(tmp_path / "huge.txt", "wb") as file:
        file.truncate(MAX_CAPTION_FILE_BYTES + 1)
    monkeypatch.setattr("lil_tf.captions.text_file.open", None, raising=False)
    with pytest.raises(InputError, match="huge.txt is larger than the limit of 512 MiB"):
        read_captions(str(tmp_path / "huge.txt"))


def test_a_line_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(text_file, "_MAX_LINE_BYTES", 10)
    monkeypatch.setattr(text_file, "_BLOCK_BYTES", 4)
    assert len(pairs("a.jpg,1234\n" * 2 + "a.jpg,Dogs\r" * 3)) == 5
    with pytest.raises(InputError, match="line longer than the limit"):
        read("a.jpg,Dogs\na.jpg,Dogs and cats\n")


def test_a_folder_has_a_caption_on_each_line_of_each_text_file(tmp_path):
    (tmp_path / "pets").mkdir()
    (tmp_path / "pets" / "b.jpg.TXT").write_bytes("\ufeffOne\r\n\r\nTwo\r\n".encode())
    (tmp_path / "a.txt").write_text("Three")
    for name in ("a.jpg", "pets/b.jpg"):
        (tmp_path / name).touch()
    (tmp_path / "._a.txt").write_bytes(b"\0\5\xff")
    captions, _ = read_captions(str(tmp_path))
    expected = [("a.jpg", "Three"), ("pets/b.jpg", "One"), ("pets/b.jpg", "Two")]
    assert [(caption.photo, caption.text) for caption in captions] == expected


@pytest.mark.parametrize(
    ("file", "count", "photo", "split", "image_id"),
    [
        ("flickr30k-results.csv", 10, "1000092795.jpg", "", None),
        ("flickr30k.token", 10, "1000092795.jpg", "", None),
        ("kaggle-flickr8k-captions.txt", 200, "1000268201_693b08cb0e.jpg", "", None),
        ("karpathy-coco.json", 5, "COCO_val2014_000000391895.jpg", "test", 391895),
        ("karpathy-flickr8k.json", 10, "2513260012_03d33305cf.jpg", "train", None),
        ("paragraphs.json", 1, "2356347.jpg", "", None),
    ],
)
def test_published_files(real_data, file, count, photo, split, image_id):
    captions, _ = read_captions(str(real_data / "formats" / file))
    first = captions[0]
    assert sum(bool(caption.text) for caption in captions) == count
    assert (path_parts(first.photo)[-1], first.split, first.image_id) == (photo, split, image_id)


_texts = st.text("ab é狗,;|\t\n\"'#=\\\u2028", max_size=15).map("Dog {}".format)
_names = st.text("ab é1_-", max_size=5).map("p{}.jpg".format)
_pairs = st.lists(st.tuples(_names, _texts), min_size=1, max_size=6)


def _tidy(written):
    return [(name, " ".join(text.split())) for name, text in written]


@given(
    _pairs,
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.booleans(),
    st.booleans(),
)
def test_what_a_csv_writer_writes_is_read_back(written, separator, quoting, header, swapped):
    rows = [("image", "caption")] * header + written
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerows(row[::-1] if swapped else row for row in rows)
    assert pairs(text.getvalue()) == _tidy(written)


@given(_pairs, st.booleans(), st.booleans())
def test_what_a_json_writer_writes_is_read_back(written, as_lines, escaped):
    objects = [{"file_name": name, "text": text} for name, text in written]
    values = objects if as_lines else [objects]
    assert pairs("\n".join(json.dumps(v, ensure_ascii=escaped) for v in values)) == _tidy(written)


_pieces = st.sampled_from(["a.jpg", "image", "caption", "split", "val", "1", *',;\t|\n" {}[]#'])
_keys = st.sampled_from(
    ["images", "annotations", "id", "image_id", "file_name", "caption", "raw", "split", "a.jpg"]
)
_json = st.recursive(
    st.none() | st.integers() | st.floats() | _pieces,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_keys, inner, max_size=4),
    max_leaves=12,
)


@given(st.binary(max_size=30) | st.lists(_pieces, max_size=30).map("".join) | _json.map(json.dumps))
def test_any_content_gives_captions_or_a_message_that_names_the_file(content):
    try:
        captions, _ = read(content)
    except InputError as error:
        assert "captions.txt" in str(error)
    else:
        assert all(caption.photo and isinstance(caption.text, str) for caption in captions)
