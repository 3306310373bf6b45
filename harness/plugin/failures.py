"""Errors meant for the user are shown as their message, with no traceback."""

import shlex
from collections.abc import Generator

import pytest

from harness.errors import ClaimFalsified, HarnessError, NotRecorded


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    error = call.excinfo.value if call.excinfo else None
    if not report.failed or "run" not in getattr(item, "fixturenames", ()):
        return report
    if isinstance(error, NotRecorded):
        arguments = [each for each in _arguments(item.config) if each != "--offline"]
        report.outcome = "skipped"
        report.longrepr = (str(item.path), 0, f"{error}; `{shlex.join(['pytest', *arguments])}` makes it")
    elif isinstance(error, HarnessError | ClaimFalsified):
        report.longrepr = str(error)
    return report


def _arguments(config: pytest.Config) -> list[str]:
    worker = getattr(config, "workerinput", None)
    return list(worker["mainargv"][1:] if worker else config.invocation_params.args)
