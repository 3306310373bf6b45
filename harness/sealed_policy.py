"""The choice that a cell's seal freezes: a threshold on one signal, picked on dev."""

from collections.abc import Callable, Sequence

from harness.analysis.policy import choose_threshold
from harness.digest import digest
from harness.outcomes import FrozenPolicy, Outcomes
from harness.rules import Rules
from harness.store.schema import Json, Row, Seal


class PolicyChoice:
    def __init__(self, rules: Rules, grading: Json, grade: Callable[[Sequence[Row]], Outcomes]) -> None:
        self._rules = rules
        self._method = {"signal": rules.policy_signal, "step": rules.policy_step, **grading}
        self._grade = grade

    def choose(self, dev: Sequence[Row]) -> Json:
        outcomes = self._grade(dev)
        threshold = choose_threshold(outcomes, self._rules)
        return {
            "method": self._method,
            "threshold": None if threshold is None else repr(float(threshold)),  # JSON has no infinity
            "dev_grades": _grades_digest(outcomes),
        }

    def frozen(self, seal: Seal, recorded: Sequence[Row], shown: Sequence[Row]) -> FrozenPolicy:
        """The sealed threshold, with whatever has changed since it was frozen."""
        dev = [row for row in sorted(recorded, key=lambda row: row.key) if row.split == "dev"]
        dev = [row for row in dev if row.key in seal.frozen]
        choice, caveats = seal.choice, [f"post hoc: {seal.post_hoc}"] if seal.post_hoc else []
        if changed := [name for name, value in self._method.items() if choice["method"].get(name) != value]:
            choice = self.choose(dev)
            caveats.append(f"post hoc: {', '.join(changed)} changed after the holdout was opened")
        elif _grades_digest(self._grade(dev)) != choice["dev_grades"]:
            caveats.append("dev grades have changed since the freeze; the frozen threshold is kept")
        if added := sum(row.key not in seal.frozen for row in shown):
            caveats.append(f"{added} items were added after the freeze; the frozen threshold is kept")
        threshold = None if choice["threshold"] is None else float(choice["threshold"])
        return FrozenPolicy(self._rules.policy_signal, threshold, caveats)


def _grades_digest(dev: Outcomes) -> str:
    return digest((dev.correct_initial.tolist(), dev.correct_final.tolist()))
