"""`--plan`, the caps on what a run may spend, and the account of it that ends the run."""

import io
import tempfile
from argparse import ArgumentTypeError
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from harness.errors import HarnessError
from harness.plugin.run import RUN, Run
from harness.store.spending import Budget, dollars, total
from harness.study.cells import Cell, LiveCell
from harness.tables import Table

if TYPE_CHECKING:
    from harness.study.plan import Plan

_CHANNEL = "calibration_floor_account"
_PLAN = pytest.StashKey[Table]()
_EVERY_CELL = {"arm", "pool"}  # fixtures that may ask for any cell


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("calibration-floor").addoption
    add(
        "--plan",
        action="store_true",
        help="show the calls, tokens and cost of what is unrecorded; run nothing",
    )
    add("--max-cost", type=_positive(float), metavar="USD", help="stop, resumably, before spending more")
    add("--max-total-tokens", type=_positive(int), metavar="N", help="the same, in prompt and reply tokens")


def _positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < (value := kind(text.removeprefix("$"))) < inf:
            raise ArgumentTypeError(f"must be above 0, not {text}")
        return value

    return number


def pytest_configure(config: pytest.Config) -> None:
    option, run = config.option, config.stash[RUN]
    if option.plan:
        option.dist, option.results, option.update_snapshots = "no", None, False
    shared = getattr(config, "workerinput", {}).get(_CHANNEL)
    if not shared and getattr(option, "dist", "no") != "no":
        folder = tempfile.TemporaryDirectory(prefix="calfloor-")
        config.add_cleanup(folder.cleanup)
        shared = Path(folder.name, "account.json")
    budget = Budget(option.max_cost, option.max_total_tokens, shared and Path(shared))
    run.workspace = replace(run.workspace, budget=budget)
    if option.max_cost is None or option.offline:
        return
    try:
        for cell in run.study.cells:
            helpers = [run.study.models[name] for name in (cell.settings.critic, cell.settings.judge) if name]
            for spec in [cell.spec] * isinstance(cell, LiveCell) + helpers:
                budget.price(spec)
    except HarnessError as error:
        raise pytest.UsageError(str(error)) from None


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput[_CHANNEL] = str(node.config.stash[RUN].workspace.budget.file)


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session: pytest.Session) -> bool | None:
    config = session.config
    if not config.option.plan or session.testsfailed:
        return None
    from harness.study.evaluate import Evaluator
    from harness.study.plan import Planner

    run = config.stash[RUN]
    planner = Planner(Evaluator(run.study, run.workspace, run.selection.dev_only))
    try:
        plans = [planner.plan(cell) for cell in _cells_of(session.items, run)]
    except HarnessError as error:
        raise pytest.UsageError(str(error)) from None
    has_criterion = any("criterion_model" in getattr(item, "fixturenames", ()) for item in session.items)
    notes = ["The criterion benchmark is not included, though caps count it."] if has_criterion else []
    if any(cell.settings.judge for cell in run.study.cells):
        notes.append("A judge is counted only for the rows that are not yet recorded.")
    config.stash[_PLAN] = _plan_table(plans, notes)
    return True


def _cells_of(items: Sequence[pytest.Item], run: Run) -> list[LiveCell]:
    values = [
        value for item in items for value in getattr(getattr(item, "callspec", None), "params", {}).values()
    ]
    named = {value.id for value in values if isinstance(value, Cell)}
    every = any(_EVERY_CELL.intersection(getattr(item, "fixturenames", ())) for item in items)
    return [cell for cell in run.study.cells if isinstance(cell, LiveCell) and (every or cell.id in named)]


@pytest.hookimpl(wrapper=True)
def pytest_terminal_summary(
    terminalreporter: pytest.TerminalReporter, config: pytest.Config
) -> Iterator[None]:
    yield
    if table := config.stash.get(_PLAN, None):
        from rich.console import Console

        from harness.report.terminal import print_tables

        page = io.StringIO()
        width = None if terminalreporter.isatty() else 160
        print_tables(Console(file=page, width=width, force_terminal=terminalreporter.hasmarkup), [table])
        terminalreporter.write(page.getvalue())
    for line in config.stash[RUN].workspace.budget.statement():
        terminalreporter.write_line(line)


def _plan_table(plans: Sequence[Plan], notes: list[str]) -> Table:
    def row(name: str, some: Sequence[Plan]) -> list[str]:
        is_priced = not any(plan.unpriced for plan in some)
        mosts = [plan.most for plan in some if plan.most]
        cells = [name, f"{sum(plan.items for plan in some):,}"]
        for amount in (
            total(plan.likely for plan in some),
            total(mosts) if len(mosts) == len(some) else None,
        ):
            cost = dollars(amount.cost) if amount and is_priced else "-"
            cells += [f"{amount.calls:,}", f"{amount.tokens:,}", cost] if amount else ["-"] * 3
        return cells

    due = [plan for plan in plans if plan.items or (plan.most and plan.most.calls)]
    if recorded := len(plans) - len(due):
        notes.append(f"Cells that are recorded already, and cost nothing: {recorded}.")
    if any(plan.is_guessed for plan in due):
        notes.append(
            "With no rows yet, reply lengths are a guess. After a trial with --items 20 they are not."
        )
    if any(plan.most and plan.most != plan.most_as_asked for plan in due):
        least = total(plan.most_as_asked for plan in due)
        cost = "" if any(plan.unpriced for plan in due) else f" ({dollars(least.cost)})"
        notes.append(f"If no model thinks though asked not to, the most is {least.tokens:,} tokens{cost}.")
    if unpriced := sorted({model for plan in due for model in plan.unpriced}):
        notes.append(f"No price is known for {', '.join(unpriced)}: give the model a `price`.")
    if any(plan.is_pipeline for plan in due):
        notes.append(
            "A registered protocol ran on made-up replies. Real ones may lead it to make more calls."
        )
    notes += [f"{plan.cell} is counted only in part: {plan.obstacle}" for plan in due if plan.obstacle]
    columns = ["cell", "items", "calls", "tokens", "cost", "most calls", "most tokens", "most cost"]
    rows = [*(row(plan.cell, [plan]) for plan in due), row("total", due)]
    return Table("Plan: likely, and at most", columns, rows, notes)
