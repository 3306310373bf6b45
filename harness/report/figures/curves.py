"""One cell's ROC and Delta(tau) curves."""

from functools import partial
from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from harness.analysis.cell import CellAnalysis
from harness.analysis.paper import implicit_point
from harness.outcomes import Values
from harness.report.figures.chart import GUIDE, INK, PALETTE, Chart, as_percent, short
from harness.tables import number
from harness.types import SIGNALS

_MOST_POINTS = 600
_DASHES = ("-", "--", "-.")  # so that colour is not the only cue


def thinned(x: Values, y: Values) -> tuple[Values, Values]:
    """Evenly spaced points of a long curve, with its ends and its peak."""
    keep = np.union1d(np.linspace(0, len(x) - 1, min(len(x), _MOST_POINTS)).round().astype(int), y.argmax())
    return x[keep], y[keep]


def roc_frame(axes: Axes) -> None:
    axes.plot([0, 1], [0, 1], **GUIDE)
    axes.set(xlabel="right answers flagged (FPR)", ylabel="wrong answers flagged (TPR)")
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))


def curves_chart(name: str, cell: CellAnalysis) -> Chart:
    title = "Could confidence decide when to revise?"
    if not any(sweep.n_known for sweep in cell.sweeps.values()):
        return Chart(name, title, "No curves: no row has a confidence and two readable answers.")
    caption = (
        f"On the {cell.rates.n:,} bothok rows, whose two answers could be read. Left: how well low "
        "confidence finds wrong answers. Right: the gain from revising only the least confident rows. "
        "A gate must beat both NEVER and ALWAYS, and a curve's peak overstates what it would gain."
    )
    return Chart(name, title, caption, partial(_draw, cell), height=3.2)


def _draw(cell: CellAnalysis, figure: Figure) -> None:
    # Fixed margins: there is one such figure a cell, and fitting them would cost more than drawing it.
    figure.set_layout_engine(None)
    bottom = 0.16 + 0.055 * ceil((len(cell.sweeps) + 2) / 3)
    margins = {"left": 0.07, "right": 0.99, "top": 0.92, "bottom": min(bottom, 0.6), "wspace": 0.28}
    roc, gain = figure.subplots(1, 2, width_ratios=(2, 3), gridspec_kw=margins)
    order = list(dict.fromkeys([*SIGNALS, *cell.sweeps]))
    for signal, sweep in cell.sweeps.items():
        index = order.index(signal) if signal in SIGNALS else list(cell.sweeps).index(signal)
        colour, dashes = PALETTE[index % len(PALETTE)], _DASHES[index % len(_DASHES)]
        label = f"{short(signal, 24).lstrip('_')} (AUROC {number(sweep.auroc, 2)})"
        gain.plot(*thinned(sweep.trigger_rate, sweep.delta), color=colour, linestyle=dashes, label=label)
        if sweep.roc:
            roc.plot(*thinned(*sweep.roc), color=colour, linestyle=dashes)
    if own := implicit_point(cell.bothok, None):
        roc.plot(own.fpr, own.tpr, "X", color=INK, markersize=6, label="the model's own changes")
    roc_frame(roc)
    roc.set_title("ROC")

    always = cell.rates.delta_always or 0.0
    bar = max(always, 0) + cell.rules.delta
    gain.axhline(0, color=INK, linewidth=0.6)
    gain.axhline(bar, **GUIDE, label=f"{cell.rules.delta:g} over the better endpoint")
    gain.plot([0, 1], [0, always], "o", color=INK, markersize=4)
    for text, point, side in (("NEVER", (0, 0), "left"), ("ALWAYS", (1, always), "right")):
        gain.annotate(text, point, (0, -11), textcoords="offset points", ha=side, fontsize=7)
    gain.margins(y=0.14)
    gain.set(title="Δ(τ)", xlabel="rows revised, least confident first", ylabel="change in accuracy")
    as_percent(gain.xaxis)
    figure.legend(loc="lower center", ncols=3, borderaxespad=0)
