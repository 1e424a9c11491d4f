"""Text to ids and back, in stock ops, so that training and a served graph share it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import tensorflow as tf

from lil_tf.text import style as styles
from lil_tf.text.style import GLUE, MARKS, OPENING, SPACE, USUAL, Style
from lil_tf.text.vocabulary import PAD, RESERVED, START, UNKNOWN, Vocabulary
from lil_tf.text.words import STOPS, UNSPACED, join_words, lowered, plain_words

# Each piece of a caption is wrapped in one of these. Where two loose ends meet, a space goes.
_LOOSE, _TIGHT = "\x01", "\x02"
_BUCKETS = 2**62


class Speller:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, self._style = vocabulary, vocabulary.style
        style, tokens = vocabulary.style or Style(), vocabulary.words
        forms = np.full((len(tokens), OPENING + 1), "", object)
        for index in range(len(RESERVED), len(tokens)):
            if vocabulary.is_word[index]:
                forms[index] = style.forms(tokens[index])
            elif vocabulary.is_gap[index] and vocabulary.style:
                forms[index] = styles.gap_text(tokens[index])
        # START stands between the sentences of a paragraph, which end in a stop in any style.
        self._stop = style.closing if set(style.closing) & set(STOPS) else "."
        forms[START] = (self._stop + " " * self._stop.isascii()) if vocabulary.style else self._stop
        self.forms = forms  # [V, forms]
        self._marks = np.array(vocabulary.ids(MARKS), np.int32)
        self.stops = vocabulary.is_gap & np.array(list(map(styles.ends_sentence, tokens)))
        self.stops |= np.isin(tokens, list(STOPS))

    def look_up(self, tokens: tf.Tensor) -> tf.Tensor:
        """[N] -> ids [N]. By hash, as a lookup table would be a resource for an export to track."""
        (known, ids), wanted = self._hashes, tf.strings.to_hash_bucket_fast(tokens, _BUCKETS)
        places = tf.minimum(tf.searchsorted(known, wanted), len(known) - 1)
        return tf.where(tf.equal(tf.gather(known, places), wanted), tf.gather(ids, places), UNKNOWN)

    @cached_property
    def _hashes(self) -> tuple[np.ndarray, np.ndarray]:
        """In order, and the id of each."""
        with tf.init_scope():
            hashes = tf.strings.to_hash_bucket_fast(self.vocabulary.words, _BUCKETS).numpy()
        return np.sort(hashes), np.argsort(hashes, kind="stable").astype(np.int32)

    def read(self, captions: tf.Tensor, whole: bool = True) -> tf.RaggedTensor:
        """[N] -> ids [N, None]. A caption that is not `whole` is only the beginning of one."""
        if self._style is None:
            words = plain_words(captions)
            return words.with_values(self.look_up(words.values))
        pieces = styles.written_pieces(captions)
        text, row = pieces.values, pieces.value_rowids()
        place = tf.range(tf.size(row, tf.int64)) - tf.gather(pieces.row_starts(), row)
        first, last = tf.equal(place, 0), tf.equal(place + 1, tf.gather(pieces.row_lengths(), row))
        gaps, words = self._gaps(text, first, last, whole), _once_each(self._word_ids, text)
        marks = self._marks_before(text, words, tf.roll(first | tf.gather(self.stops, gaps), 1, 0))
        ids = tf.where(
            tf.equal(place % 2, 1)[:, None],
            tf.stack([marks, words], axis=1),
            tf.stack([gaps, tf.fill(tf.shape(gaps), PAD)], axis=1),
        )
        kept = tf.where(tf.not_equal(ids, PAD))
        rows = tf.gather(row, kept[:, 0])
        starts = tf.searchsorted(rows, tf.range(pieces.nrows() + 1), out_type=tf.int64)
        return tf.RaggedTensor.from_row_splits(tf.gather_nd(ids, kept), starts, validate=False)

    def write(
        self,
        ids: tf.Tensor,
        prefix: tf.Tensor,
        given: tf.Tensor,
        begins: tf.Tensor = (True,),
        closes: tf.Tensor = (True,),
    ) -> tf.Tensor:
        """ids [B, W, T] -> captions [B, W]. prefix [B] stands for the first `given` [B] ids.

        `begins` and `closes` [B] say whether a text does so as a caption, or is a part of one.
        """
        time = tf.range(tf.shape(ids)[2])
        forms = self._forms_of(ids, begins) if self._style else tf.zeros_like(ids)
        pieces = tf.gather_nd(tf.constant(self.forms, tf.string), tf.stack([ids, forms], axis=3))
        pieces = tf.where(time < given[:, None, None], "", pieces)
        prefix = tf.broadcast_to(tf.strings.strip(prefix)[:, None, None], tf.shape(ids[..., :1]))
        if self._style is None:
            text = join_words(tf.concat([prefix, join_words(pieces)[..., None]], axis=2))
        else:
            text = self._joined(ids, prefix, pieces, closes)
        return tf.where(tf.reduce_any(ids >= UNKNOWN, axis=2), text, "")

    def _word_ids(self, words: tf.Tensor) -> tf.Tensor:
        return self.look_up(lowered(words))

    def _gap_ids(self, gaps: tf.Tensor) -> tf.Tensor:
        tokens = tf.strings.regex_replace(gaps + GLUE, f"(.) {GLUE}$", r"\1")
        return self.look_up(tf.strings.regex_replace(tokens, " ", SPACE))

    def _gaps(self, text: tf.Tensor, first: tf.Tensor, last: tf.Tensor, whole: bool) -> tf.Tensor:
        """Each piece's id if it were a gap, or PAD where habit or ignorance leaves it out."""
        assert self._style
        tight = _once_each(_is_unspaced, text)
        usual = tf.where(first | tf.roll(tight, 1, 0) | tf.roll(tight, -1, 0), "", " ")
        usual = tf.where(last, self._style.closing if whole else "", usual)
        ids = _once_each(self._gap_ids, tf.where(last & tf.not_equal(text, ""), text + " ", text))
        needed = tf.not_equal(text, usual) & tf.not_equal(ids, UNKNOWN)
        if not self._style.faithful:
            needed &= ~(first | (last & whole))
        return tf.where(needed, ids, PAD)

    def _marks_before(self, text: tf.Tensor, words: tf.Tensor, begins: tf.Tensor) -> tf.Tensor:
        assert self._style
        if not self._style.faithful:
            return tf.fill(tf.shape(words), PAD)
        fits = tf.equal(tf.gather(tf.constant(self.forms, tf.string), words), text[:, None])
        by_habit = tf.where(begins & self._style.capitals, fits[:, OPENING], fits[:, USUAL])
        fits = fits[:, :OPENING]
        marks = tf.gather(self._marks, tf.argmax(tf.cast(fits, tf.int32), axis=1))
        return tf.where(tf.reduce_any(fits, axis=1) & ~by_habit, marks, PAD)

    def _forms_of(self, ids: tf.Tensor, begins: tf.Tensor) -> tf.Tensor:
        assert self._style
        before = tf.pad(ids, [[0, 0], [0, 0], [1, 0]])[..., :-1]
        said = tf.cumsum(tf.gather(np.int32(self.vocabulary.is_word), ids), 2, exclusive=True)
        first = tf.equal(said, 0) & tf.reshape(begins, [-1, 1, 1])
        begins = first | tf.gather(self.stops, before) | (before == START)
        forms = tf.where(begins & self._style.capitals, OPENING, USUAL)
        asked = np.array(
            [MARKS.index(w) if w in MARKS else -1 for w in self.vocabulary.words], np.int32
        )
        return tf.where(tf.gather(asked, before) >= 0, tf.gather(asked, before), forms)

    def _joined(
        self, ids: tf.Tensor, prefix: tf.Tensor, pieces: tf.Tensor, closes: tf.Tensor
    ) -> tf.Tensor:
        assert self._style
        gaps = tf.gather(self.vocabulary.is_gap, ids)
        breaks, before = ids == START, tf.pad(ids, [[0, 0], [0, 0], [1, 0]])[..., :-1]
        pieces = tf.where(breaks & tf.gather(self.vocabulary.is_gap, before), "", pieces)
        ends = tf.where(gaps | breaks | _is_unspaced(pieces), _TIGHT, _LOOSE)
        pieces = tf.where(tf.not_equal(pieces, ""), ends + pieces + ends, "")
        opens = rf"(?s).*[{UNSPACED}\p{{Ps}}\p{{Pi}}\x{{3000}}-\x{{303F}}\x{{FF01}}-\x{{FF1F}}_/]"
        prefix += tf.where(tf.strings.regex_full_match(prefix, opens), _TIGHT, _LOOSE)
        after = tf.pad(ids, [[0, 0], [0, 0], [0, 1]])[..., 1:]
        closed = tf.reduce_any(gaps & (after < UNKNOWN) & (after != START), axis=2)
        text = tf.strings.reduce_join(tf.concat([prefix, pieces], axis=2), axis=2)
        text = tf.strings.regex_replace(text, _LOOSE * 2, " ")
        text = tf.strings.strip(tf.strings.regex_replace(text, f"[{_LOOSE}{_TIGHT}]", ""))
        closing = tf.where(tf.reduce_any(breaks, axis=2), self._stop, self._style.closing)
        return text + tf.where(closed | ~tf.reshape(closes, [-1, 1]), "", closing)


def _once_each(work: Callable[[tf.Tensor], tf.Tensor], texts: tf.Tensor) -> tf.Tensor:
    """Patterns are slow, and a shard's captions are the same few words over and over."""
    distinct, places = tf.unique(texts)
    return tf.gather(work(distinct), places)


def _is_unspaced(words: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_full_match(words, rf"[{UNSPACED}]\p{{M}}*")
