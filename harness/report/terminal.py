"""Sentences and tables in a terminal. What is too wide continues below, so that no figure is cut."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from rich import box
from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.padding import Padding
from rich.table import Table as RichTable
from rich.text import Text

from harness.analysis.cell import CellAnalysis
from harness.notes import Topic
from harness.report.cell_gating import gating_advice
from harness.report.cell_tables import (
    SUMMARY_COLUMNS,
    causes_legend,
    marks_legend,
    marks_of,
    signs,
    summary_row,
)
from harness.report.contents import Material
from harness.report.overview import (
    Family,
    claims_table,
    families_of,
    gating_note,
    name_of,
    notes_on,
    study_lead,
)
from harness.report.verdict import LABELS, causes_table, lead, rounds_table
from harness.tables import Table, numeric_columns, one_line, percent

_GAP = 2
_PARAGRAPH = 110  # columns
_TOTAL = 1 + SUMMARY_COLUMNS.index("total")  # in a cell's row, which starts with its name
_PROSE_WIDTH = 22  # a longer cell may wrap between words
# Among many cells, these notes are left to the report.
_ROUTINE = (
    *(Topic.UNFINISHED, Topic.COPIES, Topic.SAME_WRONG_ANSWER, Topic.MOSTLY_UNREAD),
    *(Topic.OWN_VERDICTS, Topic.VERDICTS_DIFFER, Topic.RIGID, Topic.RIGID_UNTRIED),
)
_FEW_CLAIMS = 6
_STYLES = {"supported": "green", "falsified": "bold red", "inconclusive": "yellow"}


@dataclass(frozen=True)
class _Column:
    header: str
    cells: Sequence[str]
    numeric: bool

    @property
    def least(self) -> int:
        words = (word for text in (self.header, *self.cells) for word in text.split())
        whole = (each if self.numeric else min(each, _PROSE_WIDTH) for each in map(_width, self.cells))
        return max((1, *map(cell_len, words), *whole))

    def stacked(self) -> _Column:
        """With each interval under its estimate."""
        return (
            replace(self, cells=[each.replace(" [", "\n[") for each in self.cells]) if self.numeric else self
        )


def _width(cell: str) -> int:
    return max(map(cell_len, cell.split("\n")))


def print_study(console: Console, material: Material) -> None:
    """The answer, its table, what qualifies it, and the claims."""
    cells, analyses = material.cells, material.analyses
    if cells:
        remarks = _print_one(console, analyses[0]) if len(cells) == 1 else _print_many(console, material)
        edited = [f"{each.analysis.id} was EDITED after sealing." for each in cells if each.edited]
        shared, others = notes_on(cells, without=[Topic.READ_AS, *_ROUTINE * (len(cells) > 1)])
        unsaid = sum(each.topic in _ROUTINE for cell in cells for each in cell.notes) * (len(cells) > 1)
        more = [f"{unsaid} more notes on the rows are in the report (--results DIR)."] * bool(unsaid)
        for note in filter(None, [*remarks, *edited, *shared, *others, *more]):
            print_sentences(console, [note])
        console.print()
    print_tables(console, material.leading)
    if families := families_of(material.findings, {each.id for each in analyses}):
        print_claims(console, families)


def _print_one(console: Console, analysis: CellAnalysis) -> list[str]:
    """Gives back the remarks that are to follow."""
    marks = marks_of([analysis])
    print_sentences(console, [f"{analysis.id}: {analysis.verdict.label}", *signs(marks[0])], "bold")
    print_sentences(console, lead(analysis))
    console.print()
    print_tables(console, filter(None, [causes_table(analysis), rounds_table(analysis)]))
    margins = analysis.margins
    scorer = (
        f"The scorer, {analysis.data.extractor}, finds no answer in {percent(margins.unparseable_initial)} of"
        f" responses before and {percent(margins.unparseable_final)} after, and counts them wrong."
    )
    return [scorer, *marks_legend(marks), " ".join(gating_advice([analysis])[0])]


def _print_many(console: Console, material: Material) -> list[str]:
    """Gives back the remarks that are to follow."""
    print_sentences(console, study_lead(material.analyses, material.noun))
    console.print()
    print_cells(console, material.analyses, material.noun)
    return gating_note(material.analyses, material.noun)


def print_tables(console: Console, tables: Iterable[Table]) -> None:
    for table in tables:
        console.print(Text(one_line(table.title), style="bold"))
        columns = [
            _Column(one_line(header), [one_line(row[index]) for row in table.rows], numeric)
            for index, (header, numeric) in enumerate(zip(table.columns, numeric_columns(table), strict=True))
        ]
        plain = _blocks(columns, console.width)
        stacked = _blocks([each.stacked() for each in columns], console.width)
        for index, block in enumerate(stacked if len(stacked) < len(plain) else plain):
            if index:
                console.print()
            console.print(_grid(block, console.width))
        for note in table.notes:
            console.print(Text(one_line(note), style="dim"))
        console.print()


def print_sentences(console: Console, sentences: Iterable[str], style: str = "") -> None:
    """As one paragraph, which stays narrow enough to read in a wide terminal."""
    console.print(Text(one_line(" ".join(sentences)), style=style), width=min(console.width, _PARAGRAPH))


def print_cells(console: Console, analyses: Sequence[CellAnalysis], noun: str = "cell") -> None:
    """The cells under their verdicts. Where one does not fit a line, its changes go on a second."""
    marks = marks_of(analyses)
    header, *rows = [[noun, *SUMMARY_COLUMNS], *map(summary_row, analyses)]
    for row, own in zip(rows, marks, strict=True):
        row[0] = " ".join([one_line(row[0]), *signs(own)])
    widths = [max(map(cell_len, column)) for column in zip(header, *rows, strict=True)]
    # The first column that stays in the grid. Those before it become a line of text above it.
    fits = (each for each in (0, _TOTAL) if _span(widths[each:]) + _GAP <= console.width)
    start = next(fits, _TOTAL + 1)
    indent = max(_GAP, min(4 * _GAP * bool(start), console.width - _span(widths[start:])))

    def print_grid(row: Sequence[str], style: str = "") -> None:
        cells = [set_cell_size(row[0], widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)]
        _print_indented(console, Text((" " * _GAP).join(cells[start:]), style=style), indent)

    print_grid(header, "bold")
    for label, meaning in LABELS.items():
        under = [row for row, each in zip(rows, analyses, strict=True) if each.verdict.label == label]
        if under:
            console.print(Text.assemble((label.capitalize(), "bold"), f": {meaning}"))
        for row in under:
            name, n, before, after, total = row[: _TOTAL + 1]
            scores = f"{before} to {after} of {n}" + f", total {total}" * (start > _TOTAL)
            if start:
                is_long = _GAP + cell_len(f"{name}: {scores}") > console.width
                _print_indented(console, Text(("\n  " if is_long else " ").join([f"{name}:", scores])), _GAP)
            print_grid(row)
    console.print()
    for note in (*causes_legend(analyses), *marks_legend(marks)):
        print_sentences(console, [note], "dim")


def print_claims(console: Console, families: Sequence[Family]) -> None:
    """Each as a sentence with its name. Among many, why one is inconclusive is left to the report."""
    grid = RichTable.grid(padding=(0, _GAP, 0, 0))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    findings = [each for family in families for each in family.shown]
    for finding in findings:
        said = Text.assemble(
            one_line(finding.statement or finding.reason), (f" [{one_line(name_of(finding))}]", "dim")
        )
        if finding.statement and (finding.verdict != "inconclusive" or len(findings) <= _FEW_CLAIMS):
            said.append(f"\n{one_line(finding.reason)}", "dim")
        grid.add_row(Text(finding.verdict, style=_STYLES[finding.verdict]), said)
    console.print(Text("Claims", style="bold"))
    if grid.row_count:
        console.print(grid)
    for note in claims_table(families, fold=True).notes:
        print_sentences(console, [note])
    console.print()


def _print_indented(console: Console, text: Text, indent: int) -> None:
    console.print(Padding.indent(text, indent))


def _span(widths: Sequence[int]) -> int:
    return sum(widths) + _GAP * (len(widths) - 1)


def _room(columns: Sequence[_Column], width: int) -> int:
    return width - _span([column.least for column in columns])


def _blocks(columns: Sequence[_Column], width: int) -> list[list[_Column]]:
    """Runs of columns that fit, each led by the first column, which names the rows."""
    blocks = [list(columns[:2])] if columns else []
    for column in columns[2:]:
        if _room([*blocks[-1], column], width) >= 0:
            blocks[-1].append(column)
        else:
            blocks.append([columns[0], column])
    return blocks


def _widths(columns: Sequence[_Column], width: int) -> list[int]:
    widths = [column.least for column in columns]
    room = _room(columns, width)
    # Where even two columns do not fit, the words fold before the figures do.
    while room < 0 and max(widths) > 1:
        foldable = [index for index, each in enumerate(widths) if each > 1]
        widths[max(foldable, key=lambda index: (not columns[index].numeric, widths[index]))] -= 1
        room += 1
    # Spare room goes to the cells first, the shortest first, and then to the headers.
    for texts in ([column.cells for column in columns], [[column.header] for column in columns]):
        wanted = [max(map(_width, each), default=0) for each in texts]
        for index in sorted(range(len(columns)), key=wanted.__getitem__):
            extra = max(0, min(room, wanted[index] - widths[index]))
            widths[index] += extra
            room -= extra
    return widths


def _grid(columns: Sequence[_Column], width: int) -> RichTable:
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, _GAP - 1, 0, 0))
    for column, each in zip(columns, _widths(columns, width), strict=True):
        grid.add_column(
            Text(column.header), justify="right" if column.numeric else "left", overflow="fold", width=each
        )
    for row in zip(*(column.cells for column in columns), strict=True):
        grid.add_row(*(Text(cell, style=_STYLES.get(cell, "")) for cell in row))
    return grid
