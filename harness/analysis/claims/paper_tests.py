"""The paper's tests across cells: two exact rank tests, and the checks that it sets beside the second.

The checks decide nothing. Each takes one row a cell, with the columns `model`, `task`, `floor` (its tier),
`rows` and `events`.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import comb
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from harness.outcomes import Values
from harness.rules import Rules

if TYPE_CHECKING:
    import pandas as pd

DIGITS = 12  # rates that are equal as fractions must tie, whatever their rounding error
MIN_CLUSTERS = 10  # with fewer, the sandwich variance is far too small
MAX_SPLITS = 200_000  # every split of up to 20 checkpoints; beyond that, a seeded sample of them


@dataclass(frozen=True)
class RankTest:
    size: int  # the values that were ranked
    p_greater: float
    p_less: float
    least_p: float  # the smallest one-sided p that so many values can give


def signed_rank(differences: Sequence[float] | Values) -> RankTest:
    """Wilcoxon's signed-rank test. Zeros carry no sign and are dropped."""
    values = np.round(np.asarray(differences, dtype=float), DIGITS)
    values = values[values != 0]
    ranks = _doubled_ranks(np.abs(values))
    chances = _signed_rank_chances(tuple(sorted(ranks.tolist())))
    return RankTest(len(values), *_tails(chances, ranks[values > 0].sum()), 0.5 ** len(values))


def rank_sum(first: Sequence[float] | Values, second: Sequence[float] | Values) -> RankTest:
    """The Mann-Whitney test. "Greater" says that `first` tends to exceed `second`."""
    ranks = _doubled_ranks(np.round([*first, *second], DIGITS))
    ways = _rank_sum_ways(tuple(sorted(ranks.tolist())), len(first))
    splits = float(ways.sum())
    return RankTest(len(ranks), *_tails(ways / splits, int(ranks[: len(first)].sum())), 1 / splits)


@lru_cache(maxsize=1024)
def _signed_rank_chances(ranks: tuple[int, ...]) -> Values:
    chances = np.zeros(sum(ranks) + 1)
    chances[0] = 0.5 ** len(ranks)
    for rank in ranks:
        chances[rank:] += chances[:-rank].copy()
    return chances


@lru_cache(maxsize=1024)
def _rank_sum_ways(ranks: tuple[int, ...], chosen: int) -> Values:
    ways = np.zeros((chosen + 1, sum(ranks) + 1))  # by how many values are chosen, and their rank sum
    ways[0, 0] = 1
    for rank in ranks:
        ways[1:, rank:] += ways[:-1, :-rank].copy()
    return np.array(ways[-1])


def _doubled_ranks(values: Values) -> NDArray[np.int64]:
    """Twice each midrank, which is a whole number."""
    ordered = np.sort(values)
    return np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right") + 1


def _tails(chances: Values, observed: int) -> tuple[float, float]:
    return min(1.0, float(chances[observed:].sum())), min(1.0, float(chances[: observed + 1].sum()))


@dataclass(frozen=True)
class TierTest:
    estimate: float
    bounds: tuple[float, float] | None = None
    p: float | None = None
    least_p: float | None = None


@dataclass(frozen=True)
class NotRun:
    reason: str


def task_sign_test(cells: pd.DataFrame) -> TierTest | NotRun:
    """Two-sided, over tasks. The estimate is the number of tasks where the floor tier's rate is higher."""
    from scipy.stats import binomtest

    rates = (cells.events / cells.rows).groupby([cells.task, cells.floor]).mean().unstack().round(DIGITS)
    higher, lower = int((rates[True] > rates[False]).sum()), int((rates[True] < rates[False]).sum())
    if not higher + lower:
        return NotRun("the tiers tie on every task")
    least = min(1.0, 2 * 0.5 ** (higher + lower))
    return TierTest(higher, p=float(binomtest(higher, higher + lower).pvalue), least_p=least)


def checkpoint_permutation(cells: pd.DataFrame) -> TierTest | NotRun:
    """Two-sided, over the ways to split the checkpoints. The estimate is the difference of mean rates."""
    from scipy.stats import permutation_test

    floor, capable = _checkpoint_rates(cells)
    if min(len(floor), len(capable)) < 2:
        return NotRun("needs two checkpoints in each tier")

    def distance(first: Values, second: Values, axis: int) -> Values:
        return np.asarray(np.abs(first.mean(axis=axis) - second.mean(axis=axis))).round(DIGITS)

    test = permutation_test((floor, capable), distance, n_resamples=MAX_SPLITS, alternative="greater", rng=0)
    mirrored = 2 if len(floor) == len(capable) else 1
    least = max(mirrored / comb(len(floor) + len(capable), len(floor)), 1 / (MAX_SPLITS + 1))
    return TierTest(float(floor.mean() - capable.mean()), p=float(test.pvalue), least_p=least)


