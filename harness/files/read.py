"""Rows from any file, and the one reader of the TOML files that users write."""

import gzip
import io
import tomllib
import zipfile
import zlib
from collections.abc import Iterator
from math import inf
from pathlib import Path
from typing import IO, Any, cast

from harness.errors import InputError
from harness.files import limits
from harness.files.delimited import delimited_rows, delimiter_of, sheet_rows
from harness.files.json_rows import json_rows, parse_json
from harness.files.rows import Row as Row

_JSON = (".json", ".jsonl", ".ndjson")
_DELIMITED = (".csv", ".tsv", ".tab")
SUFFIXES = (*_JSON, *_DELIMITED, ".xlsx", ".parquet", ".eval")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # by preference: left to itself, the library garbles some UTF-8
_GARBLED = 0.5  # its measure of mess, past which "Windows-1252" is some other code page


def read_rows(path: Path | str, rows: str | None = None) -> Iterator[Row]:
    """Yield each row as `(place, fields)`. `rows` names a sheet, or the path to a JSON document's rows.

    The file is read as the rows are consumed. Every fault in it, and a file with no rows, is an InputError.
    """
    path = Path(path)
    count = 0
    try:
        for count, row in enumerate(_rows_by_suffix(path, rows), 1):
            if count > limits.ROWS:
                raise InputError(f"more than {limits.ROWS:,} rows, which is the limit")
            yield row
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (EOFError, zlib.error, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: the compressed file is cut off or damaged ({error})") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    if not count:
        raise InputError(f"{path}: it holds no rows")


def is_split_by_semicolons(path: Path) -> bool:
    """Spreadsheets save CSV so where the decimal mark is a comma. For a file that `read_rows` has read."""
    if _suffix(path) not in _DELIMITED:
        return False
    with _text(_open(path)) as text:
        return delimiter_of(text) == ";"


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _open(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb"))


def _text(stream: IO[bytes]) -> IO[str]:
    from charset_normalizer import from_bytes

    stream.seek(limits.ANY_ENCODING_BYTES)
    is_large = bool(stream.read(1))
    stream.seek(0)
    if is_large:
        return io.TextIOWrapper(stream, encoding="utf-8-sig")
    content = stream.read()
    stream.seek(0)
    found = from_bytes(content, cp_isolation=_ENCODINGS, threshold=inf, preemptive_behaviour=False)
    fits = [each.encoding for each in found if each.encoding != "cp1252" or each.chaos < _GARBLED]
    encoding = min(fits, key=_ENCODINGS.index, default="utf_8")
    return io.TextIOWrapper(stream, encoding=encoding.replace("utf_8", "utf_8_sig"))


def _rows_by_suffix(path: Path, rows: str | None) -> Iterator[Row]:
    suffix = _suffix(path)
    limits.check(path.stat().st_size, limits.FILE_BYTES, "the file")
    if suffix not in SUFFIXES:
        raise InputError(f"its name must end in one of {', '.join(SUFFIXES)}, with or without .gz")
    with _open(path) as stream:
        if suffix == ".parquet":
            yield from _parquet_rows(stream)
        elif suffix == ".xlsx":
            yield from _workbook_rows(stream, rows)
        elif suffix == ".eval":
            yield from _inspect_rows(stream)
        else:
            with _text(stream) as text:
                if suffix in _JSON:
                    yield from json_rows(text, rows, one_a_line=suffix != ".json")
                else:
                    yield from delimited_rows(limits.lines(text))


def _workbook_rows(stream: IO[bytes], name: str | None) -> Iterator[Row]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    with zipfile.ZipFile(stream) as archive:
        limits.check(
            sum(each.file_size for each in archive.infolist()), limits.DOCUMENT_BYTES, "the workbook"
        )
    stream.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(stream)
        shown = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
        sheets = {
            each: book.get_sheet_by_name(each, load_merged_cells=False)
            for each in ([name] if name else shown)
        }
    except CalamineError as error:
        raise InputError(f"not a readable workbook, or no such sheet ({error})") from None
    tables = [each for each, sheet in sheets.items() if sheet.width > 1 and sheet.height > 1]
    if len(tables) > 1:
        listed = " or ".join(tables[:10])
        raise InputError(f"the rows could be in {listed}; choose with --rows, or `rows` in a study")
    if tables:
        yield from sheet_rows(sheets[tables[0]].to_python(skip_empty_area=False))


def _parquet_rows(stream: IO[bytes]) -> Iterator[Row]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        table = ParquetFile(stream)
        groups = (table.metadata.row_group(index) for index in range(table.num_row_groups))
        limits.check(sum(group.total_byte_size for group in groups), limits.FILE_BYTES, "the table")
        records = (record for batch in table.iter_batches(4096) for record in batch.to_pylist())
        for number, record in enumerate(records, 1):
            yield Row(f"row {number}", record)
    except pyarrow.ArrowException as error:
        raise InputError(f"not a readable Parquet file ({error})") from None


def _inspect_rows(stream: IO[bytes]) -> Iterator[Row]:
    with zipfile.ZipFile(stream) as archive:
        # A sample that was retried is written again under the same name, and the last one counts.
        samples = {each.filename: each for each in archive.infolist() if each.filename.startswith("samples/")}
        limits.check(sum(each.file_size for each in samples.values()), limits.FILE_BYTES, "the archive")
        if any(name.endswith("/skeleton.json") for name in samples):
            raise InputError("its samples are split into chunks; audit the log that it was converted from")
        for name, member in samples.items():
            limits.check(member.file_size, limits.ROW_BYTES, name)
            sample = parse_json(archive.read(member).decode(), name)
            if not isinstance(sample, dict):
                raise InputError(f"{name} is not an Inspect sample")
            yield Row(name, sample)


MAX_FILE_BYTES = 1_000_000


def read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: a TOML file may hold {MAX_FILE_BYTES:,} bytes at most")
        with path.open("rb") as stream, _text(stream) as text:
            return tomllib.loads(text.read())
    except OSError as error:
        raise InputError(f"{path}: cannot read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not TOML: {error}") from None
