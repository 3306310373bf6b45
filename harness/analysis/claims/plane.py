"""The paper's own analyses for C3, across cells. They are shown beside our verdict and do not decide it."""

from harness.analysis.cell import CellAnalysis
from harness.analysis.claims import columns
from harness.analysis.claims.c3 import holm_p_values, occupies
from harness.analysis.claims.columns import Column, per_cell
from harness.analysis.claims.pool import Cells, not_main, select
from harness.analysis.floor import reaches
from harness.rules import Rules
from harness.tables import UNDEFINED, Table, number, signed, span, yes_no

_ON_DEV = "The paper's procedure, on the bothok rows of dev, with the signal whose AUROC is highest there."
_SIGNAL: Column = ("dev-best signal", lambda cell: cell.floor.signal or "none")
_AUROC: Column = ("AUROC", lambda cell: number(cell.floor.auroc))


def squeeze_plane(pool: Cells, rules: Rules) -> Table:
    holm = holm_p_values(pool)

    def viable(cell: CellAnalysis) -> bool:
        return cell.floor.passes and reaches(cell.rates.headroom or 0.0, rules.delta)

    shown: list[Column] = [
        columns.TIER,
        columns.HEADROOM,
        ("the paper's bootstrap interval", lambda cell: span(cell.percentile_intervals.headroom)),
        ("signal surplus", lambda cell: signed(cell.floor.surplus)),
        ("in the paper's quadrant", lambda cell: yes_no(viable(cell))),
        ("occupant", lambda cell: yes_no(occupies(cell, holm, rules) if cell.id in holm else None)),
    ]
    notes = [
        "Headroom is over bothok rows. The surplus is AUROC less AUROC* on dev; an unreachable floor counts"
        " as 1.",
        f"The paper's quadrant holds the cells that pass the floor and have a headroom of {rules.delta:g} or"
        " more.",
    ]
    return per_cell("The squeeze plane", select(pool, not_main), shown, notes + columns.left_out(pool))


def floors(pool: Cells) -> Table:
    shown: list[Column] = [
        _SIGNAL,
        _AUROC,
        ("AUROC*", _auroc_star),
        ("passes", lambda cell: yes_no(None if cell.floor.auroc is None else cell.floor.passes)),
        ("binormal R squared", lambda cell: number(fit.r_squared if (fit := cell.binormal_fit) else None)),
        ("largest deviation", lambda cell: number(fit.max_deviation if (fit := cell.binormal_fit) else None)),
        ("bootstrap max Delta", _bootstrap_floor),
        ("bootstrap passes", lambda cell: yes_no(floor.passes if (floor := cell.bootstrap_floor) else None)),
    ]
    cells = select(pool, not_main)
    bias = "A maximum over thresholds is biased upward, and the bootstrap keeps the bias."
    return per_cell("The calibration floor", cells, shown, [_ON_DEV, bias, *columns.unavailable(cells)])


def implicit_points(pool: Cells) -> Table:
    shown: list[Column] = [
        ("FPR", lambda cell: number(point.fpr if (point := cell.implicit_point) else None)),
        ("TPR", lambda cell: number(point.tpr if (point := cell.implicit_point) else None)),
        _SIGNAL,
        ("its ROC lies above by", lambda cell: signed(point.gap if (point := cell.implicit_point) else None)),
    ]
    meaning = "The model's own choice to change an answer, read as a detector of wrong answers."
    return per_cell("The implicit operating point", select(pool, not_main), shown, [meaning, _ON_DEV])


def _auroc_star(cell: CellAnalysis) -> str:
    if cell.floor.always_pays:
        return "always revising already pays"
    return (
        "unreachable"
        if cell.floor.auroc_star is None and cell.floor.rates.n
        else number(cell.floor.auroc_star)
    )


def _bootstrap_floor(cell: CellAnalysis) -> str:
    floor = cell.bootstrap_floor
    return columns.margin_with(floor.max_delta, floor.interval) if floor else UNDEFINED
