"""Would a confidence gate beat the better of NEVER and ALWAYS? A test, an estimate and an upper bound."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from harness.analysis.floor import reaches
from harness.analysis.intervals import SEED, critical_value, paired_estimate
from harness.analysis.sweep import ALWAYS, NEVER, Sweep
from harness.errors import InputError
from harness.outcomes import Flags, Values, as_flags, as_values, require_same_length, require_share

Indices = NDArray[np.intp]
Effects = NDArray[np.int32]  # +1 for a repair and -1 for damage; one line a flip, one column a resample

MANY_FLIPS = 1_500  # above this, thresholds are thinned and counts are drawn instead of rows
MOST_CUTS = 100
FOLDS = 10
REPEATS = 5
_CHUNK = 250_000  # array entries a batch: small enough to stay in the processor's cache


@dataclass(frozen=True)
class GatingResult:
    """Gains are over the better of NEVER and ALWAYS, as a share of the rows given."""

    pays: bool  # significant, and the estimate reaches delta
    gain: float  # cross-fitted, so it can be negative
    p_value: float  # corrected for choosing the threshold and the signal
    upper_bound: float | None  # on the true gain of the best gate
    in_sample_gain: float  # biased upward
    signal: str | None  # of the best gate on these rows; None where no gate beats both endpoints
    threshold: float  # revise below it; -inf is NEVER and +inf is ALWAYS
    n: int
    flips: int
    inconclusive: str | None = None  # why these rows cannot tell one gate from another


@dataclass(frozen=True, eq=False)
class _Ladder:
    """One signal's gates: each revises the first `cut` flips of `order`."""

    order: Indices
    cuts: Indices

    def net(self, effects: Effects) -> Effects:
        return effects[self.order].cumsum(axis=0, dtype=np.int32)[self.cuts - 1]


def gating_test(
    confidence: ArrayLike | Mapping[str, ArrayLike],
    correct_initial: ArrayLike,
    correct_final: ArrayLike,
    delta: float = 0.01,
    *,
    alpha: float = 0.05,
    resamples: int = 10_000,
) -> GatingResult:
    """Whether revising only the less confident answers pays. Pass rows that are readable on both sides.

    `confidence` is one signal or a mapping of several; higher is more confident. A row whose confidence is
    None or NaN keeps its answer.
    """
    given = confidence if isinstance(confidence, Mapping) else {"confidence": confidence}
    signals = {name: as_values(name, values) for name, values in given.items()}
    before, after = as_flags("correct_initial", correct_initial), as_flags("correct_final", correct_final)
    require_same_length({**signals, "correct_initial": before, "correct_final": after})
    require_share("delta", delta)
    if not signals or not 0 < alpha < 1 or resamples < 1:
        raise InputError("gating_test needs a signal, an alpha between 0 and 1, and at least one resample")

    sweeps = {name: Sweep.of(values, before, after) for name, values in signals.items()}
    best = max(sweeps, key=lambda name: sweeps[name].max_gain or 0.0)
    in_sample = sweeps[best].max_gain or 0.0
    effects, ladders = _flips(list(signals.values()), before, after)
    gain = _cross_fitted(effects, ladders) / len(before) if ladders else 0.0
    p_value = _permutation_p(effects, ladders, resamples) if in_sample else 1.0
    endpoint = ALWAYS if effects.sum() > 0 else NEVER
    return GatingResult(
        pays=p_value <= alpha and reaches(gain, delta),
        gain=gain,
        p_value=p_value,
        upper_bound=max(_upper_bound(sweep, alpha) for sweep in sweeps.values()) if len(before) else None,
        in_sample_gain=in_sample,
        signal=best if in_sample else None,
        threshold=float(sweeps[best].thresholds[sweeps[best].delta.argmax()]) if in_sample else endpoint,
        n=len(before),
        flips=len(effects),
        inconclusive=_why_inconclusive(list(sweeps.values())),
    )


def coarse_cuts(cuts: Indices) -> Indices:
    """At most MOST_CUTS of them, evenly spaced and ending with the last."""
    if len(cuts) <= MOST_CUTS:
        return cuts
    return cuts[np.linspace(0, len(cuts) - 1, MOST_CUTS + 1).round().astype(np.intp)[1:]]


