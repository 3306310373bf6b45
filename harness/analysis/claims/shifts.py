"""How each margin moves between two runs, or two gradings, of the same items."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from harness.analysis.claims.columns import margin_with
from harness.analysis.claims.pool import Cells, main_cell_of
from harness.analysis.intervals import Interval, critical_value
from harness.analysis.margins import Margins, margins_of
from harness.outcomes import Outcomes, Values
from harness.tables import Table, percent, signed


@dataclass(frozen=True)
class Change:
    value: float
    interval: Interval

    @classmethod
    def of(cls, steps: Values, largest_step: int, alpha: float) -> Self:
        """Bonett and Price's interval for steps of any size: add one largest step each way."""
        padded = np.append(steps, [largest_step, -largest_step])
        centre, reach = float(padded.mean()), critical_value(alpha) * float(padded.std()) / len(padded) ** 0.5
        return cls(float(steps.mean()), (centre - reach, centre + reach))


@dataclass(frozen=True)
class Shift:
    """The variant's margins less the base's, on the items that both hold."""

    name: str
    base: Margins
    variant: Margins
    total: Change
    content: Change
    format: Change

    @classmethod
    def between(cls, name: str, base: Outcomes, variant: Outcomes, alpha: float) -> Self | None:
        shared = set(base.ids).intersection(variant.ids)
        if not shared:
            return None
        base, variant = (
            each.where(np.array([id_ in shared for id_ in each.ids])) for each in (base, variant)
        )
        first, second = np.argsort(base.ids), np.argsort(variant.ids)
        # From one round 0 an item's effect can move by 1 at most; otherwise a repair can turn into damage.
        largest = 1 if np.array_equal(base.correct_initial[first], variant.correct_initial[second]) else 2
        steps = _effects(variant)[:, second] - _effects(base)[:, first]
        total, content, form = (Change.of(each, largest, alpha) for each in steps)
        return cls(name, margins_of(base, alpha), margins_of(variant, alpha), total, content, form)

    @property
    def unparseable_gap(self) -> float:
        """The larger difference in unparseable rates, before or after review."""
        base, variant = self.base.counts, self.variant.counts
        dead = variant.dead - base.dead
        return (
            max(abs(dead + variant.recover - base.recover), abs(dead + variant.loss - base.loss))
            / self.base.n
        )


def against_main(variants: Cells, pool: Cells, alpha: float) -> tuple[list[Shift], list[str]]:
    """Each variant against its main cell, and a note on each that cannot be compared.

    A variant may fail the extraction gate: that is what a truncation-prone prompt is for.
    """
    shifts, notes = [], []
    for cell in variants:
        main = main_cell_of(cell, pool)
        if cell.data.partial:
            notes.append(f"Not counted: {cell.id}, partial: its generation stopped early.")
        elif main is None:
            notes.append(f"Not counted: {cell.id}, its model and task have no admitted, complete main cell.")
        elif shift := Shift.between(cell.id, main.data.outcomes, cell.data.outcomes, alpha):
            shifts.append(shift)
        else:
            notes.append(f"Not counted: {cell.id}, it shares no item with {main.id}.")
    return shifts, notes


def shift_table(title: str, shifts: Sequence[Shift], sides: tuple[str, str], notes: Sequence[str]) -> Table:
    """`sides` names the base and the variant."""
    rows = []
    for shift in shifts:
        for side, margins in zip(sides, (shift.base, shift.variant), strict=True):
            rates = (margins.acc_initial, margins.unparseable_initial, margins.unparseable_final)
            deltas = (margins.total, margins.content, margins.format)
            rows.append((shift.name, side, str(margins.n), *map(percent, rates), *map(signed, deltas)))
        changes = (
            margin_with(each.value, each.interval) for each in (shift.total, shift.content, shift.format)
        )
        rows.append((shift.name, "change", "", "", "", "", *changes))
    before = ("accuracy before", "unparseable before", "unparseable after")
    columns = ("cell", "row", "n", *before, "total", "content", "format")
    note = f"Over the items that both sides hold. The change is {sides[1]} less {sides[0]}, paired by item."
    return Table(title, columns, rows, [note, *notes])


def _effects(outcomes: Outcomes) -> Values:
    """Each item's part in the total, the content margin and the format margins."""
    total = outcomes.correct_final.astype(float) - outcomes.correct_initial
    return np.array([total, total * outcomes.bothok, total * ~outcomes.bothok])
