import io
import struct

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from lil_tf.limits import MAX_PHOTO_BYTES

FORMATS = ["JPEG", "PNG", "WebP", "GIF", "BMP"]
KINDS = [
    *[("JPEG", mode, {}) for mode in ("RGB", "L")],
    ("JPEG", "RGB", {"progressive": True}),
    ("JPEG", "RGB", {"restart_marker_blocks": 1}),
    ("JPEG", "RGB", {"icc_profile": b"\xff\xd9" * 50_000, "comment": b"\xff\xda\xff\xc0"}),
    *[("PNG", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")],
    *[("PNG", "P", {"transparency": clear}) for clear in (130, bytes(range(200)))],
    ("PNG", "L", {"transparency": 130}),
    ("PNG", "1", {"transparency": 0}),
    *[("WebP", mode, {"lossless": on}) for mode in ("RGB", "RGBA") for on in (False, True)],
    ("GIF", "P", {}),
    *[("GIF", "P", {"transparency": 130, "include_color_table": own}) for own in (False, True)],
    ("GIF", "L", {"transparency": 130, "comment": "!\xf9" * 300, "loop": 0}),
    ("GIF", "L", {"comment": "x" * 600, "interlace": False}),
    *[("BMP", mode, {}) for mode in ("RGB", "RGBA", "L", "P", "1")],
]


def by_pillow(content):
    picture = Image.open(io.BytesIO(content)).convert("RGBA")
    shown = Image.new("RGB", picture.size, "white")
    shown.paste(picture, mask=picture)
    return np.asarray(shown)


def assert_decodes_to(result, expected):
    pixels, reason = result
    assert reason == ""
    assert_array_equal(pixels, expected)


@pytest.mark.parametrize(("format", "mode", "options"), KINDS, ids=lambda value: str(value)[:20])
def test_every_kind_of_photo_decodes_as_in_pillow(decode, saved, noise, format, mode, options):
    picture = noise.convert(mode)
    if "A" in mode:
        picture.putalpha(noise.getchannel("G").rotate(180))
    content = saved(picture, format, **options)
    assert_decodes_to(decode(content), by_pillow(content))


@pytest.mark.parametrize("format", ["PNG", "WebP", "GIF"])
@pytest.mark.parametrize("frames", [1, 2])
def test_a_cut_out_is_shown_on_white(decode, saved, format, frames):
    picture = Image.new("RGBA", (40, 30), "black")
    picture.paste((0, 0, 0, 0), (10, 10, 20, 20))
    more = [Image.new("RGBA", picture.size, "red")] * (frames - 1)
    pixels, _ = decode(saved(picture, format, save_all=True, append_images=more))
    assert pixels[10:20, 10:20].min() == 255
    assert pixels[:10].max() < 5


def test_one_colour_of_an_rgb_png_may_be_clear(decode, saved, noise):
    expected = np.array(noise)
    expected[2, 3] = 255
    assert_decodes_to(decode(saved(noise, "PNG", transparency=noise.getpixel((3, 2)))), expected)


@pytest.mark.parametrize(("alpha", "red"), [(51, [255, 204, 204]), (0, [255, 0, 0])])
def test_a_bmp_has_alpha_if_it_declares_and_uses_it(decode, alpha, red):
    masks = (0xFF0000, 0xFF00, 0xFF, 0xFF000000)
    header = struct.pack("<2sI4xIIiiHHI20x4I52x", b"BM", 126, 122, 108, 1, 1, 1, 32, 3, *masks)
    assert_decodes_to(decode(header + bytes([0, 0, 255, alpha])), [[red]])


def test_cmyk(decode, saved, noise):
    content = saved(noise.convert("CMYK"), "JPEG")
    assert_allclose(decode(content)[0].astype(int), by_pillow(content), atol=1)


def test_sixteen_bits_are_scaled_and_not_clipped(decode, saved, noise):
    grey = np.asarray(noise.convert("L"))
    content = saved(Image.fromarray(grey.astype(np.uint16) * 257), "PNG")
    assert_decodes_to(decode(content), np.dstack([grey] * 3))


@pytest.mark.parametrize("format", ["GIF", "WebP", "PNG", "MPO"])
def test_an_animation_gives_its_first_frame(decode, saved, noise, format):
    content = saved(noise, format, save_all=True, append_images=[noise.rotate(90)], lossless=True)
    assert_decodes_to(decode(content), by_pillow(content))


def test_a_top_down_bmp_of_sixteen_colours(decode):
    palette = bytes(range(64))
    header = struct.pack("<2sI4xIIiiHH24x", b"BM", 126, 118, 40, 3, -2, 1, 4)
    content = header + palette + b"\x1f\x20\0\0\x34\x50\0\0"
    assert_decodes_to(decode(content), by_pillow(content))


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("size", [(1, 1), (9000, 2), (2, 9000)])
def test_extreme_shapes(decode, saved, noise, format, size):
    content = saved(noise.resize(size), format)
    assert_decodes_to(decode(content), by_pillow(content))


@pytest.mark.parametrize("format", FORMATS)
def test_data_after_the_end_is_ignored(decode, saved, noise, format):
    content = saved(noise, format)
    video = b"\0\0\0\x18ftypmp42" + np.random.default_rng(0).bytes(50_000)
    assert_decodes_to(decode(content + video), by_pillow(content))


def test_a_thumbnail_is_neither_the_photo_nor_its_end(decode, saved, noise):
    thumbnail = saved(noise.resize((8, 8)), "JPEG")
    content = saved(noise, "JPEG", exif=b"Exif\0\0II*\0\x08\0\0\0\0\0\0\0\0\0" + thumbnail)
    assert_decodes_to(decode(content), by_pillow(content))
    for length in (content.index(thumbnail) + len(thumbnail), len(content) - 20):
        assert decode(content[:length])[1].startswith("truncated")


def test_fill_and_stray_bytes_between_jpeg_segments(decode, saved, noise):
    content = saved(noise, "JPEG")
    assert_decodes_to(
        decode(content.replace(b"\xff\xdb", b"ab\xff\xff\xdb", 1)), by_pillow(content)
    )


@pytest.mark.parametrize("format", ["JPEG", "BMP"])
def test_a_large_photo_is_reduced(decode, saved, noise, format):
    picture = noise.resize((2400, 2304))
    pixels, _ = decode(saved(picture, format, quality=95))
    assert np.abs(pixels.astype(int) - np.asarray(picture.reduce(4))).mean() < 2


@pytest.mark.parametrize("format", FORMATS)
def test_a_file_cut_anywhere_is_truncated(decode, saved, noise, format):
    content = saved(noise.resize((6, 5)), format, progressive=True)
    whole = len(content) - (format == "GIF")  # A GIF's last byte follows its first frame.
    for length in [*range(12, 60), *range(60, whole, 7), whole - 1]:
        assert decode(content[:length])[1].startswith(f"truncated: the {format} file"), length


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "the file is empty"),
        (b"<!DOCTYPE html><title>404</title>", "not a photo: it holds HTML"),
        (b"\xef\xbb\xbf\r\n <html>\xff", "not a photo: it holds HTML"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic\x80", "HEIC is not supported"),
        (b"\0\0\0\x1cftypavif\0\0\0\0", "AVIF is not supported"),
        (b"II*\0\x08\0\0\0", "TIFF"),
        (b"BMW is a make of car", "not a photo: JPEG"),
        (b"\0" * 500, "not a photo: JPEG"),
        (b"\xff", "not a photo: JPEG"),
        (b"\xff\xd8\xff\xd9", "damaged"),
    ],
)
def test_what_is_not_a_photo_is_named(decode, content, reason):
    assert decode(content)[1].startswith(reason)


