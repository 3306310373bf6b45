"""Lets the workers of one run share a failure, so that each does not try a dead service in its turn."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.errors import BackendError
from harness.store.files import LOCKS, read_bytes


@contextmanager
def failing_once(recording: Path, run_id: str | None) -> Iterator[None]:
    """The caller holds the recording's lock. A later run has another id, so it tries again."""
    note = recording.parent / LOCKS / f"{recording.name}.failed"
    failed_run, _, cause = (read_bytes(note) or b"").decode(errors="replace").partition("\n")
    if failed_run == run_id:
        raise BackendError(cause)
    try:
        yield
    except BackendError as error:
        if run_id:
            with suppress(OSError):
                note.write_bytes(f"{run_id}\n{error}".encode(errors="replace"))
        raise
