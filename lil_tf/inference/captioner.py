"""Captions for photo files, from Python."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from lil_tf.errors import InputError
from lil_tf.features import PhotoFeatures, stack
from lil_tf.inference.decoder import Decoder
from lil_tf.inference.grounding import Grounder, PhotoDescription
from lil_tf.models.runs import Run, load_run
from lil_tf.settings import Decoding
from lil_tf.vision.encoder import Encoder
from lil_tf.vision.encoding import Encoding
from lil_tf.vision.files import find_photos

_Path = str | os.PathLike[str]


class Captioner:
    """Describes photos with a trained model.

    >>> Captioner.load().caption(["beach.jpg", "holiday/"], length="long")
    """

    def __init__(self, run: Run, encoder_weights: _Path | None = None) -> None:
        self._run, self._encoder_weights = run, encoder_weights
        self._decoder = Decoder(run.model, run.vocabulary)
        self._grounder = Grounder(run, self._decoder)

    @classmethod
    def load(cls, run: _Path | None = None, *, encoder_weights: _Path | None = None) -> "Captioner":
        """Loads a run folder, or the shipped model. `encoder_weights` is VGG16's local file."""
        return cls(load_run(None if run is None else os.fspath(run)), encoder_weights)

    def caption(self, photos: _Path | Iterable[_Path], **options: Any) -> list[str]:
        """One caption for each photo; a folder stands for its photos, in order of name.

        Options: length ("short" or "long"), beam_width, min_length, max_length, length_penalty,
        no_repeat_ngram, temperature and seed. An unreadable photo raises InputError.
        """
        decoding = Decoding(**options)
        return [
            self._decoder.captions(stack([features]), decoding)[0][0].text
            for _, features in self._encode(photos)
        ]

    def describe(self, photos: _Path | Iterable[_Path], **options: Any) -> list[PhotoDescription]:
        """Like `caption`, with each object's phrase and the object that each word depended on.

        The options hold for the caption. Phrases are always short.
        """
        decoding, descriptions = Decoding(**options), []
        for path, features in self._encode(photos):
            caption, words = self._grounder.caption(features, decoding)
            objects = self._grounder.objects(features)
            descriptions.append(PhotoDescription(path, caption.text, objects, words))
        return descriptions

    @cached_property
    def _encoder(self) -> Encoder:
        return encoder_of(self._run, self._encoder_weights)

    def _encode(self, photos: _Path | Iterable[_Path]) -> Iterator[tuple[str, PhotoFeatures]]:
        given = [photos] if isinstance(photos, str | os.PathLike) else photos
        paths = [photo.path for photo in find_photos([os.fspath(path) for path in given])]
        for path, features in zip(paths, Encoding(self._encoder).each(paths), strict=True):
            if isinstance(features, str):
                raise InputError(f"{path}: {features}")
            yield path, features


def encoder_of(run: Run, weights: _Path | None = None) -> Encoder:
    if run.encoder is None:
        raise InputError(
            "this run was trained on features of an unnamed encoder, so it cannot read photos. "
            "If they are a built-in encoder's, name it with `prepare --encoder`."
        )
    return Encoder(run.encoder, None if weights is None else os.fspath(weights))
