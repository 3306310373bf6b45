"""Writes that survive a kill, reads that name what is damaged, and locks."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from harness.errors import NewerFormat, StoreError
from harness.store.schema import FORMAT

LOCKS = ".locks"


class _Versioned(msgspec.Struct):
    format: int


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"{path}: cannot write: {error.strerror or error}. Finished items are kept: "
            "free some space or make the folder writable (or pass --recordings DIR), then run again"
        ) from None


def replace_file(path: Path, content: bytes) -> None:
    """Readers see the old content or the new, never a part. The caller holds the lock."""
    draft = path.with_name(f".{path.name}.tmp")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def read_bytes(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise StoreError(f"{path}: cannot read: {error.strerror}") from None


def write_document(path: Path, document: object) -> None:
    replace_file(path, msgspec.json.format(msgspec.json.encode(document), indent=1) + b"\n")


def read_document[Stored](path: Path, schema: type[Stored]) -> Stored | None:
    content = read_bytes(path)
    if content is None:
        return None
    try:
        version = msgspec.json.decode(content, type=_Versioned).format
        if version > FORMAT:
            raise NewerFormat(f"{path}: format {version} is newer than {FORMAT}; upgrade calibration-floor")
        return msgspec.json.decode(content, type=schema)
    except ValueError as error:
        raise damaged(path, str(error)) from None


def damaged(path: Path, cause: str) -> StoreError:
    return StoreError(
        f"{path}: damaged: {cause}. Restore it from version control, "
        f"or keep what is readable with `calfloor repair {path.parent}`"
    )


@contextmanager
def locked(root: Path, name: str, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Held against other processes; the system releases it when its holder dies."""
    from filelock import FileLock, Timeout

    folder = root / LOCKS
    lock = FileLock(folder / f"{name}.lock")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            on_wait()
            lock.acquire()
    try:
        yield
    finally:
        lock.release()
