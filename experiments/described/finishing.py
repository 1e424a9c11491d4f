"""Makes `general` of a trained run: more nouns, its verifier, and its generation configs."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from experiments.described import verifying
from experiments.described.sources import COCO_KIND, HERE, read_rows
from experiments.described.widening import widened
from lil_tf import Captioner, PhotoFeatures
from lil_tf.models.catalog import get_weights
from lil_tf.models.kinds import LONG, SHORT
from lil_tf.models.runs import (
    Description,
    load_run,
    save_calibration,
    save_verifier,
    save_weights,
)
from lil_tf.models.word_vectors import WordVectors
from lil_tf.settings import DESCRIPTION_KIND, PLAIN_KIND

# Chosen by reading val photos.
CONFIGS: dict[str, dict[str, Any]] = {
    PLAIN_KIND: {"risk_weight": 16.0, "min_length": 6},
    SHORT: {"risk_weight": 2.0},
    LONG: {"risk_weight": 4.0, "repetition_penalty": 2.0},
    DESCRIPTION_KIND: {
        "risk_weight": 12.0,
        "min_confidence": 0.4,
        "repetition_penalty": 3.0,
        "no_repeat_ngram": 3,
    },
    COCO_KIND: {"risk_weight": 1.0, "min_length": 8, "repetition_penalty": 3.0},
}
_FILLER = re.compile(r"\b(is|are) seen (from|close|at)\b|^The view is ")


def widen(trained: Path, lexicon: WordVectors, out: Path) -> None:
    run = load_run(trained)
    description, weights = widened(Description.load(run.folder), get_weights(run.model), lexicon)
    kinds = tuple(replace(kind, articles_agree=True) for kind in description.kinds)
    replace(description, kinds=kinds).save(str(out))
    save_weights(str(out), weights)


def verify(trained: Path, out: Path, photos: Path, precision: str) -> None:
    """Of the calibration that training made, only the doubt of strange photos stays."""
    captioner = Captioner.load(out, precision=precision)
    run, rows = captioner.runs[0], list(map(without_filler, marked_rows("val")))
    blank = verifying.untrained(run)
    features = encoded(captioner, photos, (row["file_name"] for row in rows))
    save_verifier(str(out), verifying.trained(blank, verifying.read(run, blank, rows, features)))
    calibration, none = load_run(trained).calibration, np.zeros((1, 0), np.float32)
    assert calibration
    calibration = calibration._replace(weights=none, scenes=none, bias=np.zeros(1))
    save_calibration(str(out), calibration._replace(no_object=np.ones(())))
    kinds = tuple(replace(kind, **CONFIGS.get(kind.name, {})) for kind in run.kinds)
    replace(Description.load(run.folder), kinds=kinds).save(run.folder)


def without_filler(row: dict[str, Any]) -> dict[str, Any]:
    """A sentence about the view is true of any photo, and must not pass for a good one."""
    pairs = zip(row["text"].split(". "), row["marks"], strict=False)
    return row | {"marks": "".join("R" if _FILLER.search(own) else mark for own, mark in pairs)}


def marked_rows(split: str) -> list[dict[str, Any]]:
    files = sorted((HERE / "marks").glob(f"{split}-*.jsonl.xz"))
    return [row for file in files for row in read_rows(file)]


def encoded(captioner: Captioner, folder: Path, names: Iterable[str]) -> dict[str, PhotoFeatures]:
    names, features = list(dict.fromkeys(names)), {}
    for name, own in zip(names, captioner.encode(folder / name for name in names), strict=True):
        if isinstance(own, str):
            raise SystemExit(f"{name} cannot be read: {own}")
        features[name] = own
    return features
