"""A cell's graded rows beside their analysis: what snapshots, the summary and the report are made from."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.analysis.cell import CellAnalysis
from harness.types import GradedRow


@dataclass(frozen=True)
class CellResult:
    analysis: CellAnalysis
    rows: Sequence[GradedRow]  # under the headline extractor, in the order of the outcomes
    notes: Sequence[str] = ()  # what a reader must know: design warnings, rows left out, "exploratory"
    edited: Sequence[str] = ()  # ids of the items that are not as they were sealed
