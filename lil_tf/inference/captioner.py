"""The one path from photos to captions. The commands and the page are built on it."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, groupby, islice, repeat
from typing import Any

import numpy as np
import tensorflow as tf

from lil_tf.errors import InputError
from lil_tf.features import PhotoFeatures, checked, stack
from lil_tf.hardware import count_lanes
from lil_tf.inference.agreement import agreeing
from lil_tf.inference.decoder import Decoded, Decoder
from lil_tf.inference.ensemble import Ensemble
from lil_tf.inference.grounding import DetectedObject, Grounder, Word
from lil_tf.inference.writer import NO_CAPTION
from lil_tf.models.runs import Run, load_run
from lil_tf.settings import DEFAULT_RUN, Decoding, PathLike, from_keywords, listed
from lil_tf.vision.contents import PhotoSource, is_path
from lil_tf.vision.encoding import Encoding
from lil_tf.vision.files import find_photos

Photos = PhotoSource | PhotoFeatures | Iterable[PhotoSource | PhotoFeatures]
BATCH_SIZE = 16  # Much of a search's cost is the same for any number of photos.


@dataclass(frozen=True)
class PhotoDescription:
    path: str | None  # None for a photo that was given in memory.
    caption: str = ""
    objects: tuple[DetectedObject, ...] = ()  # Best score first.
    words: tuple[Word, ...] = ()
    confidence: float = 0.0
    log_prob: float = 0.0
    candidates: tuple[tuple[str, float], ...] = ()  # Every beam and its log_prob, best first.
    error: str | None = None
    keywords: tuple[str, ...] = ()  # Best first, if they were asked for.
    keyword_scores: tuple[float, ...] = ()
    sentence_confidences: tuple[float, ...] = ()  # Empty for a run with no verifier.


class Captioner:
    """Describes photos with a trained model, or with an ensemble of several.

    A photo is a path, bytes, an open file, a Pillow image or an array. A folder stands for its
    photos, in order of name. Options: length, prefix, ban, beam_width, min_length, max_length,
    length_penalty, no_repeat_ngram, temperature, repetition_penalty, seed, kind, prepend, append
    and keywords.

    >>> Captioner.load().caption(["beach.jpg", "holiday/"], length="long")
    """

    def __init__(
        self,
        runs: Sequence[Run],
        encoder_weights: PathLike | None = None,
        precision: str = "auto",
        fast: bool = False,
    ) -> None:
        self.runs, self._precision, self._fast = runs, precision, fast
        self._encoder_weights = os.fspath(encoder_weights) if encoder_weights else None
        self.decoder = Decoder(Ensemble.of(runs), count_lanes(), cache=True)
        self.lengths = self.decoder.writer.requests.lengths
        self.has_lexicon = self.decoder.ensemble.lexicon is not None
        self._grounder = Grounder(self.decoder)
        self.expected = 0  # How many photos are to come, where that is known.

    @classmethod
    def load(
        cls,
        run: PathLike | Sequence[PathLike] | None = None,
        *,
        encoder_weights: PathLike | None = None,
        precision: str = "auto",
        fast: bool = False,
    ) -> "Captioner":
        """Loads a run's folder, "general" (the default), or a list of them.

        `encoder_weights` is a local copy of the encoder's weights, and `precision` its arithmetic.
        `fast` finds no objects and merges patches, which is a little faster.
        """
        runs = [load_run(name) for name in listed(run) or [DEFAULT_RUN]]
        return cls(runs, encoder_weights, precision, fast)

    def caption(self, photos: Photos, **options: Any) -> list[str]:
        """One caption for each photo. An unreadable photo raises InputError."""
        options.setdefault("batch_size", BATCH_SIZE)
        return [found.caption for found in _without_errors(self.stream(photos, **options))]

    def describe(self, photos: Photos, **options: Any) -> list[PhotoDescription]:
        """Like `caption`, with each object's phrase and the object that each word depended on.

        The options hold for the caption. Phrases are always short.
        """
        return list(_without_errors(self.stream(photos, objects=True, **options)))

    def stream(
        self, photos: Photos, *, objects: bool = False, batch_size: int = 1, **options: Any
    ) -> Iterator[PhotoDescription]:
        """Lazily and in order, one record a photo. A bad photo has `.error` and stops nothing.

        It reads only a few photos ahead. A larger `batch_size` is faster, and waits for longer.
        """
        (decoding,) = from_keywords(options, Decoding)
        self.decoder.check(decoding)
        if objects and self._fast:
            raise InputError("--objects needs the detector, which --fast skips")
        if batch_size < 1:
            raise InputError(f"batch_size is {batch_size}; it must be at least 1")
        if isinstance(photos, list | tuple):
            self.expected = max(self.expected, len(photos))
        return self._stream(_each(photos), decoding, objects, batch_size)

    def caption_kinds(
        self, photos: Photos, kinds: Sequence[str], **options: Any
    ) -> list[dict[str, str]]:
        """Each photo's text of each kind, from one encoding. The later agree with the earlier."""
        found = list(self.stream_kinds(photos, kinds, **options))
        list(_without_errors(max(own.values(), key=lambda one: bool(one.error)) for own in found))
        return [{kind: one.caption for kind, one in own.items()} for own in found]

    def stream_kinds(
        self,
        photos: Photos,
        kinds: Sequence[str],
        given: Iterable[Mapping[str, str]] = (),
        batch_size: int = BATCH_SIZE,
        **options: Any,
    ) -> Iterator[dict[str, PhotoDescription]]:
        """`given` has each photo's settled texts by kind, for the others to agree with."""
        kinds = listed(kinds)
        for kind in kinds:
            asked: dict[str, Any] = {**options, "kind": kind}
            self.stream([], **asked)  # Refuses a wrong option at once.
        settled = zip(self._encoded(_each(photos)), chain(given, repeat({})), strict=False)

        def batches() -> Iterator[dict[str, PhotoDescription]]:
            while batch := list(islice(settled, batch_size)):
                good = [(own, texts) for (_, own), texts in batch if not isinstance(own, str)]
                found = iter(agreeing(self.stream, good, kinds, options) if good else [])
                for (path, own), _ in batch:
                    if isinstance(own, str):
                        yield dict.fromkeys(kinds, PhotoDescription(path, error=own))
                    else:
                        yield {kind: replace(one, path=path) for kind, one in next(found).items()}

        return batches()

    def encode(self, photos: Photos) -> Iterator[PhotoFeatures | str]:
        """Each photo's features, which may stand for it later, or the reason why it has none."""
        return (features for _, features in self._encoded(_each(photos)))

    @cached_property
    def _encoding(self) -> Encoding:
        return Encoding(
            self.runs[0].make_encoder(self._encoder_weights, self._precision, self._fast)
        )

    def _stream(
        self, photos: Iterator[Any], decoding: Decoding, objects: bool, batch_size: int
    ) -> Iterator[PhotoDescription]:
        encoded = self._encoded(photos, partial(self.decoder.warm_up, decoding))
        while batch := list(islice(encoded, batch_size)):
            good = [features for _, features in batch if not isinstance(features, str)]
            decoded = iter(self.decoder.decode(stack(good), decoding) if good else [])
            for path, features in batch:
                if isinstance(features, str):
                    yield PhotoDescription(path, error=features)
                    continue
                found = next(decoded)
                description = _described(path, found)
                if objects and not description.error:
                    words = self._grounder.words(features, found, decoding)
                    description = replace(
                        description, objects=self._grounder.objects(features), words=words
                    )
                yield description

    def _encoded(
        self, photos: Iterator[Any], meanwhile: Callable[[], None] | None = None
    ) -> Iterator[tuple[str | None, PhotoFeatures | str]]:
        # Features need no encoder, which a run of unnamed features does not have.
        for ready, group in groupby(photos, lambda photo: isinstance(photo, PhotoFeatures)):
            if ready:
                yield from ((None, checked(one, self.runs[0].feature_size)) for one in group)
            else:
                yield from self._through_the_encoder(group, meanwhile)

    def _through_the_encoder(
        self, photos: Iterator[Any], meanwhile: Callable[[], None] | None
    ) -> Iterator[tuple[str | None, PhotoFeatures | str]]:
        paths: deque[str | None] = deque()

        def noted(photo: Any) -> Any:
            paths.append(os.fspath(photo) if is_path(photo) else None)
            return photo

        self._encoding.expect(self.expected)
        for features in self._encoding.each(map(noted, photos), meanwhile):
            yield paths.popleft(), features


