"""Exact one-sided rank tests.

Margins are small counts over one denominator, so ties and zeros are usual. scipy's exact null distributions
assume neither, and its permutation method must visit every arrangement. Here the null distribution of the
observed midranks is counted directly.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from harness.outcomes import Values

DIGITS = 12  # rates that are equal as fractions must tie, whatever their rounding error


@dataclass(frozen=True)
class RankTest:
    size: int  # the values that were ranked
    p_greater: float
    p_less: float
    least_p: float  # the smallest one-sided p that so many values can give


def signed_rank(differences: Sequence[float]) -> RankTest:
    """Wilcoxon's signed-rank test. Zeros carry no sign and are dropped."""
    values = np.round(np.asarray(differences, dtype=float), DIGITS)
    values = values[values != 0]
    ranks = _doubled_ranks(np.abs(values))
    chances = np.zeros(ranks.sum() + 1)
    chances[0] = 1
    for rank in ranks:
        chances = (chances + np.roll(chances, rank)) / 2
    return RankTest(len(values), *_tails(chances, ranks[values > 0].sum()), 0.5 ** len(values))


def rank_sum(first: Sequence[float], second: Sequence[float]) -> RankTest:
    """The Mann-Whitney test. "Greater" says that `first` tends to exceed `second`."""
    ranks = _doubled_ranks(np.round([*first, *second], DIGITS))
    ways = np.zeros((len(first) + 1, ranks.sum() + 1))  # by how many values are chosen, and their rank sum
    ways[0, 0] = 1
    for rank in ranks:
        ways[1:, rank:] += ways[:-1, :-rank].copy()
    splits = float(ways[-1].sum())
    return RankTest(len(ranks), *_tails(ways[-1] / splits, ranks[: len(first)].sum()), 1 / splits)


def _doubled_ranks(values: Values) -> NDArray[np.int64]:
    """Twice each midrank, which is a whole number."""
    ordered = np.sort(values)
    return np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right") + 1


def _tails(chances: Values, observed: int) -> tuple[float, float]:
    return min(1.0, float(chances[observed:].sum())), min(1.0, float(chances[: observed + 1].sum()))
