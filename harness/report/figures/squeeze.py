"""The squeeze plane: each cell's headroom against its signal's lead over the floor."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from harness.analysis.cell import CellAnalysis
from harness.analysis.claims import c3
from harness.analysis.claims.pool import not_main
from harness.outcomes import Values
from harness.report.figures.chart import BLUE, GREY, GUIDE, INK, VERMILION, Chart, short

_TITLE = "The squeeze plane"
_NEEDS = "an admitted main cell with a confidence signal and both right and wrong answers on dev"
_TIERS = {"floor": VERMILION, "capable": BLUE, None: GREY}
_FLOORS = {"o": "floor defined", "v": "floor unreachable, taken as 1", "s": "always revising already pays"}
_PLANE_SIZE = (300, 190)  # roughly, in points
_LABEL_PLACES = 9 * np.array([(1, 0.6), (1, -0.6), (-1, 0.6), (-1, -0.6), (0, 1), (0, -1), (2, 0), (-2, 0)])


def squeeze_chart(cells: Sequence[CellAnalysis]) -> Chart:
    placed = [cell for cell in cells if not_main(cell) is None and cell.floor.surplus is not None]
    if not placed:
        return Chart("squeeze", _TITLE, f"Not drawn: it needs {_NEEDS}.")
    holm = c3.holm_p_values(cells)
    paying = [
        c3.occupies(cell, holm, cell.rules) if cell.id in holm else bool(cell.gating and cell.gating.pays)
        for cell in placed
    ]
    caption = (
        "A gate needs room to gain and a signal above the calibration floor: the shaded corner. The "
        "placement is exploratory, because the best signal is chosen on dev. The permutation test decides"
        f"{', corrected across the cells that C3 counts' if len(holm) > 1 else ''}: gating pays in "
        f"{sum(paying)} of {len(placed)}. As the paper's Figure 5."
    )
    if left_out := len(cells) - len(placed):
        caption += f" Left out: {left_out} of {len(cells)} cells, since each must be {_NEEDS}."
    height = max(3.3, 0.8 + 0.125 * len(placed))
    return Chart("squeeze", _TITLE, caption, partial(_draw, placed, paying), height)


def _draw(cells: Sequence[CellAnalysis], paying: Sequence[bool], figure: Figure) -> None:
    axes, key = figure.subplots(1, 2, width_ratios=(7, 3))
    points = np.array([(cell.rates.headroom, cell.floor.surplus) for cell in cells], dtype=float)
    legend = {}
    for cell, point, pays in zip(cells, points, paying, strict=True):
        colour = _TIERS[cell.data.tier]
        marker = "s" if cell.floor.always_pays else "v" if cell.floor.auroc_star is None else "o"
        axes.plot(*point, marker, color=colour, markeredgecolor="white", markeredgewidth=0.5, markersize=6.5)
        if cell.data.tier:
            legend[0, f"{cell.data.tier} tier"] = Line2D([], [], color=colour, linewidth=4)
        legend[1, _FLOORS[marker]] = Line2D([], [], color=GREY, marker=marker, linestyle="")
        if pays:
            [ring] = axes.plot(*point, "o", color=INK, fillstyle="none", markersize=10, markeredgewidth=0.8)
            legend[2, "gating pays"] = ring
    _frame(axes, points, cells[0].rules.delta)
    _number(axes, points)
    names = "\n".join(f"{number}  {short(cell.id, 36)}" for number, cell in enumerate(cells, start=1))
    key.text(0, 1, names, fontsize=6.5, va="top", linespacing=1.3, in_layout=False)
    key.set_axis_off()
    entries = sorted(legend)
    marks, texts = [legend[entry] for entry in entries], [text for _, text in entries]
    figure.legend(
        marks, texts, loc="outside upper center", ncols=4 if len(texts) < 5 else 3, handlelength=1.2
    )


def _frame(axes: Axes, points: Values, delta: float) -> None:
    right, top = max(points[:, 0].max() * 1.15, 4 * delta, 0.01), max(points[:, 1].max() + 0.08, 0.15)
    axes.fill_between([delta, right], 0, top, color=BLUE, alpha=0.07, linewidth=0)
    axes.axvline(delta, **GUIDE)
    axes.axhline(0, **GUIDE)
    axes.set(xlim=(-0.06 * right, right), ylim=(min(points[:, 1].min() - 0.06, -0.15), top))
    axes.set(xlabel="content headroom (share of bothok rows)", ylabel="signal surplus (AUROC - AUROC*)")


def _number(axes: Axes, points: Values) -> None:
    """Each number goes on the side of its point that has the most room."""
    positions = taken = axes.transLimits.transform(points) * _PLANE_SIZE
    for number, (point, position) in enumerate(zip(points, positions, strict=True), start=1):
        room = np.linalg.norm((position + _LABEL_PLACES)[:, None] - taken, axis=2).min(axis=1)
        offset = _LABEL_PLACES[np.minimum(room, 8).argmax()]
        taken = np.vstack([taken, position + offset])
        axes.annotate(
            str(number),
            tuple(point),
            tuple(offset),
            textcoords="offset points",
            size=6.5,
            ha="center",
            va="center",
        )
