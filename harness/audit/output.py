"""An audit as the terminal and `--json` show it."""

from typing import Any

from rich.console import Console
from rich.table import Table as Grid
from rich.text import Text

from harness.audit import Audit
from harness.audit.design import ONLY_WRONG, only_wrong_were_revised
from harness.report.cell_gating import gating_table
from harness.report.cell_json import cell_json
from harness.report.cell_margins import margins_table, sensitivity_table
from harness.report.cell_tables import cell_tables
from harness.report.terminal import print_tables
from harness.report.text import one_line
from harness.tables import Table, percent


def audit_json(audit: Audit) -> dict[str, Any]:
    extras = {"read_as": audit.taken, "warnings": audit.warnings, "left_out": audit.left_out}
    return cell_json(audit.result.analysis) | {"verdict_caveats": _caveats(audit)} | extras


def _caveats(audit: Audit) -> list[str]:
    """What must not be missed by one who reads only the verdict."""
    analysis = audit.result.analysis
    gate = analysis.gates.extraction
    applies = {
        ONLY_WRONG.lower(): only_wrong_were_revised(audit.warnings),
        "it changes with the extractor": analysis.verdict_survives is False,
        "no other extractor could be tried": len(analysis.data.by_extractor) < 2,
        f"it fails the extraction gate, with unparseable {gate.measured}": gate.passed is False,
        "see the warnings": bool(audit.warnings),
    }
    return [caveat for caveat, holds in applies.items() if holds]


def print_audit(console: Console, audit: Audit, *, everything: bool) -> None:
    analysis = audit.result.analysis
    verdict, margins = analysis.verdict, analysis.margins
    caveats = _caveats(audit)
    headline = Text.assemble(
        (f"Verdict: {verdict.label}", "bold"), f" ({'; '.join(caveats)})" * bool(caveats)
    )
    console.print(headline)
    accuracy = f"{percent(margins.acc_initial)} to {percent(margins.acc_final)}"
    console.print(Text(f"Accuracy goes from {accuracy} on {margins.n:,} rows; {verdict.reason}."), end="\n\n")
    _print_list(console, "Read as", list(audit.taken.items()), "dim")
    if audit.warnings:
        _print_list(console, "Warnings", [("!", warning) for warning in audit.warnings], "bold yellow")
    print_tables(console, cell_tables(analysis) if everything else _short_tables(audit))


def _print_list(console: Console, title: str, entries: list[tuple[str, str]], style: str) -> None:
    grid = Grid.grid(padding=(0, 1, 0, 0))
    grid.add_column(style=style, no_wrap=True)
    grid.add_column(overflow="fold")
    for label, text in entries:
        grid.add_row(Text(f"  {label}"), Text(one_line(text)))
    console.print(Text(title, style="bold"), grid)
    console.print()


def _short_tables(audit: Audit) -> list[Table]:
    analysis = audit.result.analysis
    margins, gating = margins_table(analysis), gating_table(analysis)
    tables = [Table(margins.title, margins.columns, margins.rows, margins.notes[1:2])]
    tables += filter(None, [sensitivity_table(analysis)])
    return tables + ([Table(gating.title, gating.columns, gating.rows[:4])] if gating else [])
