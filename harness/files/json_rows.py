"""Rows from JSON Lines, or from one JSON document."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import IO, Any

import msgspec

from harness.errors import InputError
from harness.files import limits
from harness.files.rows import Row, lookup


def parse_json(text: str, place: str | None = None) -> Any:
    try:
        return msgspec.json.decode(text)
    except ValueError, RecursionError, msgspec.DecodeError:
        pass  # Logs written from Python hold NaN, which only the slower standard parser reads.
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        ran_out = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
        cause = "is cut off" if ran_out else f"is not valid JSON ({error.msg}: column {error.colno})"
        raise InputError(f"{place or f'line {error.lineno}'} {cause}") from None
    except RecursionError:
        raise InputError(f"{place or 'the document'} is nested too deeply to read") from None
    except ValueError:
        raise InputError(f"{place or 'the document'} holds a number too long to read") from None


def json_rows(text: IO[str], rows: str | None, *, one_a_line: bool) -> Iterator[Row]:
    """Either layout turns up under either suffix, so the first line decides."""
    first = text.readline(limits.DOCUMENT_BYTES + 1)
    limits.check(len(first), limits.DOCUMENT_BYTES, "line 1")
    opening = first.strip()
    if one_a_line and rows is None and opening != "{" and not opening.startswith("["):
        yield from _line_rows(chain([first], limits.lines(text, 2)))
        return
    second = text.readline(limits.DOCUMENT_BYTES + 1)
    if opening.startswith("{") and opening.endswith("}") and second.startswith("{"):
        yield from _line_rows(chain([first, second], limits.lines(text, 3)))
        return
    whole = first + second + text.read(max(limits.DOCUMENT_BYTES + 1 - len(first) - len(second), 0))
    limits.check(len(whole), limits.DOCUMENT_BYTES, "as a single JSON document, not JSON Lines, it")
    if whole and not whole.isspace():
        for number, record in enumerate(_records(parse_json(whole), rows), 1):
            yield _row(f"row {number}", record)


def _line_rows(lines: Iterable[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if line and not line.isspace():
            place = f"line {number}"
            yield _row(place, parse_json(line, place))


def _row(place: str, record: Any) -> Row:
    if not isinstance(record, dict):
        raise InputError(f"{place} is not a JSON object")
    return Row(place, record)


def _records(document: Any, rows: str | None) -> list[Any]:
    if rows is None and isinstance(document, dict):
        rows = _rows_path(document)
    found = lookup(document, rows) if rows else document
    if isinstance(found, dict) and _are_rows_by_id(found):
        return [
            {"id": key, **record}
            for key, record in found.items()
            if key != "type" or isinstance(record, dict)
        ]
    if not isinstance(found, list):
        keys = f"; its keys are {', '.join(list(document)[:20])}" if isinstance(document, dict) else ""
        where = f" at {rows!r}" if rows else ", so say where they are with --rows"
        raise InputError(f"no list of rows{where}{keys}")
    return found


def _are_rows_by_id(found: dict[str, Any]) -> bool:
    # OpenCompass writes its "type" among the rows.
    return all(isinstance(record, dict) or key == "type" for key, record in found.items())


def _rows_path(document: dict[str, Any]) -> str | None:
    if "eval" in document and "samples" in document:
        return "samples"  # an Inspect log, whose other lists are summaries
    if "evalId" in document or lookup(document, "results.results.0.promptIdx") is not None:
        return "results.results"  # promptfoo's, likewise
    if isinstance(details := document.get("details"), dict) and details and _are_rows_by_id(details):
        return "details"
    inner = (
        (f"{key}.{name}", value)
        for key, child in document.items()
        if isinstance(child, dict)
        for name, value in child.items()
    )
    paths = _lists_of_objects(document.items())
    if not paths and not (len(document) > 2 and all(isinstance(each, dict) for each in document.values())):
        paths = _lists_of_objects(inner)
    if len(paths) > 1:
        raise InputError(f"the rows could be under {' or '.join(paths[:10])}; choose with --rows")
    return paths[0] if paths else None


def _lists_of_objects(entries: Iterable[tuple[str, Any]]) -> list[str]:
    return [
        path for path, value in entries if isinstance(value, list) and value and isinstance(value[0], dict)
    ]
