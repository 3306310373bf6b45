"""Tables for a spreadsheet and for a paper. No cell becomes a formula or a command."""

import csv
import io
import re
from collections.abc import Callable, Sequence

from harness.report.markdown import to_markdown
from harness.report.text import numeric_columns, one_line
from harness.tables import Table

_PLAIN_NUMBER = re.compile(r"[-+]?(?:\d+(?:,\d{3})*(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?%?|-")
# After a semicolon too, where a spreadsheet in much of Europe starts a new cell.
_FORMULA_START = re.compile(r"(?:^|(?<=;))(?=\"?[-+=@])")

_LATEX = str.maketrans(
    {
        **{character: "\\" + character for character in "&%$#_{}"},
        **{character: f"{{{character}}}" for character in "[]*`"},  # `\\` would take these as its options
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "\N{GREEK CAPITAL LETTER DELTA}": r"$\Delta$",
        "\N{GREEK SMALL LETTER DELTA}": r"$\delta$",
        "\N{GREEK SMALL LETTER TAU}": r"$\tau$",
        "\N{GREEK SMALL LETTER LAMDA}": r"$\lambda$",
        "\N{LESS-THAN OR EQUAL TO}": r"$\le$",
        "\N{GREATER-THAN OR EQUAL TO}": r"$\ge$",
        "\N{RIGHTWARDS ARROW}": r"$\to$",
        "\N{PLUS-MINUS SIGN}": r"$\pm$",
    }
)
_MINUS = re.compile(r"(?<![\w-])-(?=\d)")
_PROSE = 40  # a column with a longer cell wraps


def to_csv(table: Table) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_inert, row) for row in (table.columns, *table.rows))
    return text.getvalue()


def _inert(cell: str) -> str:
    cell = one_line(cell)
    return cell if _PLAIN_NUMBER.fullmatch(cell) else _FORMULA_START.sub("'", cell)


def to_latex(table: Table) -> str:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(_latex, cells)) + r" \\"

    wraps = (any(len(row[index]) > _PROSE for row in table.rows) for index in range(len(table.columns)))
    layout = "".join(
        "r" if numeric else r"p{0.4\linewidth}" if wrap else "l"
        for numeric, wrap in zip(numeric_columns(table), wraps, strict=True)
    )
    grid = [
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{layout}}}",
        *(r"\toprule", line(table.columns), r"\midrule", *map(line, table.rows), r"\bottomrule"),
        r"\end{tabular}}",
    ]
    notes = rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {' '.join(map(_latex, table.notes))}}}"
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{_latex(table.title)}}}\smallskip",
        *(grid if table.columns else ()),
        *([notes] if table.notes else ()),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _latex(text: str) -> str:
    return _MINUS.sub("$-$", one_line(text).translate(_LATEX))


# By file suffix.
FORMATS: dict[str, Callable[[Table], str]] = {
    "csv": to_csv,
    "md": lambda table: to_markdown([table]),
    "tex": to_latex,
}
