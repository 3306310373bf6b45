"""The analysis of a cell, on anyone's log and with no model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.analysis.cell import CellAnalysis
from harness.audit.confounded import ConfoundedAnalysis
from harness.audit.design import design_warnings, only_wrong_were_revised
from harness.audit.extraction import choose_extractors, grade_log, outcomes_of
from harness.importers.log import read_log
from harness.importers.spec import LogSpec
from harness.outcomes import CellData
from harness.results import CellResult
from harness.rules import Rules
from harness.tasks.sampling import split_of
from harness.types import GradedRow


@dataclass(frozen=True)
class Audit:
    result: CellResult  # its notes hold the two fields below, for a page or a snapshot
    taken: dict[str, str]  # what was taken for what
    warnings: list[str]
    left_out: dict[str, int]  # rows, by what they lack


def audit_log(spec: LogSpec, base_dir: Path, rules: Rules, *, offline: bool = False, **cell: Any) -> Audit:
    """`cell` describes it as CellData does: `id`, `model`, `task`, `template`, `tier`, `family`, `arm`."""
    log = read_log(spec, base_dir, split_of, offline=offline)
    extractors, basis = choose_extractors(log, spec.extract)
    graded = grade_log(log, extractors)
    outcomes = {name: outcomes_of(rows, log) for name, rows in graded.items()}
    headline = extractors[0]
    data = CellData(
        id=cell.pop("id", None) or log.name,
        outcomes=outcomes[headline],
        kind=log.kind,
        extractor=headline,
        by_extractor=outcomes,
    )
    taken = log.taken | {"extractor": basis} | _fallbacks(graded[headline])
    warnings = design_warnings(log, graded) + log.warnings
    account = "; ".join(f"{role}: {column}" for role, column in taken.items())
    notes = [*warnings, f"Read as {account}."]
    analyse = ConfoundedAnalysis if only_wrong_were_revised(warnings) else CellAnalysis
    result = CellResult(analyse(replace(data, **cell), rules), graded[headline], notes)
    return Audit(result, taken, warnings, dict(log.left_out))


def _fallbacks(rows: Sequence[GradedRow]) -> dict[str, str]:
    before, after = sum(row.initial.fallback for row in rows), sum(row.final.fallback for row in rows)
    read = f"read {before:,} first answers and {after:,} revisions that have no marker"
    return {"fallback": read} if before or after else {}


def audit_cell(
    spec: LogSpec, base_dir: Path, rules: Rules, *, offline: bool = False, **cell: Any
) -> CellResult:
    return audit_log(spec, base_dir, rules, offline=offline, **cell).result
