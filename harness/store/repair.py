"""`calfloor repair`: keep what is readable of a damaged recording, so that the rest can be made again."""

import shutil
import tempfile
import zlib
from contextlib import nullcontext, suppress
from pathlib import Path

from msgspec.structs import replace

from harness.errors import InputError, NewerFormat, StoreError
from harness.store.files import locked, read_bytes, read_document, writing
from harness.store.recording import (
    ARCHIVE,
    JOURNAL,
    MANIFEST,
    SEAL,
    VERDICTS,
    StoredVerdicts,
    decode_row,
    write_archive,
)
from harness.store.schema import Entry, Manifest, Seal
from harness.store.seal import is_intact, write_seal

_FILES = (MANIFEST, JOURNAL, ARCHIVE, SEAL, VERDICTS)


def repair(folder: Path) -> str:
    """The files as they were are first copied to a subfolder."""
    present = [folder / name for name in _FILES if (folder / name).is_file()]
    if not present:
        raise InputError(f"{folder}: not a recording: it has no {MANIFEST} or {ARCHIVE}")
    manifest = _readable(folder / MANIFEST, Manifest)
    with locked(folder.parent, manifest.lineage) if manifest else nullcontext(), writing(folder):
        seal = _readable(folder / SEAL, Seal)
        verdicts = _readable(folder / VERDICTS, StoredVerdicts)
        backup = Path(tempfile.mkdtemp(prefix="before-repair-", dir=folder))
        for path in present:
            shutil.copy(path, backup)
        rows = _salvage(read_bytes(folder / JOURNAL) or b"") | _salvage(_inflate(folder / ARCHIVE))
        if seal and is_intact(seal):
            write_seal(folder, _without_lost_rows(seal, rows))
        else:
            (folder / SEAL).unlink(missing_ok=True)
        write_archive(folder, rows.values())
        for name, document in ((MANIFEST, manifest), (VERDICTS, verdicts)):
            if document is None:
                (folder / name).unlink(missing_ok=True)
    return f"Kept {len(rows)} items; the next run generates any others. The old files are in {backup}"


def _readable[Stored](path: Path, schema: type[Stored]) -> Stored | None:
    try:
        return read_document(path, schema)
    except NewerFormat:
        raise
    except StoreError:
        return None


def _inflate(path: Path) -> bytes:
    """Everything before the first damaged byte."""
    content = read_bytes(path) or b""
    stream, parts = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16), []
    with suppress(zlib.error):
        for start in range(0, len(content), 64):
            parts.append(stream.decompress(content[start : start + 64]))
    return b"".join(parts)


def _salvage(content: bytes) -> dict[str, Entry]:
    rows: dict[str, Entry] = {}
    for line in content.split(b"\n"):
        with suppress(ValueError):
            row = decode_row(line)
            rows.setdefault(row.key, row)
    return rows


def _without_lost_rows(seal: Seal, rows: dict[str, Entry]) -> Seal:
    """The frozen choice stays. A row generated again then counts as added after the freeze."""

    def kept(digests: dict[str, str]) -> dict[str, str]:
        return {key: value for key, value in digests.items() if key in rows}

    return replace(seal, frozen=kept(seal.frozen), added=kept(seal.added), labels=kept(seal.labels))
