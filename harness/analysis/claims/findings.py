"""How a deciding rule becomes a finding, and how findings add up to a claim."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from harness.tables import Finding, Table, Verdict


@dataclass(frozen=True)
class Rule:
    name: str
    criterion: str
    tables: Sequence[Table] = ()
    cell: str | None = None

    def inconclusive(self, reason: str) -> Finding:
        return self.decide(reason, supported=False, falsified=False)

    def decide(self, reason: str, *, supported: bool, falsified: bool) -> Finding:
        """Where both criteria are met, the claim is falsified."""
        verdict: Verdict = "falsified" if falsified else "supported" if supported else "inconclusive"
        return Finding(self.name, verdict, reason, self.criterion, self.tables, self.cell)


def overall(name: str, parts: Sequence[Finding], tables: Sequence[Table] = ()) -> Finding:
    criterion = "supported if every part is; falsified if any part is"
    rows = [(part.name, part.verdict, part.reason) for part in parts]
    summary = Table(f"The parts of {name}", ("part", "verdict", "reason"), rows)
    names = {
        verdict: [part.name for part in parts if part.verdict == verdict]
        for verdict in ("falsified", "inconclusive", "supported")
    }
    return Rule(name, criterion, (summary, *tables)).decide(
        "; ".join(f"{verdict}: {', '.join(each)}" for verdict, each in names.items() if each),
        supported=len(names["supported"]) == len(parts) > 0,
        falsified=bool(names["falsified"]),
    )


def verdicts_by_cell(title: str, findings: Iterable[Finding]) -> Table:
    rows = [(finding.cell or "", finding.verdict, finding.reason) for finding in findings]
    return Table(title, ("cell", "verdict", "reason"), rows)
