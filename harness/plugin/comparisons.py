"""Cells against each other, and the test that fails a run on a study's `fail_on`."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import pytest

from harness.errors import HarnessError
from harness.plugin.run import RUN, Run
from harness.study.cells import Cell

if TYPE_CHECKING:
    from harness.analysis.cell import CellAnalysis


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """The plugin adds this test itself, so that no test file or snapshot update can leave it out."""
    guarded: dict[Cell, pytest.Item] = {}
    for item in items:
        for cell in item.callspec.params.values() if hasattr(item, "callspec") else ():
            if isinstance(cell, Cell) and cell.fail_on:
                guarded.setdefault(cell, item)
    if guarded:
        parent = next(iter(guarded.values())).parent
        assert parent is not None
        check = partial(_check, config.stash[RUN], list(guarded))
        items.append(pytest.Function.from_parent(parent, name="test_fail_on", callobj=lambda: check()))


def _check(run: Run, cells: Sequence[Cell]) -> None:
    from harness.analysis.regression import conditions_met
    from harness.report.verdict import lead
    from harness.results.paired import between

    by_id, judged = {cell.id: cell for cell in run.study.cells}, []
    for cell in cells:
        try:
            result = run.result(cell)
            judged.append(
                (between(run.result(by_id[cell.baseline]), result) if cell.baseline else result).analysis
            )
        except HarnessError as error:  # a skip would keep the job green
            raise pytest.fail.Exception(f"`fail_on` cannot judge {cell.id}: {error}", pytrace=False) from None
    met = conditions_met(judged, {name for cell in cells for name in cell.fail_on})
    failures = [
        f"{analysis.id} fails on {', '.join(names)}. {' '.join(lead(analysis))}"
        for cell, analysis, found in zip(cells, judged, met, strict=True)
        if (names := [name for name in found if name in cell.fail_on])
    ]
    if failures:
        pytest.fail("\n".join(failures), pytrace=False)


def template_pairs(run: Run) -> Iterator[CellAnalysis]:
    """Each cell against its baseline, or else against the first template of its model and task."""
    results, firsts = run.results.cells, dict[tuple[str, str], str]()
    for cell in run.study.cells:
        if cell.id in results and cell.arm not in ("truncation", "ioe"):
            other = cell.baseline or firsts.setdefault((cell.model, cell.task), cell.id)
            if other != cell.id and other in results:
                from harness.results.paired import between

                yield between(results[other], results[cell.id]).analysis
