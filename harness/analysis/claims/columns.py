"""Tables with one row a cell, and the columns and notes that several of them share."""

from collections.abc import Callable, Iterable, Sequence

from harness.analysis.cell import CellAnalysis
from harness.analysis.claims.pool import Cells, Scope, unusable
from harness.analysis.intervals import Interval, Rate
from harness.tables import UNDEFINED, Table, interval, number, percent, signed, span, yes_no

Column = tuple[str, Callable[[CellAnalysis], str]]

DEV_ROWS = "Over the rows of dev that are readable on both sides."
ALL_ROWS = "Margins and unparseable rates are over all rows."
DENOMINATORS = (
    "Margins and unparseable rates are over all rows; change and harm rates are over those"
    " readable on both sides."
)


def per_cell(title: str, cells: Cells, columns: Sequence[Column], notes: Sequence[str] = ()) -> Table:
    rows = [(cell.id, *(show(cell) for _, show in columns)) for cell in cells]
    return Table(title, ("cell", *(name for name, _ in columns)), rows, notes)


def margin_with(value: float | None, bounds: Interval | None) -> str:
    return UNDEFINED if value is None else f"{signed(value)} {interval(bounds)}"


def rate_with(rate: Rate) -> str:
    return UNDEFINED if rate.value is None else f"{number(rate.value)} {span(rate.interval)}"


def computed[T](name: str, cells: Cells, values: Iterable[T], show: Callable[[T], str]) -> Column:
    """A column of values that were found for all the cells at once."""
    by_cell = dict(zip(cells, values, strict=True))
    return name, lambda cell: show(by_cell[cell])


def left_out(cells: Cells, scope: Scope = unusable) -> list[str]:
    return [f"Not counted: {cell.id}, {why}." for cell in cells if (why := scope(cell))]


def unavailable(cells: Cells) -> list[str]:
    lacking: dict[str, list[str]] = {}
    for cell in cells:
        if cell.data.unavailable:
            lacking.setdefault(", ".join(cell.data.unavailable), []).append(cell.id)
    return [f"Unavailable in {', '.join(ids)}: {what}." for what, ids in lacking.items()]


def passes_floor(cell: CellAnalysis) -> str:
    return yes_no(None if cell.floor.auroc is None else cell.floor.passes)


def _status(cell: CellAnalysis) -> str:
    if cell.data.partial:
        return "partial"
    return "admitted" if cell.admitted else "excluded"


STATUS: Column = ("status", _status)
TIER_NAMES = {"floor": "small", "capable": "capable", None: "none"}  # the floor is the calibration floor
TIER: Column = ("tier", lambda cell: TIER_NAMES[cell.data.tier])
ROWS: Column = ("n", lambda cell: str(cell.margins.n))
BOTHOK: Column = ("readable on both sides", lambda cell: str(cell.rates.n))
UNPARSEABLE: Column = ("unparseable before", lambda cell: percent(cell.margins.unparseable_initial))
UNPARSEABLE_AFTER: Column = ("unparseable after", lambda cell: percent(cell.margins.unparseable_final))
TOTAL: Column = ("total", lambda cell: signed(cell.margins.total))
CONTENT: Column = ("content", lambda cell: margin_with(cell.margins.content, cell.margins.content_interval))
FORMAT: Column = ("format", lambda cell: margin_with(cell.margins.format, cell.margins.format_interval))
CHANGE: Column = ("change rate", lambda cell: rate_with(cell.rates.change))
HARM: Column = ("harm rate", lambda cell: number(cell.rates.harm.value))
INERT: Column = ("inert", lambda cell: yes_no(cell.inertia.inert))
HEADROOM: Column = (
    "headroom",
    lambda cell: f"{number(cell.rates.headroom)} {span(cell.rates.headroom_interval)}",
)
MARGINS = (ROWS, UNPARSEABLE, UNPARSEABLE_AFTER, TOTAL, CONTENT, FORMAT, CHANGE)
