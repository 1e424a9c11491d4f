"""What a taught model still knows of photos that are unlike the taught ones."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from lil_tf.data.records import Record
from lil_tf.features import PhotoFeatures
from lil_tf.inference.captioner import Captioner, PhotoDescription
from lil_tf.models.calibration import Calibration
from lil_tf.models.runs import Run, load_run, save_calibration
from lil_tf.text.words import tokenize
from lil_tf.trainer.calibrating import landmarks_of

ENOUGH_KEPT = 0.75  # A retrained model words some of its captions anew, even if nothing is lost.
_SAME_SUBJECT = 0.85  # A cosine. Photos from one burst must not raise the bar above it.
_MOST_TAUGHT_PHOTOS = 1024


def said_of(captioner: Captioner, photos: Sequence[PhotoFeatures]) -> list[PhotoDescription]:
    return list(captioner.stream(photos, batch_size=128))


def share_kept(
    parent: Run,
    photos: Sequence[PhotoFeatures],
    before: Sequence[PhotoDescription],
    after: Sequence[PhotoDescription],
) -> float:
    """How often the new caption has the old one's subject: its word that fits the photo best.

    With no lexicon, that is its first content word.
    """
    vocabulary, lexicon, kept = parent.vocabulary, parent.model.lexicon, []
    fits = np.zeros((len(photos), len(vocabulary)))
    if lexicon:
        fits = lexicon.fit(np.array([photo.image for photo in photos])).numpy()
    old, new = (tokenize([found.caption for found in own]) for own in (before, after))
    for fit, old_words, new_words in zip(fits, old, new, strict=True):
        if content := [word for word in vocabulary.ids(old_words) if vocabulary.is_content[word]]:
            subject = content[fit[content].argmax()]
            forms = {subject, vocabulary.other_number[subject]}
            kept.append(bool(forms.intersection(vocabulary.ids(new_words))))
    return float(np.mean(kept or [True]))


def inherit_calibration(
    folder: str,
    calibration: Calibration,
    taught: Sequence[Record],
    subject_words: Collection[str],
    others: Sequence[PhotoFeatures],
    before: Sequence[PhotoDescription],
) -> list[PhotoDescription]:
    """Gives the run its parent's, to which the taught photos are no longer strange.

    Replaying its own words makes a model surer of them, though they are no better. So the
    confidence in the `others` is brought back to the parent's level. Returns their new captions.
    """
    run = load_run(folder)
    vectors = np.array([record.features.image for record in taught]) - calibration.centre
    landmarks = np.concatenate([calibration.landmarks, landmarks_of(vectors)])
    weights, scenes, bias = calibration.by_kind(len(run.kinds))
    own = calibration._replace(landmarks=landmarks, weights=weights, scenes=scenes, bias=bias)
    words = [i for i in run.vocabulary.ids(sorted(subject_words)) if run.vocabulary.is_content[i]]
    if words and len(vectors) > 1:
        own = _with_subject(own, words, vectors[:_MOST_TAUGHT_PHOTOS])
    after = said_of(Captioner([replace(run, calibration=own)]), others)
    bias[0] += _mean_logit(before) - _mean_logit(after)
    save_calibration(folder, own)
    return after


def _with_subject(calibration: Calibration, words: list[int], vectors: np.ndarray) -> Calibration:
    """A new photo of the subject is about as near to the taught ones as they are to each other."""
    photos = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    nearest = (photos @ photos.T - 2 * np.eye(len(photos))).max(axis=1)
    rare, usual = np.quantile(nearest, [0.05, 0.3])
    whole = min(usual, _SAME_SUBJECT)
    earlier = calibration.taught_photos.reshape(-1, photos.shape[1])  # Of a taught parent.
    return calibration._replace(
        taught_words=np.union1d(calibration.taught_words, words).astype(np.float32),
        taught_photos=np.concatenate([earlier, photos], dtype=np.float32),
        taught_likeness=np.array([whole - max(2 * (usual - rare), 0.1), whole], np.float32),
    )


def _mean_logit(found: Sequence[PhotoDescription]) -> float:
    chances = np.clip([each.confidence for each in found], 0.01, 0.99)
    return float(np.mean(np.log(chances / (1 - chances))))
