"""Sandbox and algebra verdicts, cached beside a recording so that a replay runs no code."""

from collections import defaultdict
from copy import deepcopy

from msgspec import Struct

from harness.store.files import read_document, write_document
from harness.store.recording import Recording
from harness.store.schema import FORMAT

VERDICTS = "verdicts.json"


class StoredVerdicts(Struct, kw_only=True):
    format: int = FORMAT
    items: dict[str, dict[str, str]]


class VerdictCache:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        stored = read_document(recording.folder / VERDICTS, StoredVerdicts)
        self._saved = stored.items if stored else {}
        self.by_item: defaultdict[str, dict[str, str]] = defaultdict(dict, deepcopy(self._saved))

    def save(self) -> None:
        items = {key: verdicts for key, verdicts in sorted(self.by_item.items()) if verdicts}
        if items != self._saved:
            with self._recording.lock():
                write_document(self._recording.folder / VERDICTS, StoredVerdicts(items=items))
            self._saved = deepcopy(items)
