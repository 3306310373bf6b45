"""Confidence intervals that hold their coverage when few rows, or none, have flipped."""

from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy.special import betaincinv, ndtri

from harness.outcomes import Flags, Values

Interval = tuple[float, float]
Counted = TypeVar("Counted", float, Values)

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

    @property
    def value(self) -> float | None:
        return share(self.count, self.n)

    @property
    def interval(self) -> Interval | None:
        """Clopper and Pearson's exact interval."""
        if not self.n:
            return None
        hits, misses, tail = self.count, self.n - self.count, self.alpha / 2
        return (
            float(betaincinv(hits, misses + 1, tail)) if hits else 0.0,
            float(betaincinv(hits + 1, misses, 1 - tail)) if misses else 1.0,
        )


def paired_estimate(gained: Counted, lost: Counted, n: int) -> tuple[Counted, Counted]:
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


def percentile_interval(draws: Values, alpha: float) -> Interval:
    low, high = np.quantile(draws, [alpha / 2, 1 - alpha / 2])
    return float(low), float(high)


def excludes_zero(bounds: Interval | None) -> bool:
    return bounds is not None and (bounds[0] > 0 or bounds[1] < 0)


def within(bounds: Interval | None, margin: float) -> bool:
    return bounds is not None and -margin <= bounds[0] and bounds[1] <= margin
