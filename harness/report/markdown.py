"""Tables as Markdown that reads well raw, diffs well, and renders every cell as plain text."""

import re
from collections.abc import Iterable, Sequence

from harness.report.text import NUMBER, numeric_columns, one_line
from harness.tables import Table

# Only what could act as markup is escaped, so `p_norm`, `p < 0.05` and `[+0.01, +0.02]` stay as they are.
_INLINE = re.compile(
    r"""[\\|`]
    | (?<![^\W_])_ | _(?![^\W_])      # an underscore inside a word is no emphasis
    | <(?![ =])                       # a tag or an autolink
    | <(?==\S*@)
    | &(?=\#?\w+;)                    # an entity
    | (?<=\])[(\[:] | \[(?=[\^!])     # a link, its definition, a footnote, an alert
    | :(?=//) | (?<=www)\.            # a bare address
    | (?<!\S)\#(?=\#*$)               # the end of a heading
    """,
    re.VERBOSE | re.IGNORECASE,
)
_PAIRED = "*~$"  # harmless alone, as in AUROC*
_BLOCK_START = re.compile(r"^(?:\d+(?=[.)](?: |$))|(?=[#>]|[-+*](?: |$)|--|\[[ xX]\]))")
_WHOLE_NUMBER = re.compile(rf"(?<![\w.-]){NUMBER}(?![\w-])")
_NUMBER_WIDTH = 7
_WIDEST_PADDING = 48


def escape(text: str) -> str:
    """One line of Markdown that renders as `text`."""
    text = _INLINE.sub(r"\\\g<0>", one_line(text))
    for mark in _PAIRED:
        if text.count(mark) > 1:
            text = text.replace(mark, "\\" + mark)
    return text


def bullet(text: str) -> str:
    return "- " + _BLOCK_START.sub(r"\g<0>\\", escape(text))


def to_markdown(tables: Iterable[Table]) -> str:
    return "\n".join(_table(table) for table in tables)


def _table(table: Table) -> str:
    parts = [f"## {escape(table.title)}"]
    if table.columns:
        parts.append("\n".join(_grid(table)))
    if table.notes:
        parts.append("\n".join(map(bullet, table.notes)))
    return "\n\n".join(parts) + "\n"


def _grid(table: Table) -> list[str]:
    header, *body = ([escape(cell) for cell in row] for row in (table.columns, *table.rows))
    widths = [_width(column) for column in zip(header, *body, strict=True)]
    layout = list(zip(widths, numeric_columns(table), strict=True))
    rule = ["-" * (width - 1) + (":" if right else "-") for width, right in layout]

    def line(cells: Sequence[str]) -> str:
        padded = (
            cell.rjust(width) if right else cell.ljust(width)
            for cell, (width, right) in zip(cells, layout, strict=True)
        )
        return f"| {' | '.join(padded)} |"

    return [line(cells) for cells in (header, rule, *body)]


def _width(column: Sequence[str]) -> int:
    """Every number counts as equally wide, so that a changed one moves no other row."""
    header, *cells = column
    lengths = (len(_WHOLE_NUMBER.sub("0" * _NUMBER_WIDTH, cell)) for cell in cells)
    return max(3, len(header), *(min(length, _WIDEST_PADDING) for length in lengths))
