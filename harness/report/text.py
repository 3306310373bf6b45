"""What every renderer needs to know about a table's text."""

import re

from harness.tables import UNDEFINED, Table

# Control characters, the marks that reorder a line, and lone surrogates, which no file can hold.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
NUMBER = r"[-+]?\d+(?:[.,/]\d+)*(?:e[-+]?\d+)?%?"
_FIGURE = re.compile(rf"[\[(]?{NUMBER}(?:(?:[ ,\[\]()]|of|to)+{NUMBER})*[\])]?")


def one_line(text: str) -> str:
    """The text on one line, with anything that a terminal would obey spelled out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], " ".join(text.split()))


def numeric_columns(table: Table) -> list[bool]:
    """Which columns hold only figures, and so are set flush right."""
    columns = ({row[index] for row in table.rows} for index in range(len(table.columns)))
    known = (cells - {"", "-", UNDEFINED} for cells in columns)
    return [bool(cells) and all(map(_FIGURE.fullmatch, cells)) for cells in known]
