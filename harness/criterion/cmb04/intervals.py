"""Family-clustered intervals: items share a family's state, so the family is the unit."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


class Estimate(NamedTuple):
    mean: float
    lower: float
    upper: float


def bounds(by_family: Floats, confidence: float) -> tuple[Floats, Floats]:
    """The two-sided t interval of the mean over the last axis."""
    from scipy.special import stdtrit

    families = by_family.shape[-1]
    error = by_family.std(axis=-1, ddof=1) / np.sqrt(families)
    margin = stdtrit(families - 1, (1 + confidence) / 2) * error
    mean = by_family.mean(axis=-1)
    return mean - margin, mean + margin


def estimate(by_family: Floats, confidence: float, least: float = 0.0) -> Estimate | None:
    """Leaves out the families whose value is missing (NaN), and needs two others."""
    known = by_family[~np.isnan(by_family)]
    if len(known) < 2:
        return None
    lower, upper = bounds(known, confidence)
    return Estimate(float(known.mean()), max(float(lower), least), min(float(upper), 1.0))