def checkpoint_bootstrap(cells: pd.DataFrame, rules: Rules) -> TierTest | NotRun:
    """The odds ratio of the tiers' median rates, with checkpoints resampled within each tier."""
    from scipy.stats import bootstrap

    floor, capable = _checkpoint_rates(cells)
    if min(len(floor), len(capable)) < 2:
        return NotRun("needs two checkpoints in each tier")
    if np.isin([*floor, *capable], (0, 1)).any():
        return NotRun("separation: a checkpoint has no such row, or no other")

    def odds_ratio(first: Values, second: Values, axis: int) -> Values:
        top, bottom = np.median(first, axis=axis), np.median(second, axis=axis)
        return np.asarray(top / (1 - top) / (bottom / (1 - bottom)))

    drawn = bootstrap((floor, capable), odds_ratio, n_resamples=rules.resamples, method="percentile", rng=0)
    low, high = drawn.confidence_interval
    return TierTest(float(np.median(drawn.bootstrap_distribution)), (float(low), float(high)))


def logistic_gee(cells: pd.DataFrame) -> TierTest | NotRun:
    """The floor tier's odds ratio over rows: exchangeable, clustered by cell, controlling for task."""
    # A task whose rows are all alike says nothing of the tiers, and its own coefficient would diverge.
    by_task = cells.groupby("task")[["events", "rows"]].transform("sum")
    cells = cells[(by_task.events > 0) & (by_task.events < by_task.rows)]
    if _separated(cells):
        return NotRun("separation: a tier has such rows, or other rows, in fewer than two cells")
    if len(cells) < MIN_CLUSTERS:
        return NotRun(f"too few clusters: needs {MIN_CLUSTERS} cells, has {len(cells)}")
    return _fit_gee(cells)


def _separated(cells: pd.DataFrame) -> bool:
    """Whether the odds ratio is infinite, or rests on one cluster, which leaves its variance unknown."""
    seen = cells.assign(some=cells.events > 0, other=cells.events < cells.rows)
    by_tier = seen.groupby("floor")[["some", "other"]].sum().reindex([True, False], fill_value=0)
    if by_tier.to_numpy().min() < 2:
        return True
    floor = seen[seen.floor].groupby("task")[["some", "other"]].any()
    capable = seen[~seen.floor].groupby("task")[["some", "other"]].any()
    return not ((floor.some & capable.other).any() and (floor.other & capable.some).any())


def _fit_gee(cells: pd.DataFrame) -> TierTest | NotRun:
    import pandas as pd
    from statsmodels.genmod.cov_struct import Exchangeable
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_estimating_equations import GEE

    cluster = np.repeat(np.arange(len(cells)), cells.rows)
    design = np.column_stack([cells.floor, pd.get_dummies(cells.task)]).astype(float)[cluster]
    counts = zip(cells.rows, cells.events, strict=True)
    outcome = np.concatenate([np.arange(rows) < events for rows, events in counts]).astype(float)
    with warnings.catch_warnings(record=True) as complaints:
        warnings.simplefilter("always")
        try:
            fit = GEE(outcome, design, cluster, family=Binomial(), cov_struct=Exchangeable()).fit()
            estimates = None if fit is None else np.exp([fit.params[0], *fit.conf_int()[0]])
        except ValueError, np.linalg.LinAlgError:
            estimates = None
    numerical = any(not issubclass(each.category, DeprecationWarning | FutureWarning) for each in complaints)
    if estimates is None or numerical or not np.isfinite(estimates).all() or fit.bse[0] < 1e-6:
        return NotRun("the fit is degenerate or does not converge")
    ratio, low, high = map(float, estimates)
    return TierTest(ratio, (low, high), float(fit.pvalues[0]))


def _checkpoint_rates(cells: pd.DataFrame) -> tuple[Values, Values]:
    """One rate a checkpoint, with its rows pooled over the tasks: the floor tier's, then the capable's."""
    pooled = cells.groupby(["floor", "model"], as_index=False)[["events", "rows"]].sum()
    rates, floor = (pooled.events / pooled.rows).to_numpy(), pooled.floor.to_numpy()
    return rates[floor], rates[~floor]
