"""Metrics as sums over photos, so that a subset or a bootstrap sample costs one product."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

RESAMPLES = 1000


class Tally(NamedTuple):
    """What one metric counted in each of N photos, and how totals of that become a score."""

    counts: np.ndarray  # [N, S]
    formula: Callable[[np.ndarray], np.ndarray]  # totals [R, S] -> scores [R]; NaN if undefined

    def scores(self, weights: np.ndarray) -> np.ndarray:
        """weights [R, N], how often each photo is taken -> scores [R]"""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.formula(weights @ self.counts)


class Estimate(NamedTuple):
    """A score and its 95% interval, if it has one."""

    value: float
    low: float | None = None
    high: float | None = None


def ratio(parts: ArrayLike, wholes: ArrayLike = 1) -> Tally:
    """The sum of the parts over the sum of the wholes; by default, the mean of the parts."""
    counts = np.stack(np.broadcast_arrays(parts, wholes), axis=1).astype(float)
    return Tally(counts, lambda totals: totals[:, 0] / totals[:, 1])


def resample(chosen: np.ndarray) -> np.ndarray:
    """chosen [N] bool -> weights [1 + RESAMPLES, N]: those photos, then bootstrap draws of them."""
    count = int(chosen.sum())
    weights = np.zeros((1 + RESAMPLES, len(chosen)))
    weights[0, chosen] = 1
    random = np.random.default_rng(0)
    weights[1:, chosen] = random.multinomial(count, np.full(count, 1 / count), RESAMPLES)
    return weights


def estimate(scores: np.ndarray) -> Estimate | None:
    """Summarises scores under `resample`'s weights, or the difference of two such arrays."""
    value, draws = float(scores[0]), scores[1:][np.isfinite(scores[1:])]
    if not np.isfinite(value):
        return None
    if not draws.size:
        return Estimate(value)
    return Estimate(value, *np.percentile(draws, [2.5, 97.5]).tolist())
