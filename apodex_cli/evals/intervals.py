"""Estimates with their 95% intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_Z = 1.959964
_RESAMPLES = 10_000
_BATCH = 500
_SEED = 0


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def wilson(rate: float, count: int) -> Estimate:
    weight = _Z**2 / count
    centre = (rate + weight / 2) / (1 + weight)
    reach = math.sqrt(weight * rate * (1 - rate) + weight**2 / 4) / (1 + weight)
    return Estimate(rate, max(centre - reach, 0), min(centre + reach, 1))


def bootstrap(values: Sequence[float]) -> Estimate:
    """Of the mean. The same values always give the same interval."""
    sample, random = np.sort(values), np.random.default_rng(_SEED)
    means = [random.choice(sample, (_BATCH, len(sample))).mean(axis=1) for _ in range(_RESAMPLES // _BATCH)]
    low, high = np.quantile(means, [0.025, 0.975])
    return Estimate(float(sample.mean()), float(low), float(high))


def sign_test(wins: int, losses: int) -> float:
    """How often two equal configurations would split at least this unevenly."""
    tail = sum(math.comb(wins + losses, count) for count in range(min(wins, losses) + 1))
    return min(2 * tail / (1 << wins + losses), 1)
