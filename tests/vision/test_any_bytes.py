"""Whatever is done to a photo's header or EXIF, it gives pixels or a reason, in bounded memory."""

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from lil_tf.limits import MAX_PHOTO_PIXELS
from lil_tf.vision.contents import Unreadable, read_photo

# Mostly the extremes, which are what sizes, counts and offsets go wrong on.
_bytes = st.sampled_from([b"\0", b"\xff", b"\x7f\xff", b"\0" * 4, b"\xff" * 4]) | st.binary(
    max_size=6
)
_edits = st.lists(st.tuples(st.integers(0, 120), _bytes, st.booleans()), min_size=1, max_size=3)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF"])
@settings(max_examples=80)
@given(edits=_edits, from_exif=st.booleans(), end=st.none() | st.integers(0, 300))
def test_a_damaged_file_gives_pixels_or_a_reason(decode, saved, noise, kind, edits, from_exif, end):
    exif = Image.Exif()
    exif[0x0112] = 6
    content = bytearray(saved(noise, kind, exif=exif))
    start = max(content.find(b"MM\0*"), 0) if from_exif else 0
    for at, new, inserted in edits:
        content[start + at : start + at + (0 if inserted else len(new))] = new
    try:
        pixels, reason = decode(read_photo(bytes(content[:end])))
    except Unreadable as refusal:
        assert str(refusal)
    except tf.errors.InvalidArgumentError as error:
        assert "Decode" in error.message  # A library's decoder, and no parser of ours.
    else:
        assert reason or (
            pixels.shape[2] == 3 and 0 < np.prod(pixels.shape[:2]) <= MAX_PHOTO_PIXELS
        )
