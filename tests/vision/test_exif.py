import io
import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps


def exif_block(orientation, order="<", kind=3, gap=0, other_tags=()):
    value = struct.pack(order + ("H2x" if kind == 3 else "I"), orientation)
    entries = [struct.pack(order + "HHIH2x", tag, 3, 1, 6) for tag in other_tags]
    entries.insert(len(entries) // 2, struct.pack(order + "HHI", 0x0112, kind, 1) + value)
    header = (b"II" if order == "<" else b"MM") + struct.pack(order + "HI", 42, 8 + gap)
    directory = struct.pack(order + "H", len(entries)) + b"".join(entries) + bytes(4)
    return b"Exif\0\0" + header + bytes(gap) + directory


def upright(content):
    return np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(content))).convert("RGB"))


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_in_either_byte_order(decode, saved, noise, orientation, order):
    content = saved(noise, "JPEG", exif=exif_block(orientation, order))
    assert_array_equal(decode(content)[0], upright(content))


@settings(max_examples=200)
@given(
    format=st.sampled_from(["JPEG", "PNG", "WebP"]),
    block=st.builds(
        exif_block,
        orientation=st.integers(0, 9),
        order=st.sampled_from("<>"),
        kind=st.sampled_from([3, 4]),
        gap=st.integers(0, 3000),
        other_tags=st.lists(st.integers(0xF000, 0xFFFF) | st.just(0x1201), max_size=40),
    ),
)
def test_any_layout_is_read_as_pillow_reads_it(decode, saved, noise, format, block):
    content = saved(noise, format, exif=block)
    assert_array_equal(decode(content)[0], upright(content))


def test_other_metadata_may_come_first(decode, saved, noise):
    content = saved(noise, "JPEG", exif=exif_block(6))
    xmp = b"http://ns.adobe.com/xap/1.0/\0" + exif_block(3)
    content = content[:2] + b"\xff\xe1" + struct.pack(">H", len(xmp) + 2) + xmp + content[2:]
    assert_array_equal(decode(content)[0], upright(content))


@given(st.integers(6, 27), st.binary(max_size=8))
def test_a_damaged_block_does_not_lose_the_photo(decode, saved, noise, length, junk):
    pixels, reason = decode(saved(noise, "JPEG", exif=exif_block(6)[:length] + junk))
    stored, _ = decode(saved(noise, "JPEG"))
    assert reason == ""
    assert_array_equal(np.sort(pixels, None), np.sort(stored, None))
    if length + len(junk) < 28:  # The entry is incomplete.
        assert_array_equal(pixels, stored)
