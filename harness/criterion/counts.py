"""Counts that keep a missing answer apart from a wrong one."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from harness.criterion.contract import RETRY, Form, Turns
from harness.tables import Table, percent

NO_VERDICT_ON_CAPACITY = "A zero does not rank models, and does not show that one cannot revise a criterion."


@dataclass(frozen=True)
class Coverage:
    """How far a model kept the contract, whatever its answers were."""

    calls: int
    retried: int
    invalid: int

    @classmethod
    def of(cls, stored: Iterable[Turns], form_of: Callable[[str], Form]) -> "Coverage":
        calls = [(turns, name) for turns in stored for name in turns if not name.endswith(RETRY)]
        return cls(
            calls=len(calls),
            retried=sum(name + RETRY in turns for turns, name in calls),
            invalid=sum(form_of(name).read(turns, name) is None for turns, name in calls),
        )


class Share(NamedTuple):
    """A count out of the answers that exist, beside the number that do not."""

    met: int
    scored: int
    missing: int

    @classmethod
    def of(cls, marks: Iterable[bool | None]) -> "Share":
        listed = list(marks)
        return cls(listed.count(True), len(listed) - listed.count(None), listed.count(None))

    @property
    def rate(self) -> float | None:
        return self.met / self.scored if self.scored else None

    def __str__(self) -> str:
        return f"{self.met}/{self.scored}" + (f" ({self.missing} missing)" if self.missing else "")


def coverage_table(title: str, groups: Mapping[str, Coverage]) -> Table:
    rows = [
        (name, str(each.calls), str(each.retried), str(each.invalid), percent(1 - each.invalid / each.calls))
        for name, each in groups.items()
    ]
    note = "Coverage is not performance. A backend that constrains output keeps the contract on every choice."
    return Table(title, ("Calls of", "Calls", "Retried", "Still invalid", "Coverage"), rows, [note])
