from urllib.parse import urlencode

import tensorflow as tf

from lil_tf.exporting.option_text import read_options


def test_options_are_read_as_urlencode_writes_them():
    wanted = {"prefix": "A dog + 1 café", "ban": ["hot dog", "c++"], "length_penalty": 1e16}
    options, errors = read_options(tf.constant([urlencode(wanted, True), "min_length=+3"]))
    assert errors.numpy().tolist() == [b"", b""]
    assert options.prefix[0].numpy().decode() == wanted["prefix"]
    assert options.ban[0].numpy().split() == [b"hot", b"dog", b"c++"]
    assert options.length_penalty[0] == 1e16 and options.min_length[1] == 3