def _flips(signals: Sequence[Values], before: Flags, after: Flags) -> tuple[Effects, list[_Ladder]]:
    """Only the rows whose correctness changed bear on any gate's gain."""
    rows = np.flatnonzero(before != after)
    # A fixed order, so that shuffling the input changes no result.
    rows = rows[np.lexsort([after[rows], *(values[rows] for values in signals)])]
    ladders = []
    for values in signals:
        order = np.argsort(values[rows], kind="stable")[: np.count_nonzero(~np.isnan(values[rows]))]
        if len(order):
            ranked = values[rows[order]]
            cuts = np.append(np.flatnonzero(ranked[1:] != ranked[:-1]) + 1, len(order))
            ladders.append(_Ladder(order, coarse_cuts(cuts) if len(rows) > MANY_FLIPS else cuts))
    return np.where(after[rows], 1, -1).astype(np.int32)[:, None], ladders


def _permutation_p(effects: Effects, ladders: Sequence[_Ladder], resamples: int) -> float:
    """Shuffle outcomes among the flips. The endpoints do not move, so the best net count is the statistic."""
    rng = np.random.default_rng(SEED)
    if len(effects) > MANY_FLIPS:
        # Counts cannot be drawn for several signals jointly, so Bonferroni corrects for the choice.
        return min(1.0, len(ladders) * min(_counted_p(effects, each, resamples) for each in ladders))
    observed = max(ladder.net(effects).max() for ladder in ladders)
    as_good, batch = 0, _CHUNK // len(effects)
    for start in range(0, resamples, batch):
        shuffled = rng.permuted(np.tile(effects.T, (min(batch, resamples - start), 1)), axis=1).T.copy()
        best = np.max([ladder.net(shuffled).max(axis=0) for ladder in ladders], axis=0)
        as_good += int(np.count_nonzero(best >= observed))
    return (1 + as_good) / (1 + resamples)


def _counted_p(effects: Effects, ladder: _Ladder, resamples: int) -> float:
    """The same shuffle for one signal, drawn as the number of repairs between each two cuts."""
    sizes = np.diff(ladder.cuts, prepend=0, append=len(effects))
    repairs = np.random.default_rng(SEED).multivariate_hypergeometric(
        sizes, int(np.count_nonzero(effects > 0)), size=resamples
    )
    best = (2 * repairs - sizes)[:, :-1].cumsum(axis=1).max(axis=1)
    return (1 + int(np.count_nonzero(best >= ladder.net(effects).max()))) / (1 + resamples)


def _cross_fitted(effects: Effects, ladders: Sequence[_Ladder]) -> float:
    """Rows gained over the better endpoint when each fold's signal and threshold are chosen on the others."""
    rng = np.random.default_rng(SEED)

    def every_gate(part: Effects) -> Effects:
        always = part.sum(axis=0, keepdims=True, dtype=np.int32)
        return np.concatenate([0 * always, *(ladder.net(part) for ladder in ladders), always])

    repeats = 1 if len(effects) > MANY_FLIPS else REPEATS
    fold_of = [rng.permutation(len(effects))[:, None] % FOLDS for _ in range(repeats)]
    in_fold = np.hstack([folds == np.arange(FOLDS) for folds in fold_of])
    held_out = every_gate(np.multiply(effects, in_fold, dtype=np.int32))
    training = every_gate(effects) - held_out
    # Gates that the training folds cannot tell apart are averaged, so that their order favours none.
    chosen = training == training.max(axis=0)
    net = float(((held_out * chosen).sum(axis=0) / chosen.sum(axis=0)).sum()) / repeats
    return net - max(0, int(effects.sum()))


def _upper_bound(sweep: Sweep, alpha: float) -> float:
    """The truly best gate is among these, so the largest of their bounds covers it with no correction."""

    def upper(gained: Values, lost: Values) -> Values:
        centre, error = paired_estimate(gained, lost, sweep.n)
        return centre + critical_value(alpha) * error

    over_never = upper(sweep.helpful, sweep.harmful)
    over_always = upper(sweep.n_harmful - sweep.harmful, sweep.n_helpful - sweep.helpful)
    return float(np.clip(np.minimum(over_never, over_always).max(), 0, 0.5))  # an oracle gains at most half


def _why_inconclusive(sweeps: Sequence[Sweep]) -> str | None:
    first = sweeps[0]
    if not first.n:
        return "there are no rows"
    if not (first.n_helpful or first.n_harmful):
        return "no answer changed its correctness"
    if all(len(sweep.thresholds) - 1 + (sweep.n_known < sweep.n) < 2 for sweep in sweeps):
        return "no signal varies"
    return None
