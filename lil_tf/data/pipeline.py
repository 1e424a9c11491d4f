"""Training batches through tf.data, as a function of the seed and the step.

Shards are read a window at a time, so memory does not grow with the data. Within a window the
captions are sorted by object count and, roughly, by length, and cut into batches; then the
batches are shuffled. Nothing here needs saving to resume.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from lil_tf import storage
from lil_tf.data.records import REPLAYED, Records, Shard
from lil_tf.features import Features
from lil_tf.limits import MAX_CAPTION_WORDS
from lil_tf.settings import PLAIN_KIND
from lil_tf.text.spelling import Speller
from lil_tf.text.vocabulary import END, Vocabulary

_WINDOW_VALUES = 8192 * 384  # Photos in a window, times their feature size.
_VISITS_AT_ONCE = 512  # Of a window. A tiny set visits one at every step.
_LENGTH_JITTER = 6.0  # In words. Mixes the lengths in a batch, and changes its members.


class Batch(NamedTuple):
    """Longest caption first. A row is a caption, or, when batching by photo, a photo."""

    features: Features
    targets: tf.Tensor  # [B, T]: the words, END, then PAD. By photo: [B, references, T]
    kinds: tf.Tensor  # [B]: positions in the run's kinds. By photo: [B, references]
    replayed: tf.Tensor  # [B] bool


class Batches:
    def __init__(
        self,
        records: Records,
        vocabulary: Vocabulary,
        batch_size: int,
        seed: int,
        by_photo: bool = False,
        kinds: Sequence[str] = (PLAIN_KIND,),
    ) -> None:
        self._kinds = list(kinds)
        self._records, self._seed, self._by_photo = records, seed, by_photo
        shards = records.shards("train")
        values = sum(shard.photos for shard in shards) * records.feature_size
        count = min(len(shards), math.ceil(values / _WINDOW_VALUES))
        self._windows = [shards[start::count] for start in range(count)]
        self._steps = [math.ceil(self._rows(window) / batch_size) for window in self._windows]
        self.steps_per_epoch = sum(self._steps)
        self.rows_per_epoch = self._rows(shards)
        self._speller = Speller(vocabulary)

    def from_step(self, step: int) -> Iterator[Batch]:
        """Goes on without end."""
        plan = self._plan(step)
        window_batches = tf.function(self._window_batches, autograph=False)
        options = tf.data.Options()
        options.autotune.enabled = False  # There is nothing to tune, and its thread is slow to end.
        try:
            while True:
                # Dataset.from_generator would change how the whole process allocates memory.
                paths, *numbers = zip(*islice(plan, _VISITS_AT_ONCE), strict=True)
                visits = tf.data.Dataset.from_tensor_slices(
                    (tf.ragged.constant(paths), *np.array(numbers, np.int32))
                )
                yield from visits.flat_map(window_batches).prefetch(2).with_options(options)
        except tf.errors.OpError:
            # tf.data does not say which file was at fault, and reading them one by one does.
            for shard in self._records.shards("train"):
                self._records.read_serialized(shard)
            raise

    def _rows(self, shards: list[Shard]) -> int:
        return sum(shard.photos if self._by_photo else shard.captions for shard in shards)

    def _plan(self, step: int) -> Iterator[tuple[list[str], int, int, int, int]]:
        epoch, skip = divmod(step, self.steps_per_epoch)
        while True:
            order = np.random.default_rng([self._seed, epoch]).permutation(len(self._windows))
            for index in order:
                window, steps = self._windows[index], self._steps[index]
                if skip < steps:
                    paths = [storage.join(self._records.folder, shard.file) for shard in window]
                    photos = sum(shard.photos for shard in window)
                    yield paths, photos, steps, skip, epoch * len(self._windows) + index
                skip = max(skip - steps, 0)
            epoch += 1

    def _window_batches(
        self,
        paths: tf.Tensor,
        photos: tf.Tensor,
        steps: tf.Tensor,
        skip: tf.Tensor,
        visit: tf.Tensor,
    ) -> tf.data.Dataset:
        examples = tf.data.TFRecordDataset(paths).batch(tf.cast(photos, tf.int64) + 1)
        window = _parse(tf.data.Dataset.get_single_element(examples))
        tf.debugging.assert_equal(tf.cast(window["image"].nrows(), tf.int32), photos)
        captions = read_targets(self._speller, window["captions"].values, window["words"].values)
        kinds = self._kinds_in(window)
        if self._by_photo:
            targets, kinds = (window["words"].with_values(part) for part in (captions, kinds))
            photo, length = tf.range(photos), tf.zeros([photos])
        else:
            targets = captions
            photo = tf.cast(window["words"].value_rowids(), tf.int32)
            length = tf.cast(captions.row_lengths(), tf.float32)

        seeds = tf.random.split(tf.stack([self._seed, visit]))
        count = tf.gather(tf.cast(window["scores"].row_lengths(), tf.float32), photo)
        rough_length = (
            length + tf.random.stateless_uniform(tf.shape(photo), seeds[0]) * _LENGTH_JITTER
        )
        # Lengths rise and fall by turns, so a batch that spans two object counts is still even.
        order = tf.argsort(
            count * 4 * MAX_CAPTION_WORDS + rough_length * (-1) ** count, stable=True
        )
        shuffled = tf.argsort(tf.random.stateless_uniform([steps], seeds[1]), stable=True)
        bounds = tf.cast(tf.range(steps + 1), tf.int64) * tf.size(order, tf.int64)
        bounds //= tf.cast(steps, tf.int64)

        @tf.autograph.experimental.do_not_convert
        def batch(index: tf.Tensor) -> Batch:
            rows = order[bounds[index] : bounds[index + 1]]
            rows = tf.gather(rows, tf.argsort(-tf.gather(length, rows), stable=True))
            features = _features(window, tf.gather(photo, rows), self._records.feature_size)
            own = tf.gather(kinds, rows)
            own = own.to_tensor() if self._by_photo else own
            names = tf.gather(window["name"].values, tf.gather(photo, rows))
            return Batch(features, tf.gather(targets, rows).to_tensor(), own, names == REPLAYED)

        return tf.data.Dataset.from_tensor_slices(shuffled[skip:]).map(batch)

    def _kinds_in(self, window: dict[str, tf.RaggedTensor]) -> tf.Tensor:
        """[captions]. A photo whose captions are all plain lists no kinds."""
        listed = tf.gather(window["kinds"].row_lengths() > 0, window["words"].value_rowids())
        plain = tf.fill(tf.shape(listed), PLAIN_KIND)
        names = tf.tensor_scatter_nd_update(plain, tf.where(listed), window["kinds"].values)
        return tf.argmax(tf.cast(names[:, None] == self._kinds, tf.int32), 1, tf.int32)


def read_targets(speller: Speller, captions: tf.Tensor, words: tf.Tensor) -> tf.RaggedTensor:
    """The two fields of records, [N] each -> ids, then END: [N, None]"""
    if speller.vocabulary.style:
        ids = speller.read(captions)
    else:
        split = tf.strings.split(words, " ")
        ids = split.with_values(speller.look_up(split.values))
    return tf.concat([ids, tf.fill([ids.nrows(), 1], END)], axis=1)


def _parse(examples: tf.Tensor) -> dict[str, tf.RaggedTensor]:
    kinds: dict[str, Any] = dict.fromkeys(["image", "objects", "boxes", "scores"], tf.float32)
    kinds |= {"labels": tf.int64} | dict.fromkeys(["name", "captions", "words", "kinds"], tf.string)
    fields = {
        name: tf.io.RaggedFeature(kind, row_splits_dtype=tf.int64) for name, kind in kinds.items()
    }
    return tf.io.parse_example(examples, fields)


def _features(window: dict[str, tf.RaggedTensor], photos: tf.Tensor, size: int) -> Features:
    count = tf.gather(window["scores"].row_lengths(), photos)
    present = tf.sequence_mask(count)
    first = tf.gather(window["scores"].row_starts(), photos)
    rows = tf.boolean_mask(first[:, None] + tf.range(tf.reduce_max(count)), present)

    def slots(name: str, *shape: int) -> tf.Tensor:
        values = tf.gather(tf.reshape(window[name].values, [-1, *shape]), rows)
        full = tf.concat([tf.shape(present, tf.int64), tf.constant(shape, tf.int64)], axis=0)
        return tf.ensure_shape(tf.scatter_nd(tf.where(present), values, full), [None, None, *shape])

    return Features(
        image=tf.gather(tf.reshape(window["image"].values, [-1, size]), photos),
        objects=slots("objects", size),
        object_count=tf.cast(count, tf.int32),
        boxes=slots("boxes", 4),
        scores=slots("scores"),
        labels=tf.cast(slots("labels"), tf.int32),
    )
