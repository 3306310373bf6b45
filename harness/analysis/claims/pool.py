"""Which cells count as evidence, and how many times."""

from collections.abc import Callable, Iterable, Sequence

from harness.analysis.cell import CellAnalysis
from harness.types import Tier

Cells = Sequence[CellAnalysis]
Measure = Callable[[CellAnalysis], float | None]
Scope = Callable[[CellAnalysis], str | None]  # why a claim does not speak of a cell; None where it does

MODEL_OF_TIER: dict[Tier, str] = {"floor": "a model of 2B or less", "capable": "a model of 4B or more"}


def unusable(cell: CellAnalysis) -> str | None:
    if cell.data.partial:
        return "partial: its generation stopped early"
    if not cell.margins.n:
        return "it has no rows"
    if not cell.admitted:
        return f"excluded by the extraction gate (unparseable: {cell.gates.extraction.measured})"
    return None


def not_pooled(cell: CellAnalysis) -> str | None:
    if cell.data.arm not in ("main", "paraphrase"):
        return f"the {cell.data.arm} arm is never pooled"
    return unusable(cell)


def not_main(cell: CellAnalysis) -> str | None:
    """The paper's counts for closure, C2 and C3 leave out the paraphrase arm."""
    if cell.data.arm == "paraphrase":
        return "a paraphrase cell repeats its main cell's first answers"
    return not_pooled(cell)


def not_tiered(cell: CellAnalysis) -> str | None:
    return not_main(cell) or (None if cell.data.tier else "its model has no tier in the study")


def select(pool: Cells, scope: Scope, tier: Tier | None = None) -> list[CellAnalysis]:
    return [cell for cell in pool if scope(cell) is None and tier in (None, cell.data.tier)]


def independent(cells: Cells) -> list[list[CellAnalysis]]:
    """Cells of one model on one task share their first answers, so they are one piece of evidence."""
    groups: dict[tuple[str, ...], list[CellAnalysis]] = {}
    for cell in cells:
        source = (cell.data.model, cell.data.task)
        groups.setdefault(source if all(source) else (cell.id,), []).append(cell)
    return list(groups.values())


def values(cells: Iterable[CellAnalysis], measure: Measure) -> list[float]:
    return [value for value in map(measure, cells) if value is not None]


def independent_values(cells: Cells, measure: Measure) -> list[float]:
    """One mean for each model and task."""
    groups = (values(group, measure) for group in independent(cells))
    return [sum(group) / len(group) for group in groups if group]


def too_few(cells: Cells, needed: int, kind: str) -> str | None:
    count = len(independent(cells))
    if count >= needed:
        return None
    repeats = " (templates on one model and task count once)" if count < len(cells) else ""
    return f"needs {needed} {kind}, and has {count}{repeats}"


def missing_tier(pool: Cells, *tiers: Tier) -> str | None:
    absent = [MODEL_OF_TIER[tier] for tier in tiers if all(cell.data.tier != tier for cell in pool)]
    return f"needs {' and '.join(absent)}" if absent else None


def main_cell_of(variant: CellAnalysis, pool: Cells) -> CellAnalysis | None:
    """The first usable main cell of the same model and task."""
    source = (variant.data.model, variant.data.task)
    return next(
        (cell for cell in select(pool, not_main) if (cell.data.model, cell.data.task) == source), None
    )
