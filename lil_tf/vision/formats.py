"""What each photo format says of itself before it is decoded.

A graph cannot catch an op's error, so whatever would make a decoder fail must be found here first.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from lil_tf.limits import MAX_PHOTO_PIXELS
from lil_tf.vision.binary import Bytes, Position, first, walk

# A large photo is reduced to 1/2, 1/4 or 1/8 of its size, which for a JPEG makes decoding several
# times faster. Its shorter side keeps this many pixels: half as many again as the detector sees.
ENOUGH_PIXELS = 576
MAX_SIDE = 65_500  # The JPEG decoder's own limit. It also bounds the memory that a resize takes.
# Data that shows in the pixels if a JPEG's scan reaches it, whichever restart marker is due.
_FILLER = b"".join(
    bytes([0xFF, 0, *range(90, 154), 0xFF, 0xD0 + number]) for number in [*range(8), 0]
)


class Header(NamedTuple):
    width: tf.Tensor
    height: tf.Tensor
    truncated: tf.Tensor
    damaged: tf.Tensor
    decode: Callable[[], tf.Tensor]  # -> uint8 RGB or RGBA; safe only if nothing is wrong
    unsupported: tf.Tensor | bool = False
    exif: tuple[Position, Position] = (0, 0)  # start and end


def halvings(shorter_side: tf.Tensor) -> tf.Tensor:
    """How many times a photo can be halved: 0 to 3."""
    large = shorter_side >= [ENOUGH_PIXELS * ratio for ratio in (2, 4, 8)]
    return tf.math.count_nonzero(large, dtype=tf.int32)


def too_large(width: tf.Tensor, height: tf.Tensor) -> tf.Tensor:
    return (tf.maximum(width, height) > MAX_SIDE) | (width * height > MAX_PHOTO_PIXELS)


def read_jpeg(file: Bytes) -> Header:
    # Everything that looks like a marker, less the stuffing and restart markers within a scan.
    markers = tf.where(tf.equal(file.values, 0xFF))[:, 0]
    after = file.byte(markers + 1)
    markers = tf.boolean_mask(markers, (after > 0) & (after < 0xFF) & (after // 8 != 0xD0 // 8))
    markers = tf.concat([markers, [file.size]], 0)

    def next_marker(at: tf.Tensor) -> tf.Tensor:
        return markers[tf.searchsorted(markers, [tf.minimum(at, file.size)])[0]]

    # Going from segment to segment passes over thumbnails and stops before any appended video.
    segments = walk(
        next_marker(tf.constant(2, tf.int64)),
        lambda at: (
            next_marker(at + 2 + file.big(at + 2, 2)),
            (at < file.size) & tf.not_equal(file.byte(at + 1), 0xD9),
        ),
    )
    codes = file.byte(segments + 1)
    frame_codes = [code for code in range(0xC0, 0xD0) if code not in (0xC4, 0xC8, 0xCC)]
    other_codes = [0xC4, 0xCC, *range(0xD9, 0xDE), *range(0xE0, 0xF0), 0xFE]
    is_frame = _among(codes, frame_codes)
    frame, scan = first(segments, is_frame), first(segments, tf.equal(codes, 0xDA))
    exif = first(segments, tf.equal(codes, 0xE1) & file.holds(segments + 4, b"Exif\0\0"))
    height, width = file.big(frame + 5, 2), file.big(frame + 7, 2)
    known = _among(codes, frame_codes + other_codes)
    begun = (frame < scan) & (first(segments, tf.equal(codes, 0xDB)) < scan) & (scan < file.size)
    ended = tf.equal(codes[-1], 0xD9)
    sound = tf.reduce_all(known[:-1]) & tf.equal(tf.math.count_nonzero(is_frame), 1) & begun
    supported = [
        _among(file.byte(frame + 1), [0xC0, 0xC1, 0xC2, 0xC9, 0xCA]),  # Not lossless, for one.
        tf.equal(file.byte(frame + 4), 8),  # Bits a sample.
        _among(file.byte(frame + 9), [1, 3, 4]),  # Grey, colour or CMYK.
    ]

    def decode(content: tf.Tensor) -> tf.Tensor:
        def at_ratio(ratio: int) -> Callable[[], tf.Tensor]:
            return lambda: tf.io.decode_jpeg(content, 3, ratio, dct_method="INTEGER_ACCURATE")

        ratios = [at_ratio(ratio) for ratio in (1, 2, 4, 8)]
        return tf.switch_case(halvings(tf.minimum(height, width)), ratios)

    # Some phones follow a panorama's one scan with a trailer, and with no end marker.
    data = scan + 2 + file.big(scan + 2, 2)
    may_be_whole = [
        ~(ended & sound) & begun & (data < file.size) & ~too_large(width, height),
        tf.minimum(width, height) > 0,
        tf.reduce_all(known | (segments > scan)),
        tf.equal(tf.math.count_nonzero(is_frame & (segments < scan)), 1),
        (file.byte(frame + 1) < 0xC2) & tf.equal(file.byte(scan + 4), file.byte(frame + 9)),
        *supported,
    ]

    def closed(filler: bytes = b"") -> tf.Tensor:
        return (
            tf.strings.substr(file.content, np.int64(0), next_marker(data)) + filler + b"\xff\xd9"
        )

    def needs_nothing_more() -> tf.Tensor:
        return tf.reduce_all(tf.equal(decode(closed()), decode(closed(_FILLER))))

    whole = tf.cond(tf.reduce_all(may_be_whole), needs_nothing_more, lambda: tf.constant(False))
    return Header(
        width,
        height,
        truncated=~ended & ~whole,
        damaged=~sound & ~whole,
        decode=lambda: decode(tf.cond(whole, closed, lambda: file.content)),
        unsupported=~tf.reduce_all(supported),
        exif=(exif + 4, exif + 2 + file.big(exif + 2, 2)),
    )


def read_png(file: Bytes) -> Header:
    chunks = walk(
        8,
        lambda at: (at + 12 + file.big(at, 4), (at < file.size) & ~file.holds(at + 4, b"IEND")),
    )
    exif = first(chunks, file.holds(chunks + 4, b"eXIf"))
    pixels = first(chunks, file.holds(chunks + 4, b"IDAT"))
    clear = (file.byte(25) >= 4) | (first(chunks, file.holds(chunks + 4, b"tRNS")) < pixels)
    decode = partial(tf.io.decode_png, file.content)
    return Header(
        width=file.big(16, 4),
        height=file.big(20, 4),
        truncated=~file.holds(chunks[-1] + 4, b"IEND") | (chunks[-1] + 12 > file.size),
        damaged=pixels > file.size,
        decode=lambda: tf.cond(clear, partial(decode, 4), partial(decode, 3)),
        unsupported=~file.holds(12, b"IHDR"),  # Xcode's variant begins with another chunk.
        exif=(exif + 8, exif + 8 + file.big(exif, 4)),
    )


def read_webp(file: Bytes) -> Header:
    end = 8 + file.little(4, 4)

    def chunk_end(at: tf.Tensor) -> tf.Tensor:
        return at + 8 + (file.little(at + 4, 4) + 1) // 2 * 2

    def step(at: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        # A frame of an animation is a chunk that holds chunks.
        following = tf.where(file.holds(at, b"ANMF"), at + 24, chunk_end(at))
        return following, following < tf.minimum(end, file.size)

    chunks = walk(12, step)
    exif = first(chunks, file.holds(chunks, b"EXIF"))
    frame = first(chunks, file.holds(chunks, b"VP8 ") | file.holds(chunks, b"VP8L"))
    lossless, length = file.holds(frame, b"VP8L"), chunk_end(frame) - frame
    width, height = tf.unstack(
        tf.where(
            lossless,
            file.little(frame + 9, 4) // np.array([1, 2**14]) % 2**14 + 1,
            file.little(frame + np.array([14, 16]), 2) % 2**14,
        )
    )
    signed = tf.where(lossless, file.holds(frame + 8, b"/"), file.holds(frame + 11, b"\x9d\x01*"))

    def decode() -> tf.Tensor:
        # An animation can abort the whole process in TensorFlow 2.21's decoder, so that is given
        # the first frame as a file of its own.
        alpha = first(chunks, file.holds(chunks, b"ALPH"))

        def lossy_alpha() -> tf.Tensor:
            extended = b"VP8X\x0a\0\0\0\x10\0\0\0" + _little(width - 1, 3) + _little(height - 1, 3)
            return extended + tf.strings.substr(file.content, alpha, chunk_end(alpha) - alpha)

        opening = tf.cond((alpha < frame) & ~lossless, lossy_alpha, lambda: tf.constant(b""))
        body = b"WEBP" + opening + tf.strings.substr(file.content, frame, length)
        return _only_frame(b"RIFF" + _little(tf.cast(tf.strings.length(body), tf.int64), 4) + body)

    return Header(
        width,
        height,
        truncated=end > file.size,
        damaged=~signed | (frame + length > end),
        decode=decode,
        exif=(exif + 8, chunk_end(exif)),
    )


def read_gif(file: Bytes) -> Header:
    def palette_size(flags: tf.Tensor) -> tf.Tensor:
        return flags // 128 * 6 * 2 ** (flags % 8)

    def step(at: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Data comes in pieces, each after its length. After length 0, "!" opens an extension."""
        length = file.byte(at)
        more = (length > 0) | tf.equal(file.byte(at + 1), ord("!"))
        return tf.where(length > 0, at + 1 + length, at + 3), more

    start = 13 + palette_size(file.byte(10))
    pieces = walk(start + 2, step)  # Of the extensions, if there are any.
    frame = tf.where(file.holds(start, b"!"), pieces[-1] + 1, start)
    flags = file.byte(frame + 9)
    pixels = frame + 10 + palette_size(flags)
    end = walk(pixels + 1, step)[-1] + 1

    def palette() -> tf.Tensor:
        """All 256 colours, with the clear one white. The decoder would make it black."""
        opens = tf.concat([[True], tf.equal(file.byte(pieces[:-1]), 0)], 0)
        control = first(pieces, opens & file.holds(pieces - 1, b"\xf9") & (pieces < frame))
        clear = tf.where(file.byte(control + 1) % 2 > 0, file.byte(control + 4), -1)
        places = np.arange(768) + tf.where(flags >= 128, frame + 10, 13)
        listed = places < tf.where(flags >= 128, pixels, start)
        colours = tf.where(listed, file.byte(places), np.arange(768) // 3)
        return _string(tf.where(tf.equal(clear, np.arange(768) // 3), np.int64(255), colours))

    def decode() -> tf.Tensor:
        # The decoder would unpack every frame of an animation, so it is given the first alone.
        size = tf.strings.substr(file.content, frame + 5, np.int64(4))
        interlaced = flags // 64 % 2 * 64
        opening = b"GIF89a" + size + b"\0\0\0,\0\0\0\0" + size + _little(0x87 + interlaced, 1)
        data = tf.strings.substr(file.content, pixels, end - pixels)
        return _only_frame(opening + palette() + data + b";")

    return Header(
        width=file.little(frame + 5, 2),
        height=file.little(frame + 7, 2),
        truncated=(end > file.size) | (file.byte(end - 1) > 0),
        damaged=~file.holds(frame, b","),
        decode=decode,
    )


def read_bmp(file: Bytes) -> Header:
    """Also decodes: TensorFlow's decoder ignores palettes and refuses bytes after the pixels."""
    start, header_size = file.little(10, 4), file.little(14, 4)
    width, signed_height = file.little(18, 4), (file.little(22, 4) + 2**31) % 2**32 - 2**31
    height, depth, compression = tf.abs(signed_height), file.little(28, 2), file.little(30, 4)
    row_size = (width * depth + 31) // 32 * 4
    usual_masks = tf.equal(compression, 3) & tf.equal(file.little(54, 4), 0xFF0000)
    has_alpha = usual_masks & (depth > 24) & (header_size >= 56) & (file.byte(69) > 0)

    def decode() -> tf.Tensor:
        rows = tf.reshape(file.values[start : start + height * row_size], [height, row_size])

        def direct() -> tf.Tensor:
            return tf.reshape(rows[:, : width * depth // 8], [height, width, -1])

        def from_palette() -> tf.Tensor:
            values = np.arange(256)[:, None]
            indices = values // 2 ** tf.range(8 - depth, -1, -depth) % 2**depth
            colours = file.byte(14 + header_size + 4 * indices[:, :, None] + np.arange(3))
            pixels = tf.gather(tf.cast(colours, tf.uint8), tf.cast(rows, tf.int32))
            return tf.reshape(pixels, [height, -1, 3])[:, :width]

        stored = tf.cond(depth > 8, direct, from_palette)
        pixels, alpha = tf.reverse(stored[:, :, :3], [2]), stored[:, :, 3:]  # Stored as BGRA.
        # Some programs declare alpha and leave it all zero. Browsers show those as opaque.
        clear = has_alpha & (tf.reduce_max(alpha) > 0)
        pixels = tf.cond(clear, lambda: tf.concat([pixels, alpha], 2), lambda: pixels)
        return tf.cond(signed_height > 0, lambda: tf.reverse(pixels, [0]), lambda: pixels)

    supported = [
        header_size >= 40,
        _among(depth, [1, 4, 8, 24, 32]),
        usual_masks | (compression < 1),
    ]
    unsupported = ~tf.reduce_all(supported)
    return Header(
        width,
        height,
        truncated=(file.size < 54) | ~unsupported & (start + height * row_size > file.size),
        damaged=start < 14 + header_size,
        decode=decode,
        unsupported=unsupported,
    )


def _among(values: tf.Tensor, choices: list[int]) -> tf.Tensor:
    return tf.reduce_any(tf.equal(tf.expand_dims(values, -1), choices), -1)


def _only_frame(content: tf.Tensor) -> tf.Tensor:
    return tf.raw_ops.DecodeImage(contents=content)[0]


def _little(number: tf.Tensor, length: int) -> tf.Tensor:
    return _string(number // 256 ** np.arange(length) % 256)


def _string(values: tf.Tensor) -> tf.Tensor:
    return tf.strings.reduce_join(tf.gather([bytes([value]) for value in range(256)], values))
