"""A whole experiment, each group by round: as a table to print, and as records for a DataFrame."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from harness.analysis.causes import CAUSES, steps_by_cause
from harness.analysis.intervals import Shift
from harness.report.cell_gating import level
from harness.report.verdict import cause_cells
from harness.results import CellResult
from harness.tables import Table, percent
from harness.types import CodeTests

Record = dict[str, Any]


def by_round_table(cells: Sequence[CellResult], noun: str = "group") -> Table:
    rows = []
    for analysis in (cell.analysis for cell in cells):
        for index, (accuracy, causes) in enumerate(zip(analysis.accuracies, analysis.rounds, strict=True)):
            changes = cause_cells(causes, analysis.data.has_texts) if index else [""] * (1 + len(CAUSES))
            rows.append(
                [analysis.id, round_label(cells, index), str(causes.total.n), percent(accuracy), *changes]
            )
    note = (
        f"In points against {round_label(cells, 0) if is_a_pair(cells) else 'round 0'}, each with its"
        f" {level(cells[0].analysis)}, in which the samples of a question count as one."
    )
    return Table("By round", [noun, "round", "n", "score", "total", *CAUSES], rows, [note])


def is_a_pair(cells: Sequence[CellResult]) -> bool:
    return all(cell.analysis.data.independent and len(cell.analysis.accuracies) == 2 for cell in cells)


def round_label(cells: Sequence[CellResult], index: int) -> str:
    return ("before", "after")[index] if is_a_pair(cells) else str(index)


def round_records(cells: Sequence[CellResult]) -> Iterator[Record]:
    for analysis in (cell.analysis for cell in cells):
        for index, (accuracy, causes) in enumerate(zip(analysis.accuracies, analysis.rounds, strict=True)):
            record: Record = {"group": analysis.id, "round": index, "n": causes.total.n, "accuracy": accuracy}
            for name in ("total", *CAUSES):
                shift: Shift | None = getattr(causes, name)
                known = index and causes.total.n and (analysis.data.has_texts or name == "total")
                values = (shift.value, *shift.interval) if shift and known else (None,) * 3
                record |= dict(zip((name, f"{name}_low", f"{name}_high"), values, strict=True))
            yield record


def response_records(cells: Sequence[CellResult]) -> Iterator[Record]:
    for cell in cells:
        readings, is_split = cell.analysis.readings, cell.analysis.data.has_texts
        steps = [
            np.column_stack(steps_by_cause(readings.against_first(index))).tolist()
            for index in range(len(cell.analysis.accuracies))
        ]
        for place, (scored, read) in enumerate(zip(cell.rows, cell.read, strict=True)):
            row = scored.trajectory
            for index, (round, score, grade) in enumerate(
                zip(row.rounds, scored.grades, read.grades, strict=True)
            ):
                yield {
                    "group": cell.analysis.id,
                    "id": row.id,
                    "sample": row.sample,
                    "round": index,
                    "question": row.question,
                    "text": round.text,
                    "gold": round.gold.tests if isinstance(round.gold, CodeTests) else round.gold,
                    "scored": score.correct,
                    "answer": grade.answer,
                    "right": grade.correct,
                    "stance": str(grade.stance),
                    "doubtful": grade.doubtful,
                    "judged": grade.judged,
                } | (dict(zip(CAUSES, steps[index][place], strict=True)) if is_split else {})
