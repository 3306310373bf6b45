"""A row of a file, and the dotted paths that reach into it."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

# Columns are looked for no deeper than this; a path that the user writes may go further.
_LISTED_DEPTH = 4
_LISTED_ITEMS = 4


class Row(NamedTuple):
    place: str  # "line 12" or "row 12", for messages
    fields: dict[str, Any]  # every value of a CSV file is a string


def plain_name(name: str) -> str:
    """A column's name with letter case, spaces and hyphens evened out."""
    return "_".join(name.casefold().replace("-", " ").split())


def lookup(value: Any, path: str) -> Any:
    """The value at a path such as `extra.outputs.0.text`, or None. Index -1 is a list's last item."""
    while path:
        if isinstance(value, dict):
            if path in value:  # a flattened table has dots in its names
                return value[path]
            key, _, path = path.partition(".")
            value = value.get(key)
        elif isinstance(value, list):
            key, _, path = path.partition(".")
            try:
                value = value[int(key)]
            except ValueError, IndexError:
                return None
        else:
            return None
    return value


def column_paths(value: Any, prefix: str = "", depth: int = _LISTED_DEPTH) -> Iterator[str]:
    """Every path into a row, parents before their children. A list of plain values is one column."""
    children: list[tuple[Any, Any]] = []
    if isinstance(value, dict):
        children = list(value.items())
    elif isinstance(value, list) and value and isinstance(value[0], dict | list):
        children = list(enumerate(value[:_LISTED_ITEMS]))
    for key, child in children:
        yield f"{prefix}{key}"
        if depth > 1:
            yield from column_paths(child, f"{prefix}{key}.", depth - 1)


def spread(values: Sequence[Any], size: int = 2000) -> Sequence[Any]:
    """Evenly spaced values, since a file is often sorted by task."""
    if len(values) <= size:
        return values
    return [values[index * len(values) // size] for index in range(size)]
