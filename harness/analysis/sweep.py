"""Every gate that one signal offers: Delta(tau), its identity and the ROC (paper, 3.2)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from harness.analysis.intervals import count
from harness.outcomes import Flags, Values

NEVER = -np.inf
ALWAYS = np.inf


def triggered(confidence: Values, threshold: float) -> Flags:
    """The rows that a gate revises. One with no confidence keeps its answer; ALWAYS reads no confidence."""
    return np.ones(len(confidence), dtype=bool) if threshold == ALWAYS else confidence < threshold


@dataclass(frozen=True, eq=False)
class Sweep:
    """Running counts of the rows whose confidence is below each threshold.

    There is one threshold for each distinct confidence and one above them all, so ties are never split.
    """

    thresholds: Values
    wrong: Values  # initially
    right: Values
    helpful: Values
    harmful: Values
    # The totals include the rows that have no confidence.
    n: int
    n_right: int
    n_helpful: int
    n_harmful: int

    @classmethod
    def of(cls, confidence: Values, correct_initial: Flags, correct_final: Flags) -> Self:
        known = ~np.isnan(confidence)
        levels, level_of = np.unique(confidence[known], return_inverse=True)
        helpful, harmful = ~correct_initial & correct_final, correct_initial & ~correct_final

        def running(flags: Flags) -> Values:
            return np.append(0.0, np.bincount(level_of[flags[known]], minlength=len(levels)).cumsum())

        return cls(
            np.append(levels, np.nextafter(levels[-1], np.inf) if len(levels) else NEVER),
            running(~correct_initial),
            running(correct_initial),
            running(helpful),
            running(harmful),
            n=len(confidence),
            n_right=count(correct_initial),
            n_helpful=count(helpful),
            n_harmful=count(harmful),
        )

    @property
    def n_known(self) -> int:
        return int(self.wrong[-1] + self.right[-1])

    @property
    def trigger_rate(self) -> Values:
        return _ratio(self.wrong + self.right, self.n)

    @property
    def delta(self) -> Values:
        """Delta(tau), as helpful minus harmful."""
        return _ratio(self.helpful - self.harmful, self.n)

    @property
    def identity(self) -> Values:
        """Delta(tau), as (1 - acc0) TPR r - acc0 FPR d."""
        acc0 = self.n_right / max(self.n, 1)
        tpr, fpr = _ratio(self.wrong, self.n - self.n_right), _ratio(self.right, self.n_right)
        repair, damage = _ratio(self.helpful, self.wrong), _ratio(self.harmful, self.right)
        return (1 - acc0) * tpr * repair - acc0 * fpr * damage

    @property
    def max_delta(self) -> float | None:
        """Over every threshold, NEVER and ALWAYS included. A maximum is biased upward."""
        return max(float(self.delta.max()), (self.n_helpful - self.n_harmful) / self.n) if self.n else None

    @property
    def max_gain(self) -> float | None:
        """`max_delta` over the better of NEVER and ALWAYS."""
        best = self.max_delta
        return None if best is None else best - max(0, self.n_helpful - self.n_harmful) / self.n

    @property
    def roc(self) -> tuple[Values, Values] | None:
        """(FPR, TPR) of flagging wrong answers, over the rows that have a confidence."""
        if not (self.wrong[-1] and self.right[-1]):
            return None
        return self.right / self.right[-1], self.wrong / self.wrong[-1]

    @property
    def auroc(self) -> float | None:
        """The chance that a wrong answer is less confident than a right one. A tie counts half."""
        if self.roc is None:
            return None
        # Summed in whole counts, so that equal rankings give equal areas to the last bit.
        return float(np.trapezoid(self.wrong, self.right) / (self.wrong[-1] * self.right[-1]))


def _ratio(part: Values, whole: Values | int) -> Values:
    return np.asarray(part / np.maximum(whole, 1))  # an empty whole has an empty part
