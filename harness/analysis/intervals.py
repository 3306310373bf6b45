"""Confidence intervals that hold their coverage when few rows, or none, have flipped."""

from dataclasses import dataclass, replace
from math import log, sqrt
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, ndtr, ndtri

from harness.outcomes import Codes, Flags, Values

Interval = tuple[float, float]

SEED = 2026  # of all resampling, so a table is the same in every process


def count(flags: Flags) -> int:
    return int(np.count_nonzero(flags))


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


@dataclass(frozen=True)
class Rate:
    """`count` of `n` rows. Its value and interval are None where there are no rows."""

    count: int
    n: int
    alpha: float = 0.05
    samples: float = 1  # rows a question, which count as one in the interval

    @property
    def value(self) -> float | None:
        return share(self.count, self.n)

    @property
    def interval(self) -> Interval | None:
        """Clopper and Pearson's exact interval."""
        if not self.n:
            return None
        hits, misses, tail = self.count / self.samples, (self.n - self.count) / self.samples, self.alpha / 2
        return (
            float(betaincinv(hits, misses + 1, tail)) if hits else 0.0,
            float(betaincinv(hits + 1, misses, 1 - tail)) if misses else 1.0,
        )


def paired_estimate[Counted: (float, Values)](
    gained: Counted, lost: Counted, n: int
) -> tuple[Counted, Counted]:
    """Bonett and Price's (2012) centre and standard error for a difference of paired proportions."""
    up, down = (gained + 1) / (n + 2), (lost + 1) / (n + 2)
    return up - down, ((up + down - (up - down) ** 2) / (n + 2)) ** 0.5


def critical_value(alpha: float) -> float:
    return float(ndtri(1 - alpha / 2))


def paired_interval(gained: int, lost: int, n: int, alpha: float = 0.05) -> Interval | None:
    """The Bonett-Price interval on (gained - lost) / n."""
    if not n:
        return None
    centre, error = paired_estimate(float(gained), float(lost), n)
    reach = critical_value(alpha) * error
    return max(-1.0, centre - reach), min(1.0, centre + reach)


@dataclass(frozen=True)
class Shift:
    """The mean of paired steps over n rows. The rows of one question count as one draw."""

    total: float
    n: int
    squares: float  # of the questions' sums, about their means
    largest: float  # the most that one more question might add
    alpha: float = 0.05

    @classmethod
    def of(cls, steps: NDArray[Any], questions: Codes, alpha: float = 0.05) -> Self:
        sums, sizes = np.bincount(questions, steps), np.bincount(questions).astype(float)
        total, n = float(sums.sum()), len(steps)
        squares = float(np.square(sums - sizes * total / max(n, 1)).sum())
        largest = max(1.0, float(np.abs(sums).max(initial=0)), float(sizes @ sizes) / max(n, 1))
        return cls(total, n, squares, largest, alpha)

    @property
    def value(self) -> float:
        return self.total / max(self.n, 1)

    @property
    def interval(self) -> Interval:
        """Normal, with the largest step squared added to the variance.

        A few flips understate how many there could have been, so away from zero it reaches at least to the
        score bound, which with no flips is the rule of three.
        """
        near, level = critical_value(self.alpha) * self._error, -log(self.alpha)
        half = level * self.largest / 2
        far = max(near, half + sqrt(half**2 + level * self.squares))
        below, above = (near if self.total > 0 else far), (near if self.total < 0 else far)
        most, n = max(1.0, abs(self.value)), max(self.n, 1)  # a step of scoring can be 2
        return max(-most, (self.total - below) / n), min(most, (self.total + above) / n)

    @property
    def p_value(self) -> float:
        return float(2 * ndtr(-abs(self.total) / self._error))

    def scaled(self, n: int) -> Self:
        """As it would be with `n` rows at the same rates."""
        times = n / self.n
        return replace(self, total=times * self.total, n=n, squares=times * self.squares)

    @property
    def _error(self) -> float:
        return sqrt(self.squares + self.largest**2)


def percentile_interval(draws: Values, alpha: float) -> Interval:
    low, high = np.quantile(draws, [alpha / 2, 1 - alpha / 2])
    return float(low), float(high)


def excludes_zero(bounds: Interval | None) -> bool:
    return bounds is not None and (bounds[0] > 0 or bounds[1] < 0)


def within(bounds: Interval | None, margin: float) -> bool:
    return bounds is not None and -margin <= bounds[0] and bounds[1] <= margin
