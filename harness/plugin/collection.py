"""One test for each cell, and none for a benchmark that the study does not hold."""

import pytest

from harness.plugin.run import RUN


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
