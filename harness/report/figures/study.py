"""The figures over all cells: the margins, the squeeze plane and the reasons for unparseable answers."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from harness.analysis.cell import CellAnalysis
from harness.analysis.margins import Margins
from harness.report.figures.chart import (
    BLUE,
    GREY,
    GUIDE,
    INK,
    ORANGE,
    PALETTE,
    PURPLE,
    VERMILION,
    Chart,
    as_percent,
    short,
)
from harness.report.rows import REASONS, reason_counts
from harness.results import CellResult

_TIERS = {"floor": (VERMILION, "floor tier"), "capable": (BLUE, "capable tier"), None: (GREY, "no tier")}
_FLOORS = {"o": "floor defined", "v": "floor unreachable", "s": "always revising pays"}


def study_charts(cells: Sequence[CellResult]) -> list[Chart]:
    analyses = [cell.analysis for cell in cells]
    return [_margins(analyses), _squeeze(analyses), _failures(cells)]


def _name(cell: CellAnalysis) -> str:
    return short(cell.id) + (" (partial)" if cell.data.partial else "" if cell.admitted else " (excluded)")


def _bar_height(rows: int) -> float:
    return 0.95 + 0.2 * max(rows, 3)


def _name_rows(axes: Axes, names: Sequence[str]) -> None:
    pad = max(0.6, (4 - len(names)) / 2)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 1 + pad, -pad)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def _margins(cells: Sequence[CellAnalysis]) -> Chart:
    bars = [(_name(cell), cell.margins) for cell in cells]
    caption = (
        "The change in accuracy, split exactly into answers that changed and answers that became readable or "
        "unreadable. Each margin is a share of all rows. As the paper's Figure 4."
    )
    if len(cells) == 1 and len(readings := cells[0].sensitivity) > 1:
        headline = cells[0].data.extractor
        bars = [
            (short(name, 30) + " (headline)" * (name == headline), readings[name].margins)
            for name in sorted(readings, key=lambda name: name != headline)
        ]
        caption += " Each bar reads the same rows with another extractor."
    draw = partial(_draw_margins, bars, 1 - cells[0].rules.alpha)
    return Chart("margins", "Where the change came from", caption, draw, _bar_height(len(bars)))


def _draw_margins(bars: Sequence[tuple[str, Margins]], level: float, figure: Figure) -> None:
    axes, rows = figure.subplots(), np.arange(len(bars))
    content, recover, loss, total = np.array(
        [(each.content, each.format_recover, each.format_loss, each.total) for _, each in bars], dtype=float
    ).T
    low, high = np.array([each.content_interval or (np.nan, np.nan) for _, each in bars]).T
    marks = [
        axes.barh(rows, content, 0.66, color=BLUE, label="content"),
        axes.barh(rows, recover, 0.66, np.maximum(content, 0), color=ORANGE, label="format recover"),
        axes.barh(rows, loss, 0.66, np.minimum(content, 0), color=PURPLE, label="format loss"),
        axes.hlines(rows, low, high, color=INK, linewidth=1, label=f"{level:.0%} interval on content"),
        *axes.plot(total, rows, "D", color="white", markeredgecolor=INK, markersize=4, label="total"),
    ]
    axes.axvline(0, color=INK, linewidth=0.8)
    axes.use_sticky_edges = False
    axes.set_xlabel("change in accuracy")
    axes.grid(axis="x")
    _name_rows(axes, [name for name, _ in bars])
    figure.legend(handles=marks, loc="outside upper right", ncols=len(marks), columnspacing=1.4)


def _squeeze(cells: Sequence[CellAnalysis]) -> Chart:
    title = "The squeeze plane"
    placed = [cell for cell in cells if cell.admitted and cell.floor.surplus is not None]
    needs = "admitted, with a confidence signal and both right and wrong answers on dev"
    if not placed:
        return Chart("squeeze", title, f"Not drawn: it needs a cell that is {needs}.")
    caption = (
        "A gate needs both room to gain (right of the dashed line) and a signal above the calibration floor "
        "(above it). The placement is exploratory, because the best signal is chosen on dev; the permutation "
        "test decides whether gating pays. As the paper's Figure 5."
    )
    if left_out := len(cells) - len(placed):
        caption += f" Left out: {left_out} of {len(cells)} cells, because a cell must be {needs}."
    return Chart(
        "squeeze", title, caption, partial(_draw_squeeze, placed), max(3.3, 0.7 + 0.125 * len(placed))
    )


def _draw_squeeze(cells: Sequence[CellAnalysis], figure: Figure) -> None:
    axes, key = figure.subplots(1, 2, width_ratios=(7, 3))
    legend = {}
    delta = cells[0].rules.delta
    points = np.array([(cell.rates.headroom, cell.floor.surplus) for cell in cells], dtype=float)
    for number, (cell, point) in enumerate(zip(cells, points, strict=True), start=1):
        colour, tier = _TIERS[cell.data.tier]
        marker = "s" if cell.floor.always_pays else "v" if cell.floor.auroc_star is None else "o"
        axes.plot(*point, marker, color=colour, markeredgecolor="white", markeredgewidth=0.5, markersize=6.5)
        axes.annotate(str(number), tuple(point), (5, 3), textcoords="offset points", fontsize=6.5)
        if cell.data.tier:
            legend[0, tier] = Line2D([], [], color=colour, linewidth=5)
        legend[1, _FLOORS[marker]] = Line2D([], [], color=GREY, marker=marker, linestyle="")
        if cell.gating and cell.gating.pays:
            [ring] = axes.plot(*point, "o", color=INK, fillstyle="none", markersize=11, markeredgewidth=0.8)
            legend[2, "gating pays, before correction across cells"] = ring
    right, top = max(points[:, 0].max() * 1.15, 4 * delta, 0.01), max(points[:, 1].max() + 0.08, 0.15)
    axes.fill_between([delta, right], 0, top, color=BLUE, alpha=0.06, linewidth=0)
    axes.axvline(delta, **GUIDE)
    axes.axhline(0, **GUIDE)
    axes.set(xlim=(-0.03 * right, right), ylim=(min(points[:, 1].min() - 0.06, -0.15), top))
    axes.set(xlabel="content headroom (share of bothok rows)", ylabel="signal surplus (AUROC - AUROC*)")
    names = "\n".join(f"{number}  {short(cell.id, 36)}" for number, cell in enumerate(cells, start=1))
    key.text(0, 1, names, fontsize=6.5, va="top", linespacing=1.3, in_layout=False)
    key.set_axis_off()
    entries = sorted(legend)
    figure.legend(
        [legend[entry] for entry in entries], [text for _, text in entries], loc="outside upper left", ncols=3
    )


def _failures(cells: Sequence[CellResult]) -> Chart:
    title = "Why answers could not be read"
    shares = np.array(
        [
            [
                [counts[reason] / max(len(cell.rows), 1) for reason in REASONS]
                for counts in reason_counts(cell)
            ]
            for cell in cells
        ]
    )
    if not shares.any():
        return Chart("failures", title, "Not drawn: every answer could be read.")
    limit = cells[0].analysis.rules.max_unparseable

    def draw(figure: Figure) -> None:
        panels = figure.subplots(1, 2, sharex=True, sharey=True)
        for stage, axes in enumerate(panels):
            starts = shares[:, stage].cumsum(axis=1) - shares[:, stage]
            for index in np.flatnonzero(shares.any(axis=(0, 1))):
                widths, label = shares[:, stage, index], "" if stage else REASONS[index]
                axes.barh(
                    range(len(cells)), widths, 0.66, starts[:, index], color=PALETTE[index], label=label
                )
            axes.axvline(limit, **GUIDE)
            axes.set(title=("Initial answers", "Final answers")[stage], xlabel="share of all rows")
            axes.set_xlim(0, 1.05 * max(limit, shares.sum(axis=2).max()))
            as_percent(axes.xaxis)
            _name_rows(axes, [_name(cell.analysis) for cell in cells])
        figure.legend(loc="outside upper right", ncols=4)

    caption = f"An unparseable answer is scored wrong. The dashed line is the extraction gate, {limit:.0%}."
    return Chart("failures", title, caption, draw, _bar_height(len(cells)) + 0.3)
