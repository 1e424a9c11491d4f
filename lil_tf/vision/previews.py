"""Small copies of the pixels that the model sees. Browsers turn some formats differently."""

import tensorflow as tf

from lil_tf.vision.pictures import Unreadable
from lil_tf.vision.pixels import read_pixels


def small_jpeg(content: bytes, longest_side: int) -> bytes:
    """Raises `Unreadable`."""
    try:
        jpeg, reason = _small_jpeg(tf.constant(content), tf.constant(longest_side, tf.float32))
    except tf.errors.InvalidArgumentError:
        raise Unreadable("damaged: its pixels cannot be decoded") from None
    if reason.numpy():
        raise Unreadable(reason.numpy().decode())
    return jpeg.numpy()


@tf.function(autograph=False)
def _small_jpeg(content: tf.Tensor, longest_side: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    pixels, reason = read_pixels(content)
    sides = tf.cast(tf.shape(pixels)[:2], tf.float32)
    shrink = tf.maximum(1.0, tf.reduce_max(sides) / longest_side)
    size = tf.maximum(1, tf.cast(tf.round(sides / shrink), tf.int32))
    small = tf.saturate_cast(tf.round(tf.image.resize(pixels, size, "area")), tf.uint8)
    return tf.io.encode_jpeg(small, quality=85), reason
