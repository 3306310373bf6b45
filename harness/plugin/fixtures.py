"""The fixtures that claims are written with. A cell is generated or loaded only when a test needs it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import pytest

from harness.errors import ClaimFalsified
from harness.plugin.run import RUN, Run
from harness.rules import Rules
from harness.tables import Finding
from harness.types import Arm

if TYPE_CHECKING:
    from harness.analysis.cell import CellAnalysis
    from harness.results import CellResult


@pytest.fixture(scope="session")
def run(pytestconfig: pytest.Config) -> Run:
    """The selected study and its workspace."""
    return pytestconfig.stash[RUN]


@pytest.fixture(scope="session")
def rules(run: Run) -> Rules:
    """The study's thresholds."""
    return run.study.rules


@pytest.fixture
def cell_result(request: pytest.FixtureRequest, run: Run) -> CellResult:
    """Each cell of the study, of every arm, with its graded rows."""
    return run.result(request.param)


@pytest.fixture
def pooled_result(request: pytest.FixtureRequest, run: Run) -> CellResult:
    """Each cell that C1-C3 speak of, with its graded rows."""
    return run.result(request.param)


@pytest.fixture
def cell(pooled_result: CellResult) -> CellAnalysis:
    """The analysis of each cell that C1-C3 speak of."""
    return pooled_result.analysis


@pytest.fixture(scope="session")
def arm(run: Run) -> Callable[..., list[CellAnalysis]]:
    """`arm("truncation")` gives the analyses of that arm's cells."""

    def analyses(*names: Arm) -> list[CellAnalysis]:
        return [run.result(cell).analysis for cell in run.study.cells if cell.arm in names]

    return analyses


@pytest.fixture(scope="session")
def pool(arm: Callable[..., list[CellAnalysis]]) -> list[CellAnalysis]:
    """The cells that C1-C3 are judged on, those that the gate excludes included."""
    return arm("main", "paraphrase")


@pytest.fixture
def judge(request: pytest.FixtureRequest, run: Run) -> Callable[[Finding], None]:
    """Passes a supported claim, skips an inconclusive one and fails a falsified one."""

    def pronounce(finding: Finding) -> None:
        run.results.add(finding)
        name = f"{finding.name}[{finding.cell}]" if finding.cell else finding.name
        if known := run.study.file.known.get(name):
            # Other cells or items may rightly give another verdict.
            strict = run.selection.is_full_study
            request.applymarker(pytest.mark.xfail(reason=known, raises=ClaimFalsified, strict=strict))
        if finding.verdict == "inconclusive":
            pytest.skip(f"{name} is inconclusive: {finding.reason}")
        if finding.verdict == "falsified":
            raise ClaimFalsified(
                f"{name} is falsified: {finding.reason}\nCriterion: {finding.criterion}\n"
                f'To keep this result on record, add "{name}" = "why" under [known] in {run.study.path.name}.'
            )

    return pronounce
