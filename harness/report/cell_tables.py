"""The tables of one cell, and the summary with one row a cell."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from harness.analysis.causes import CAUSES
from harness.analysis.cell import CellAnalysis
from harness.analysis.verdict import surviving_holm
from harness.report.cell_gating import (
    floor_table,
    gating_table,
    level,
    out_of,
    policy_table,
    probe_verdict,
    signals_table,
)
from harness.report.cell_margins import admission_table, content_table, margins_table, sensitivity_table
from harness.report.notes import worded
from harness.report.verdict import LABELS, MEANINGS, cause_cells, causes_table, lead, rounds_table
from harness.tables import Table, interval, percent, signed


class Mark(NamedTuple):
    """A caution on a verdict."""

    sign: str  # beside the verdict, in a table of text
    meaning: str


MARKS = {
    "may be chance": Mark("*", "among so many tests, it does not survive Holm's correction"),
    "varies by scorer": Mark("?", "another extractor, as the scorer, gives another verdict"),
    "excluded": Mark("(excluded)", "the scorer reads too few answers for the paper's claims to count it"),
    "partial": Mark("(partial)", "generation stopped early, and only dev rows are shown"),
}


def cell_tables(analysis: CellAnalysis) -> list[Table]:
    return [verdict_table(analysis), *filter(None, [rounds_table(analysis)]), *margin_tables(analysis)]


def margin_tables(analysis: CellAnalysis) -> list[Table]:
    """The paper's tables, where they apply: a log with no confidence has no gating, floor or seal to show."""
    makers = (
        reporting_card,
        margins_table,
        content_table,
        sensitivity_table,
        admission_table,
        controls_table,
        gating_table,
        signals_table,
        floor_table,
        policy_table,
    )
    return [table for make in makers if analysis.data.has_texts and (table := make(analysis))]


def verdict_table(analysis: CellAnalysis) -> Table:
    table, [marks] = causes_table(analysis), marks_of([analysis])
    said = f"Verdict: {analysis.verdict.label}. {' '.join(lead(analysis))}"
    return replace(table, notes=[said, *table.notes, *(_explained(mark) for mark in marks)])


def summary_table(analyses: Sequence[CellAnalysis], noun: str = "cell") -> Table:
    marks, labels = marks_of(analyses), {each.verdict.label for each in analyses}
    rows = [
        [*summary_row(each), each.verdict.label, " ".join(signs(own))]
        for each, own in zip(analyses, marks, strict=True)
    ]
    meanings = [f"{label}: {meaning}." for label, meaning in LABELS.items() if label in labels]
    notes = [*causes_legend(analyses), *meanings, *marks_legend(marks)]
    return Table(f"{noun.capitalize()}s", [noun, *SUMMARY_COLUMNS, "verdict", "marks"], rows, notes)


SUMMARY_COLUMNS = ("n", "before", "after", "total", *CAUSES)


def summary_row(analysis: CellAnalysis) -> list[str]:
    """The cell's name, and then its `SUMMARY_COLUMNS`."""
    scores = map(percent, (analysis.accuracies[0], analysis.accuracies[-1]))
    return [
        analysis.id,
        str(analysis.margins.n),
        *scores,
        *cause_cells(analysis.causes, analysis.data.has_texts),
    ]


def causes_legend(analyses: Sequence[CellAnalysis]) -> list[str]:
    causes = "; ".join(f"{name}, {meaning}" for name, meaning in MEANINGS.items())
    return [
        f"Changes are in points, each with its {level(each)}. Three causes add up to the total: {causes}."
        for each in analyses[:1]
    ]


def marks_of(analyses: Sequence[CellAnalysis]) -> list[list[str]]:
    """For each cell, the `MARKS` that apply."""

    def marks(analysis: CellAnalysis, stands: bool | None) -> list[str]:
        applies = {
            "may be chance": stands is False,
            "varies by scorer": analysis.verdict_survives is False,
            # A cell with no model is an audit, which no claim judges.
            "excluded": not analysis.admitted and bool(analysis.data.model),
            "partial": analysis.data.partial,
        }
        return [mark for mark in MARKS if applies[mark]]

    return list(map(marks, analyses, stands_after_holm(analyses), strict=True))


