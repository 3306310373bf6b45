"""What one pytest process knows: the study, and the results that its tests have asked for so far."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import pytest

from harness.errors import BackendError, HarnessError, NotRecorded, StoreError
from harness.store.runner import Workspace
from harness.study.cells import Cell, LiveCell
from harness.study.load import Study
from harness.study.selection import Selection
from harness.tables import Finding, Table

if TYPE_CHECKING:
    from harness.results import CellResult


@dataclass
class Results:
    """Keyed, so that the workers' results merge into the same whole in any order."""

    cells: dict[str, CellResult] = field(default_factory=dict)
    findings: dict[tuple[str, str], Finding] = field(default_factory=dict)
    tables: dict[str, list[Table]] = field(default_factory=dict)  # by test
    stopped: dict[str, str] = field(default_factory=dict)  # what became of each cell that raised

    def add(self, finding: Finding) -> None:
        self.findings[finding.name, finding.cell or ""] = finding

    def merge(self, other: Results) -> None:
        self.cells |= other.cells
        self.findings |= other.findings
        self.tables |= other.tables
        self.stopped |= other.stopped


@dataclass
class Run:
    study: Study
    selection: Selection
    workspace: Workspace
    results: Results = field(default_factory=Results)
    _failures: dict[str, HarnessError] = field(default_factory=dict)

    def result(self, cell: Cell) -> CellResult:
        """Generated or loaded on first use. A failure is not tried again by each later test."""
        from harness.study.evaluate import Evaluator

        if cell.id in self._failures:
            raise self._failures[cell.id]
        if cell.id not in self.results.cells:
            evaluator = Evaluator(
                self.study, self.workspace, self.selection.dev_only, self.selection.until_settled
            )
            try:
                self.results.cells[cell.id] = evaluator.result(cell)
            except HarnessError as error:
                self._failures[cell.id] = (
                    self.as_reported(cell.id, error) if isinstance(cell, LiveCell) else error
                )
                self.results.stopped[cell.id] = "not recorded" if isinstance(error, NotRecorded) else "failed"
                if isinstance(cell, LiveCell) and isinstance(error, BackendError | NotRecorded):
                    with suppress(HarnessError):
                        if partial := evaluator.partial(cell):
                            self.results.cells[cell.id] = partial
                raise self._failures[cell.id] from None
        return self.results.cells[cell.id]

    def as_reported(self, name: str, error: HarnessError) -> HarnessError:
        """A recording that a snapshot rests on must not go missing quietly. `name` is in the tests' ids."""
        snapshots = self.study.snapshots.glob(f"*/*[[]{name}[]].md")
        if isinstance(error, NotRecorded) and not self.selection.is_resized and any(snapshots):
            return StoreError(
                f"{self.workspace.recordings}: {error}, but it has a snapshot; restore the recording, "
                "or make it by running without --offline"
            )
        return error


RUN = pytest.StashKey[Run]()
