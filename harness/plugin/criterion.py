"""Fixtures for the criterion-revision claims. The benchmark itself loads on first use."""

from collections.abc import Callable
from pathlib import Path

import pytest

from harness.criterion.spec import CriterionSpec
from harness.errors import HarnessError
from harness.plugin.run import Run
from harness.tables import Finding


@pytest.fixture(scope="session")
def criterion_finding(run: Run) -> Callable[[str, str], Finding]:
    """`criterion_finding("0.4", model)` records or replays that version once, and scores it."""
    outcomes: dict[tuple[str, str], Finding | HarnessError] = {}

    def finding(version: str, model: str) -> Finding:
        if (version, model) not in outcomes:
            try:
                outcomes[version, model] = {"0.1": _cmb01, "0.4": _cmb04}[version](run, model)
            except HarnessError as error:
                outcomes[version, model] = error  # so that each later test does not try again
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
