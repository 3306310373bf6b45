"""C2's contrast: on the same tasks, small checkpoints change their answers more than capable ones."""

from collections.abc import Callable, Iterator
from statistics import mean, median
from typing import TYPE_CHECKING

from harness.analysis.cell import CellAnalysis
from harness.analysis.claims import columns, deciding, paper_tests
from harness.analysis.claims.family import CHANGE_CONTRAST, Family, by_tier, matched_cells, tasks_of
from harness.analysis.claims.paper_tests import DIGITS, NotRun, TierTest
from harness.analysis.claims.pool import Cells, Rule, independent, missing_tier, source_of
from harness.analysis.claims.tally import Steps, Tally
from harness.analysis.intervals import Rate
from harness.rules import Rules
from harness.tables import Finding, Table, number, p_value, percent, signed, span

if TYPE_CHECKING:
    import pandas as pd

RateOf = Callable[[CellAnalysis], Rate]
_OUTCOMES: dict[str, RateOf] = {
    "change": lambda cell: cell.rates.change,
    "harm": lambda cell: cell.rates.harm,
}


def contrast(pool: Cells, rules: Rules) -> Finding:
    cells, family = matched_cells(pool, rules), Family.of(pool, rules)
    rule = Rule(
        "c2.contrast",
        "On the same tasks, these small models change more of their answers than the capable ones do.",
        "supported if the small tier's change rate is higher on every task, beyond its noise on average, and"
        f" by the paper's Mann-Whitney test (adjusted p < {rules.alpha:g}); falsified in reverse",
        [_task_table(cells, pool), family.table()],
    )
    if missing := _missing(cells, pool, rules):
        return rule.inconclusive(missing, applies=bool(cells))
    tally = Tally.of(
        [Steps(source_of(each), each.bothok.ids, {"changed": each.bothok.changed}) for each in cells]
    )
    (gaps, z), level = deciding.tier_gaps(tally), family.level(CHANGE_CONTRAST, rules.alpha)
    small, capable = map(median, by_tier(cells, lambda cell: cell.rates.change.value))
    return rule.judge(
        f"small models change {percent(small)} of answers and capable ones {percent(capable)}; the small"
        f" tier leads on {(gaps > 0).sum()} of {len(gaps)} tasks"
        f" (z = {number(float(z), 2)}; {family.describe(CHANGE_CONTRAST)})",
        tally,
        lambda tally: deciding.contrast(tally, rules, level),
        ranked=True,
    )


def robustness(pool: Cells, rules: Rules) -> Table:
    """The paper's checks on the contrast, for rows, tasks and checkpoints that are not independent."""
    cells = matched_cells(pool, rules)
    title = "The paper's checks on the contrast of the tiers"
    if missing := _missing(cells, pool, rules):
        return Table(title, (), (), [f"Inconclusive: {missing}."])
    rows = [
        (outcome, *row) for outcome, rate in _OUTCOMES.items() for row in _checks(_counts(cells, rate), rules)
    ]
    notes = [
        "These do not decide C2. With one checkpoint a size, the contrast speaks of these checkpoints,"
        " not of scale.",
        "Estimates are small against capable, over the rows that are readable on both sides, and p-values are"
        " two-sided. The GEE's is asymptotic and takes cells of one checkpoint for independent.",
    ]
    return Table(title, ("outcome", "check", "estimate", "interval", "p", "least p allowed"), rows, notes)


def _missing(cells: Cells, pool: Cells, rules: Rules) -> str | None:
    matched = len(tasks_of(cells))
    if matched >= rules.matched_tasks:
        return None
    few = f"needs {rules.matched_tasks} answer-level tasks admitted in both tiers, and has {matched}"
    return missing_tier(pool, "floor", "capable") or few


def _task_means(cells: Cells, task: str, rate: RateOf) -> tuple[float, float]:
    floor, capable = by_tier(
        [cell for cell in cells if cell.data.task == task], lambda cell: rate(cell).value
    )
    return round(mean(floor or [0]), DIGITS), round(mean(capable or [0]), DIGITS)


def _task_table(cells: Cells, pool: Cells) -> Table:
    rows = [
        (task, *(number(each) for rate in _OUTCOMES.values() for each in _task_means(cells, task, rate)))
        for task in tasks_of(cells)
    ]
    names = [f"{outcome} rate, {tier}" for outcome in _OUTCOMES for tier in ("small", "capable")]
    models = ", ".join(dict.fromkeys(cell.data.model for cell in cells)) or "none"
    notes = [
        f"Means of rates over the rows readable on both sides. Checkpoints: {models}.",
        *columns.left_out(pool),
    ]
    return Table("The tiers on matched tasks", ("task", *names), rows, notes)


def _counts(cells: Cells, rate: RateOf) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(
        {
            "model": group[0].data.model,
            "task": group[0].data.task,
            "floor": group[0].data.tier == "floor",
            "rows": sum(rate(cell).n for cell in group),
            "events": sum(rate(cell).count for cell in group),
        }
        for group in independent([cell for cell in cells if cell.rates.n])
    )


def _checks(counts: pd.DataFrame, rules: Rules) -> Iterator[tuple[str, ...]]:
    tasks = counts.task.nunique()
    yield _row("logistic GEE", paper_tests.logistic_gee(counts), _odds_ratio)
    yield _row(
        "sign test", paper_tests.task_sign_test(counts), lambda won: f"higher on {won:g} of {tasks} tasks"
    )
    yield _row("checkpoint permutation", paper_tests.checkpoint_permutation(counts), signed)
    yield _row("checkpoint bootstrap", paper_tests.checkpoint_bootstrap(counts, rules), _odds_ratio)


def _odds_ratio(ratio: float) -> str:
    return f"odds ratio {number(ratio, 2)}"


def _row(name: str, test: TierTest | NotRun, show: Callable[[float], str]) -> tuple[str, ...]:
    if isinstance(test, NotRun):
        return name, f"inconclusive ({test.reason})", "", "", ""
    bounds = span(test.bounds, 2) if test.bounds else ""
    return (
        name,
        show(test.estimate),
        bounds,
        *("" if p is None else p_value(p) for p in (test.p, test.least_p)),
    )
