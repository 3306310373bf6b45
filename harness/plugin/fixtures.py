"""The fixtures that claims are written with, and one test for each cell. A cell loads only when needed."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from harness.criterion.spec import CriterionSpec
from harness.errors import ClaimFalsified, HarnessError
from harness.plugin.run import RUN, Run
from harness.rules import Rules
from harness.tables import Finding
from harness.types import Arm


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    study = metafunc.config.stash[RUN].study
    for fixture, cells in (
        ("cell_result", study.cells),
        ("pooled_result", [c for c in study.cells if c.pooled]),
    ):
        if fixture in metafunc.fixturenames and cells:
            metafunc.parametrize(fixture, cells, ids=[cell.id for cell in cells], indirect=True)
    if "criterion_model" in metafunc.fixturenames and study.criterion and study.criterion.models:
        metafunc.parametrize("criterion_model", study.criterion.models)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    study = config.stash[RUN].study
    absent = set()
    if not study.cells:
        absent |= {"cell_result", "arm"}
    if not any(cell.pooled for cell in study.cells):
        absent.add("pooled_result")
    if not (study.criterion and study.criterion.models):
        absent.add("criterion_model")
    needless = {item for item in items if not absent.isdisjoint(getattr(item, "fixturenames", ()))}
    config.hook.pytest_deselected(items=list(needless))
    items[:] = [item for item in items if item not in needless]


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


@pytest.fixture(scope="session")
def criterion_finding(run: Run) -> Callable[[str, str], Finding]:
    """`criterion_finding("0.4", model)` records or replays that version once, and scores it."""
    outcomes: dict[tuple[str, str], Finding | HarnessError] = {}

    def finding(version: str, model: str) -> Finding:
        if (version, model) not in outcomes:
            try:
                outcomes[version, model] = {"0.1": _cmb01, "0.4": _cmb04}[version](run, model)
            except HarnessError as error:
                outcomes[version, model] = run.as_reported(
                    model, error
                )  # so that each later test does not try again
        outcome = outcomes[version, model]
        if isinstance(outcome, HarnessError):
            raise outcome
        return outcome

    return finding


def _cmb01(run: Run, model: str) -> Finding:
    from harness.criterion.cmb01.cases import all_cases
    from harness.criterion.cmb01.findings import model_finding
    from harness.criterion.recorded import record_cases

    own = _spec(run).cases
    cases = all_cases(run.study.folder / Path(own).expanduser() if own else None)
    return model_finding(model, record_cases(run.workspace, model, run.study.models[model], cases))


def _cmb04(run: Run, model: str) -> Finding:
    from harness.criterion.cmb04.findings import model_finding
    from harness.criterion.recorded import record_families

    dev_only = run.selection.dev_only
    scores = record_families(run.workspace, model, run.study.models[model], _spec(run), dev_only=dev_only)
    return model_finding(f"{model}.dev" if dev_only else model, scores)


def _spec(run: Run) -> CriterionSpec:
    return run.study.criterion or CriterionSpec()
