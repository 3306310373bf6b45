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
        self._saved = self._stored()
        self.by_item: defaultdict[str, dict[str, str]] = defaultdict(dict, deepcopy(self._saved))

    def save(self) -> None:
        new = {key: each for key, each in self.by_item.items() if each != self._saved.get(key, {})}
        if new:
            with self._recording.lock():
                items = self._stored()  # another run may have added some since
                items |= {key: items.get(key, {}) | verdicts for key, verdicts in new.items()}
                document = StoredVerdicts(items=dict(sorted(items.items())))
                write_document(self._recording.folder / VERDICTS, document)
            self._saved |= deepcopy(new)

    def _stored(self) -> dict[str, dict[str, str]]:
        stored = read_document(self._recording.folder / VERDICTS, StoredVerdicts)
        return stored.items if stored else {}
