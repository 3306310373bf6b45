"""The end of a run: gather the workers' results, print the summary, write `--results`."""

import io
import pickle
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from harness.errors import HarnessError
from harness.plugin.comparisons import template_pairs
from harness.plugin.run import RUN, Run
from harness.report.folder import check_folder
from harness.tables import Table

if TYPE_CHECKING:
    from harness.report.contents import Material

_CHANNEL = "calibration_floor"
_CLOSING_LINE = pytest.StashKey[str]()


def pytest_sessionstart(session: pytest.Session) -> None:
    """A report that could not be saved stops the run before anything is generated."""
    if (folder := session.config.option.results) and not hasattr(session.config, "workerinput"):
        try:
            check_folder(Path(folder).expanduser())
        except HarnessError as error:
            raise pytest.UsageError(str(error)) from None


def pytest_sessionfinish(session: pytest.Session, exitstatus: int) -> None:
    config, run = session.config, session.config.stash[RUN]
    if (output := getattr(config, "workeroutput", None)) is not None:
        output[_CHANNEL] = pickle.dumps(run.results)
    elif config.option.results and not config.option.collectonly:
        folder = Path(config.option.results).expanduser()
        if exitstatus not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
            config.stash[_CLOSING_LINE] = f"{folder} is left as it was: the run was stopped or had no tests"
            return
        try:
            _write(run, folder)
            config.stash[_CLOSING_LINE] = f"Report: {folder / 'report.html'}"
        except (HarnessError, OSError) as error:
            config.stash[_CLOSING_LINE] = f"ERROR: the results were not written: {error}"
            session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.hookimpl(optionalhook=True)
def pytest_testnodedown(node: Any) -> None:
    if results := getattr(node, "workeroutput", {}).get(_CHANNEL):
        node.config.stash[RUN].results.merge(pickle.loads(results))


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter, config: pytest.Config) -> None:
    run = config.stash[RUN]
    if run.results.cells or run.results.findings or run.results.stopped:
        from rich.console import Console

        from harness.report.terminal import print_study

        page, width = io.StringIO(), config.get_terminal_writer().fullwidth
        print_study(
            Console(file=page, width=width, force_terminal=terminalreporter.hasmarkup), _material(run)
        )
        terminalreporter.section(f"study {run.study.name}")
        terminalreporter.write("".join(f"{line.rstrip()}\n" for line in page.getvalue().splitlines()))
    if line := config.stash.get(_CLOSING_LINE, None):
        terminalreporter.write_line(line)


def _material(run: Run) -> Material:
    from harness.report.contents import Material

    results, unfinished = run.results, len(run.results.stopped)
    return Material(
        f"Study {run.study.name}" + (f" (unfinished cells: {unfinished})" if unfinished else ""),
        [results.cells[cell.id] for cell in run.study.cells if cell.id in results.cells],
        [results.findings[key] for key in sorted(results.findings)],
        [table for _, tables in sorted(results.tables.items()) for table in tables],
        leading=[*_compared(run), *_unfinished(run)],
    )


def _compared(run: Run) -> list[Table]:
    if not (pairs := list(template_pairs(run))):
        return []
    from harness.report.verdict import comparison_table

    return [comparison_table(pairs)]


def _unfinished(run: Run) -> list[Table]:
    """No cause is given, since it can name a server or a folder, and a report gets passed on."""
    rows = [
        (cell, state, "its dev rows so far" if cell in run.results.cells else "nothing")
        for cell, state in sorted(run.results.stopped.items())
    ]
    note = "No claim that needs one of these cells was judged."
    return [Table("Unfinished cells", ("Cell", "State", "Shown"), rows, [note])] if rows else []


def _write(run: Run, folder: Path) -> None:
    from harness.report.write import write_results
    from harness.study.evaluate import with_downloaded_questions

    material, by_id = _material(run), {cell.id: cell for cell in run.study.cells}
    cells = [with_downloaded_questions(by_id[each.analysis.id], each) for each in material.cells]
    write_results(folder, replace(material, cells=cells))
