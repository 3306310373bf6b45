"""The paper's own procedures for one cell. They are shown beside ours and decide no verdict."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from harness.analysis.content import ContentRates
from harness.analysis.floor import binormal_max_delta, calibration_floor, reaches, separation
from harness.analysis.gating import coarse_cuts
from harness.analysis.intervals import SEED, Interval, count, percentile_interval, within
from harness.analysis.margins import Margins
from harness.analysis.sweep import Sweep
from harness.outcomes import Outcomes, Values
from harness.rules import Rules


@dataclass(frozen=True)
class PercentileIntervals:
    """Percentile bootstraps. They collapse to a point on a cell with no flips."""

    content: Interval | None  # over all rows
    headroom: Interval | None  # over bothok rows
    inert: bool


@dataclass(frozen=True)
class BinormalFit:
    r_squared: float
    max_deviation: float


@dataclass(frozen=True)
class ImplicitPoint:
    """The model's own choice to change an answer, read as a detector of wrong answers."""

    fpr: float
    tpr: float
    gap: float | None  # how far the signal's ROC lies above this point


@dataclass(frozen=True)
class BootstrapFloor:
    max_delta: float
    interval: Interval
    passes: bool  # the lower bound reaches delta


@dataclass(frozen=True)
class Floor:
    """The paper's floor criterion, on the bothok rows of dev."""

    rates: ContentRates
    aurocs: Mapping[str, float | None]
    signal: str | None  # the dev-best one
    auroc: float | None
    auroc_star: float | None  # None where unreachable, or where there are no rows
    always_pays: bool  # Delta_ALWAYS reaches delta, so the floor is trivial
    predicted_max_delta: float | None  # binormal, at the dev AUROC

    @property
    def passes(self) -> bool:
        if self.auroc is None or self.auroc_star is None:
            return False
        return self.always_pays or self.auroc > self.auroc_star

    @property
    def surplus(self) -> float | None:
        """The height on the squeeze plane, where an unreachable floor counts as 1."""
        return None if self.auroc is None else self.auroc - (self.auroc_star or 1.0)


def floor_criterion(rates: ContentRates, sweeps: Mapping[str, Sweep], delta: float) -> Floor:
    aurocs = {name: sweep.auroc for name, sweep in sweeps.items()}
    defined = {name: auroc for name, auroc in aurocs.items() if auroc is not None}
    # A signal that most rows lack would win on the luck of a few.
    best = max(defined, key=lambda name: (2 * sweeps[name].n_known >= rates.n, defined[name]), default=None)
    auroc = None if best is None else defined[best]
    # A rate with no rows to be measured on has no weight either.
    model = (rates.acc0 or 0.0, rates.repair.value or 0.0, rates.damage.value or 0.0)
    return Floor(
        rates,
        aurocs,
        best,
        auroc,
        auroc_star=calibration_floor(*model, delta) if rates.n else None,
        always_pays=rates.delta_always is not None and reaches(rates.delta_always, delta),
        predicted_max_delta=None if auroc is None else binormal_max_delta(*model, auroc),
    )


def binormal_tpr(fpr: Values, auroc: float) -> Values:
    # At an AUROC of exactly 0 or 1 the separation is infinite, and the curve's ends would be undefined.
    tpr: Values = ndtr(separation(min(max(auroc, 1e-12), 1 - 1e-12)) + ndtri(fpr))
    return tpr


def binormal_fit(sweep: Sweep) -> BinormalFit | None:
    """How well the binormal curve of the same AUROC follows the empirical ROC. A flat signal has no shape."""
    roc, auroc = sweep.roc, sweep.auroc
    if roc is None or auroc is None or len(sweep.thresholds) < 3:
        return None
    fpr = np.linspace(0.005, 0.995, 100)
    tpr = roc_height(roc, fpr)
    residual, spread = tpr - binormal_tpr(fpr, auroc), float(tpr.var())
    if not spread:
        return None
    return BinormalFit(1 - float(np.mean(residual**2)) / spread, float(np.abs(residual).max()))


def roc_height(roc: tuple[Values, Values], fpr: Values) -> Values:
    """The ROC's TPR at each FPR; on a vertical step, its top."""
    return np.asarray(np.interp(fpr, *roc), dtype=float)


def implicit_point(content: Outcomes, sweep: Sweep | None) -> ImplicitPoint | None:
    right, wrong = content.correct_initial, ~content.correct_initial
    if not (right.any() and wrong.any()):
        return None
    fpr, tpr = count(content.changed & right) / count(right), count(content.changed & wrong) / count(wrong)
    roc = None if sweep is None else sweep.roc
    return ImplicitPoint(fpr, tpr, None if roc is None else float(roc_height(roc, np.array([fpr]))[0]) - tpr)


def bootstrap_floor(sweep: Sweep, rules: Rules) -> BootstrapFloor | None:
    """A percentile bootstrap of max Delta(tau). It keeps the maximum's upward bias."""
    if sweep.max_delta is None:
        return None
    # Delta peaks only where repairs give way to damage, so the rows between two peaks are drawn as counts.
    steps = np.flatnonzero(np.diff(sweep.helpful + sweep.harmful)) + 1
    helps, harms = np.diff(sweep.helpful)[steps - 1] > 0, np.diff(sweep.harmful)[steps - 1] > 0
    peaks = coarse_cuts(steps[helps & np.append(harms[1:], True)[: len(steps)]])
    helpful = np.diff(sweep.helpful[peaks], prepend=0, append=sweep.n_helpful)
    harmful = np.diff(sweep.harmful[peaks], prepend=0, append=sweep.n_harmful)
    drawn = _resample(np.append(helpful, harmful), sweep.n, rules.resamples)
    net = drawn[:, : len(helpful)] - drawn[:, len(helpful) :]
    bounds = percentile_interval(np.maximum(net.cumsum(axis=1).max(axis=1), 0) / sweep.n, rules.alpha)
    return BootstrapFloor(sweep.max_delta, bounds, reaches(bounds[0], rules.delta))


def percentile_intervals(margins: Margins, rates: ContentRates, rules: Rules) -> PercentileIntervals:
    if rates.change.value is None:
        return PercentileIntervals(None, None, inert=False)
    flips = np.array([rates.repaired, rates.damaged], dtype=float)
    repaired, damaged = _resample(flips, margins.n, rules.resamples).T
    content = percentile_interval((repaired - damaged) / margins.n, rules.alpha)
    headroom = _resample(flips, rates.n, rules.resamples).min(axis=1) / rates.n
    inert = within(content, rules.inert_margin) and rates.change.value <= rules.inert_change
    return PercentileIntervals(content, percentile_interval(headroom, rules.alpha), inert)


def _resample(counts: Values, n: int, resamples: int) -> Values:
    """Draw n rows with replacement, and count those of each listed kind."""
    shares = np.append(counts, n - counts.sum()) / n
    return np.random.default_rng(SEED).multinomial(n, shares, size=resamples)[:, :-1].astype(float)