@given(st.sampled_from([b"", b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n", b"GIF89a", b"BM"]), st.binary())
def test_junk_gets_a_reason_and_never_an_exception(decode, signature, junk):
    assert decode(signature + junk)[1]


@pytest.mark.parametrize("format", FORMATS)
@given(st.lists(st.tuples(st.integers(0, 199), st.integers(0, 255)), min_size=1, max_size=4))
def test_a_changed_header_gives_pixels_or_a_reason(decode, saved, noise, format, changes):
    picture = noise.convert("RGB" if format == "JPEG" else "RGBA")
    if format != "JPEG":
        picture.putalpha(noise.getchannel("G"))
    content = bytearray(saved(picture, format))
    for at, value in changes:
        content[at] = value
    try:
        pixels, reason = decode(bytes(content))
    except tf.errors.InvalidArgumentError as error:
        # Only a decoder may fail, which is what `Encoding` reports as damage.
        assert "Decode" in error.message
    else:
        assert pixels.shape[2] == 3
        assert pixels.shape[:2] == (1, 1) if reason else pixels.size


def test_a_stray_marker_in_a_jpeg_scan_is_damage(decode, saved, noise):
    content = saved(noise, "JPEG")
    assert decode(content[:-90] + b"\xff\x55\0\x02" + content[-86:])[1].startswith("damaged")


def test_kinds_that_the_decoders_cannot_read_are_refused(decode, saved, noise):
    twelve_bits = saved(noise, "JPEG").replace(b"\xff\xc0\0\x11\x08", b"\xff\xc1\0\x11\x0c")
    run_length = bytearray(saved(noise.convert("P"), "BMP"))
    run_length[30] = 1
    assert decode(twelve_bits)[1].startswith("this kind of JPEG is not supported")
    assert decode(bytes(run_length))[1].startswith("this kind of BMP is not supported")


@pytest.mark.parametrize(
    ("format", "layout"),
    [("JPEG", ">HH"), ("PNG", ">II"), ("GIF", "<HH"), ("WebP", "<HH")],
)
def test_too_many_pixels_are_refused_from_the_header(decode, saved, noise, format, layout):
    size, claimed = (struct.pack(layout, side, side) for side in (19, 12_000))
    content = saved(noise.resize((19, 19)), format).replace(size, claimed)
    assert decode(content)[1].startswith("too large: 12000x12000 pixels")


def test_too_long_a_side_is_refused(decode, saved):
    assert decode(saved(Image.new("L", (70_000, 1)), "PNG"))[1].startswith("too large: 70000x1 ")


def test_too_many_bytes_are_refused(decode, saved, noise):
    assert decode(saved(noise, "JPEG").ljust(MAX_PHOTO_BYTES + 1))[1] == "too large: over 200 MiB"


@pytest.mark.parametrize("options", [{}, {"restart_marker_blocks": 1}])
@pytest.mark.parametrize(
    "trailer",
    [b"", b"\0\0\xe0\x08Panorama_Shot_Info SEFT", b"ftyp\xff\x55\0\2\xff\xd8\xff\xd9SEFT"],
)
def test_a_whole_scan_needs_no_end_marker(decode, saved, noise, options, trailer):
    content = saved(noise, "JPEG", **options)
    assert_decodes_to(decode(content[:-2] + trailer), by_pillow(content))


@pytest.mark.parametrize("options", [{}, {"restart_marker_blocks": 1}])
def test_a_scan_that_is_cut_is_not_taken_for_whole(decode, saved, noise, options):
    content = saved(noise, "JPEG", **options)
    for length in range(content.index(b"\xff\xda"), len(content) - 8):
        assert decode(content[:length])[1].startswith("truncated"), length
