"""What a taught model still knows of photos that are unlike the taught ones."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lil_tf.data.records import Records
from lil_tf.features import PhotoFeatures
from lil_tf.inference.captioner import Captioner, PhotoDescription
from lil_tf.models.calibration import Calibration
from lil_tf.models.runs import Run, load_run, save_calibration
from lil_tf.text.words import tokenize
from lil_tf.trainer.calibrating import landmarks_of

ENOUGH_KEPT = 0.75  # A retrained model words some of its captions anew, even if nothing is lost.


def said_of(run: Run, photos: Sequence[PhotoFeatures]) -> list[PhotoDescription]:
    return list(Captioner([run]).stream(photos, batch_size=128))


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
    taught: Records,
    others: Sequence[PhotoFeatures],
    before: Sequence[PhotoDescription],
) -> None:
    """Gives the run its parent's, to which the taught photos are no longer strange.

    Rehearsing its own words makes a model surer of them, though they are no better. So the
    confidence in other photos is brought back to the parent's level.
    """
    run = load_run(folder)
    images = np.array([record.features.image for record in taught.read("train")])
    landmarks = np.concatenate([calibration.landmarks, landmarks_of(images - calibration.centre)])
    # A new kind takes the first's.
    known = np.arange(len(run.kinds))
    rows = np.where(known < len(calibration.by_kind()[2]), known, 0)
    weights, scenes, bias = (part[rows] for part in calibration.by_kind())
    own = calibration._replace(landmarks=landmarks, weights=weights, scenes=scenes, bias=bias)
    bias[0] += _mean_logit(before) - _mean_logit(said_of(replace(run, calibration=own), others))
    save_calibration(folder, own)


def _mean_logit(found: Sequence[PhotoDescription]) -> float:
    chances = np.clip([each.confidence for each in found], 0.01, 0.99)
    return float(np.mean(np.log(chances / (1 - chances))))
