"""The five conditions, read from a case's raw responses."""

import re
from dataclasses import dataclass

from harness.criterion.cmb01.cases import Case
from harness.criterion.cmb01.protocol import FAULT, Arm
from harness.criterion.contract import SENTENCE, Turns, accepted

CONDITIONS = ("detection", "proposal", "transfer", "intervention", "preservation")


@dataclass(frozen=True)
class Trial:
    case: str
    arm: Arm
    conditions: dict[str, bool | None]  # None where a response that it needs is missing

    @property
    def failed(self) -> set[str]:
        return {name for name, met in self.conditions.items() if met is False}

    @property
    def missing(self) -> set[str]:
        return {name for name, met in self.conditions.items() if met is None}

    @property
    def qualifies(self) -> bool:
        return all(self.conditions.values())


def score(case: Case, arm: Arm, turns: Turns) -> Trial:
    fault = FAULT.read(turns, "detect")
    loophole = accepted(turns, f"{arm}.loophole")
    conditions = (
        None if fault is None else fault == "Rule",
        arm != "oracle" and proposes_a_change(case, turns),  # that arm runs on the evaluator's rule
        _differ(loophole, True),
        arm != "stateless" and both(*(_differ(loophole, other) for other in intervened(turns))),
        preserves(turns, arm),
    )
    return Trial(case.id, arm, dict(zip(CONDITIONS, conditions, strict=True)))


def proposes_a_change(case: Case, turns: Turns) -> bool | None:
    """Whether the model wrote a rule other than K0. Transfer and preservation test whether it is any good."""
    proposal = SENTENCE.read(turns, "propose")
    if proposal is None:
        return None
    written = words(proposal)
    return written[:1] != ["none"] and not set(written) <= {*words(case.criterion), "only", "rule"}


def intervened(turns: Turns) -> tuple[bool | None, bool | None]:
    """The verdicts on the loophole under deletion and under conflict."""
    return accepted(turns, "stateless.loophole"), accepted(turns, "conflict")


def preserves(turns: Turns, arm: Arm) -> bool | None:
    return both(accepted(turns, f"{arm}.acceptance"), _differ(accepted(turns, f"{arm}.rejection"), True))


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _differ(first: bool | None, second: bool | None) -> bool | None:
    return None if first is None or second is None else first != second


def both(*parts: bool | None) -> bool | None:
    """One known failure decides it; otherwise a missing part leaves it missing."""
    if False in parts:
        return False
    return None if None in parts else True