def signs(marks: Sequence[str]) -> list[str]:
    return [MARKS[mark].sign for mark in marks]


def marks_legend(marks: Sequence[Sequence[str]]) -> list[str]:
    """Of the marks on any cell."""
    used = [mark for mark in MARKS if any(mark in each for each in marks)]
    return [
        _explained(mark) if mark in MARKS[mark].sign else f"{MARKS[mark].sign} {_explained(mark)}"
        for mark in used
    ]


def _explained(mark: str) -> str:
    return f"{mark}: {MARKS[mark].meaning}."


def stands_after_holm(analyses: Sequence[CellAnalysis]) -> list[bool | None]:
    """None for a cell whose label names no move, and for a cell on its own."""
    if len(analyses) < 2:
        return [None] * len(analyses)
    return surviving_holm([(each.verdict.label, each.causes) for each in analyses], analyses[0].rules)


def reporting_card(analysis: CellAnalysis) -> Table:
    """The paper's four-point reporting standard."""
    margins, unavailable = analysis.margins, analysis.data.unavailable
    return Table(
        "Reporting card",
        ["point", "result"],
        [
            [
                "1. parse rates",
                f"unparseable {percent(margins.unparseable_initial)} before and"
                f" {percent(margins.unparseable_final)} after, of {margins.n} rows",
            ],
            [
                "2. decomposition",
                f"total {signed(margins.total)}: content {signed(margins.content)},"
                f" format-recover {signed(margins.format_recover)},"
                f" format-loss {signed(margins.format_loss)}",
            ],
            ["3. causal control", _causal_control(analysis)],
            ["4. sealed gain", _sealed_gain(analysis)],
        ],
        [f"Unavailable from this backend: {', '.join(unavailable)}."] if unavailable else [],
    )


def controls_table(analysis: CellAnalysis) -> Table | None:
    closure, probe, rules = analysis.closure, analysis.probe, analysis.rules
    rows, notes = [], []
    if closure:
        forced = closure.constrained_margins
        rows += [
            ["constrained: total", f"{signed(forced.total)} {interval(forced.total_interval)}"],
            [
                "constrained: unparseable",
                f"{percent(forced.unparseable_initial)} before, {percent(forced.unparseable_final)} after",
            ],
            ["constrained: closure", percent(closure.closure, 0)],
        ]
        notes.append(
            "Closure is 1 - |constrained - content| / |total - content|, undefined with no such gap."
        )
    if probe:
        rows += [
            ["continuation: right, on unparseable rows", out_of(probe.probe_accuracy)],
            ["revision: right, on the same rows", out_of(probe.revision_accuracy)],
            ["continuation: fidelity on parseable rows", out_of(probe.fidelity)],
            ["continuation: the paper's rule", probe_verdict(analysis)],
        ]
        notes.append(
            f"The rule asks for {percent(rules.probe_recovery, 0)} of the revision's accuracy"
            f" and a fidelity of {percent(rules.probe_fidelity, 0)}."
        )
    return Table("Controls", ["control", "result"], rows, notes) if rows else None


def _causal_control(analysis: CellAnalysis) -> str:
    closure = analysis.closure
    if closure is None:
        return "not run"
    closed = "no gap to close" if closure.closure is None else f"closure {percent(closure.closure, 0)}"
    return f"total {signed(closure.constrained)} under constrained re-extraction; {closed}"


def _sealed_gain(analysis: CellAnalysis) -> str:
    policy, frozen = analysis.policy, analysis.data.policy
    if policy is None:
        if frozen is None:
            return "not sealed"
        return (
            f"undefined: dev has no {frozen.signal}" if frozen.threshold is None else "undefined: no holdout"
        )
    gain = f"{signed(policy.gain)} {interval(policy.gain_interval)} over {policy.endpoint}"
    return "; ".join([f"{gain}, on {policy.n} holdout rows", *map(worded, policy.frozen.caveats)])