def _each(photos: Any) -> Iterator[Any]:
    if isinstance(photos, np.ndarray):
        several = photos.ndim == 4 or photos.dtype.kind in "OU"
    else:
        alone = str | bytes | bytearray | memoryview | PhotoFeatures
        several = isinstance(photos, Iterable) and not isinstance(photos, alone)
    for photo in photos if several and not hasattr(photos, "read") else [photos]:
        if is_path(photo) and tf.io.gfile.isdir(photo):
            yield from (found.path for found in find_photos([os.fspath(photo)]))
        else:
            yield photo


def _described(path: str | None, found: Decoded) -> PhotoDescription:
    if not found.candidates:
        return PhotoDescription(path, error=NO_CAPTION)
    candidates = tuple((own.text, round(own.log_prob, 4)) for own in found.candidates)
    caption, log_prob = candidates[0]
    confidence = round(found.confidence, 3)
    return replace(
        PhotoDescription(path, caption, (), (), confidence, log_prob, candidates),
        keywords=tuple(word for word, _ in found.keywords),
        keyword_scores=tuple(round(score, 3) for _, score in found.keywords),
        sentence_confidences=tuple(round(own, 3) for own in found.sentence_confidences),
    )


def _without_errors(descriptions: Iterable[PhotoDescription]) -> Iterator[PhotoDescription]:
    for number, found in enumerate(descriptions, 1):
        if found.error:
            raise InputError(f"{found.path or f'photo {number}'}: {found.error}")
        yield found
