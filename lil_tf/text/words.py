"""Captions to words and back."""

from collections.abc import Sequence

import tensorflow as tf

# Scripts written without spaces get one token a character.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_LETTER = rf"(?:[^\P{{L}}{_UNSPACED}]|[\p{{N}}\p{{M}}\x{{200C}}\x{{200D}}])"
_WORD = rf"(?:\p{{N}}+(?:[.,:/]\p{{N}}+)+{_LETTER}*|{_LETTER}+)(?:['×&-]{_LETTER}+)*"
_STOP = "[.!?。！？]"
_TOKEN = rf"[{_UNSPACED}]\p{{M}}*|{_WORD}|{_STOP}"
_INVISIBLE = r"[\x{AD}\x{2060}\x{FE00}-\x{FE0F}]"  # Soft hyphen, word joiner, variation selectors.
# Marks and joiners that follow no letter, as inside emoji, would become words that show nothing.
_LOOSE_MARKS = r"(^|[^\p{L}\p{N}\p{M}\x{200C}\x{200D}])[\p{M}\x{200C}\x{200D}]+"


def tokenize(captions: Sequence[str]) -> list[list[str]]:
    """Lower-case words. Of punctuation, only the stops between sentences are kept."""
    import tensorflow_text  # Slow to load, and only preparing and scoring need it.

    if not captions:
        return []
    text = tensorflow_text.normalize_utf8(tf.constant(list(captions), tf.string), "NFC")
    text = tf.strings.lower(text, encoding="utf-8")
    text = tf.strings.regex_replace(text, "’", "'")
    text = tf.strings.regex_replace(text, _INVISIBLE, "")
    text = tf.strings.regex_replace(text, _LOOSE_MARKS, r"\1")
    text = tf.strings.regex_replace(text, r"^[^\p{L}\p{N}]+|[^\p{L}\p{N}\p{M}]+$", "")
    text = tf.strings.regex_replace(text, rf"({_STOP})(?:\s*{_STOP})+", r"\1")
    pieces = tensorflow_text.regex_split(text, _TOKEN, _TOKEN)
    words = tf.ragged.boolean_mask(pieces, tf.strings.regex_full_match(pieces, _TOKEN))
    return [[word.decode() for word in row] for row in words.to_list()]


def join_words(words: tf.Tensor) -> tf.Tensor:
    """words [..., T], padded with "" -> captions [...]. Stock ops only: exports run this."""
    text = tf.strings.strip(tf.strings.reduce_join(words, axis=-1, separator=" "))
    text = tf.strings.regex_replace(text, rf" ({_STOP}|[{_UNSPACED}])", r"\1")
    return tf.strings.regex_replace(text, rf"([{_UNSPACED}。！？]) ", r"\1")
