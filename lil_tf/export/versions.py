"""A model's base folder as TF Serving reads it: one numbered folder for each version."""

import tensorflow as tf

from lil_tf import storage


def find_versions(base: str) -> dict[int, str]:
    """Each version's number and folder, finished or not."""
    if not tf.io.gfile.isdir(base):
        return {}
    names = (name.strip("/") for name in tf.io.gfile.listdir(base))
    return {
        int(name): storage.join(base, name) for name in names if name.isascii() and name.isdigit()
    }
