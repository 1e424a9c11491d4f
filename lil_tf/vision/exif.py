"""EXIF orientation in stock ops. TensorFlow's decoders ignore it, and phones rely on it."""

import tensorflow as tf

from lil_tf.vision.binary import Bytes, first

_ORIENTATION_TAG = 0x0112
_SHORT, _LONG = 3, 4
_ENTRY_SIZE = 12


def read_orientation(file: Bytes, start: tf.Tensor, end: tf.Tensor) -> tf.Tensor:
    """1 to 8, from the EXIF block between two positions. 1 (upright) if absent or damaged."""
    start = tf.where(file.holds(start, b"Exif\0\0"), start + 6, start)
    big_endian = file.holds(start, b"MM")

    def number(at: tf.Tensor, length: int) -> tf.Tensor:
        return tf.where(big_endian, file.big(at, length), file.little(at, length))

    directory = start + number(start + 4, 4)
    entries = directory + 2 + _ENTRY_SIZE * tf.range(number(directory, 2))
    entry = first(entries, tf.equal(number(entries, 2), _ORIENTATION_TAG))
    kind = number(entry + 2, 2)
    value = tf.where(tf.equal(kind, _LONG), number(entry + 8, 4), number(entry + 8, 2))
    valid = [
        big_endian | file.holds(start, b"II"),
        entry + _ENTRY_SIZE <= end,
        tf.equal(kind, _SHORT) | tf.equal(kind, _LONG),
        value >= 1,
        value <= 8,
    ]
    return tf.where(tf.reduce_all(valid), tf.cast(value, tf.int32), 1)


def turn_upright(photo: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    """[height, width, 3] as stored -> as it should be seen."""
    photo = tf.cond(orientation > 4, lambda: tf.transpose(photo, [1, 0, 2]), lambda: photo)
    # For orientations 1 to 4, and again for 5 to 8: whether to reverse the rows and the columns.
    flips = tf.gather(
        [[False, False], [False, True], [True, True], [True, False]], (orientation - 1) % 4
    )
    return tf.cond(
        tf.reduce_any(flips), lambda: tf.reverse(photo, tf.where(flips)[:, 0]), lambda: photo
    )
