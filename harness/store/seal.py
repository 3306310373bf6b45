"""The holdout seal: freeze a choice made on dev, then open the holdout, once.

It guards against peeking and accidental edits, not against an adversary, who could recompute every digest.
"""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from harness.errors import StoreError
from harness.files import cache_dir
from harness.store.files import damaged, locked, read_bytes, write_document, writing
from harness.store.recording import SEAL, Recording, relatives
from harness.store.schema import Entry, Seal, id_in
from harness.types import Json, Split, digest

if TYPE_CHECKING:
    from cryptography.fernet import Fernet


def encrypt(labels: Json) -> str:
    return _cipher(cache_dir()).encrypt(msgspec.json.encode(labels)).decode()


def decrypt(sealed: str) -> Json | None:
    """None if it was sealed under a key that is now lost, or on another machine."""
    from cryptography.fernet import InvalidToken

    try:
        return msgspec.json.decode(_cipher(cache_dir()).decrypt(sealed), type=Json)
    except InvalidToken:
        return None


@cache
def _cipher(folder: Path) -> Fernet:
    from cryptography.fernet import Fernet

    path = folder / "seal.key"
    try:
        with locked(folder, "seal-key"), writing(path):
            with suppress(ValueError):
                return Fernet(read_bytes(path) or b"")
            key = Fernet.generate_key()
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
                file.write(key)
            return Fernet(key)
    except StoreError:  # its remedy speaks of the recordings' folder
        raise StoreError(
            f"{path}: cannot keep the seal's key there; free some space, or set CALFLOOR_CACHE "
            "to a writable folder, then run again"
        ) from None


def open_holdout(
    recording: Recording,
    choice: Json,
    labels_at_source: Callable[[], Mapping[str, Json]],
    sample: Collection[str] | None = None,
    *,
    anew: bool = False,
) -> Seal:
    """Freezes `choice` unless one is frozen already, then stores the holdout in the clear.

    With `anew`, it replaces a choice that was frozen on fewer items.

    Each step is written before the next begins, so a killed run goes on from where it was.
    `labels_at_source` gives labels by item key, and is called only if the seal's key is lost.
    Rows outside `sample`, such as those of a question since mended, take no part in the freeze.
    """
    if anew or recording.seal is None or not _is_open(recording, recording.seal):
        with recording.lock():
            recording.reload()
            seal = recording.seal or write_seal(recording.folder, _freeze(recording, choice, sample))
            _verify(recording, seal)
            if anew and is_outgrown(seal, sample or ()):
                seal = write_seal(recording.folder, _replacing(seal, _freeze(recording, choice, sample)))
            recording.seal = seal if _is_open(recording, seal) else _open(recording, seal, labels_at_source)
    _verify(recording, recording.seal)
    return recording.seal


def is_outgrown(seal: Seal, sample: Collection[str]) -> bool:
    """Whether `sample` has items that the seal has never met, with any gold."""
    return not set(map(id_in, sample)) <= set(map(id_in, seal.frozen | seal.added))


def unsealed(rows: Sequence[Entry], labels_at_source: Callable[[], Mapping[str, Json]]) -> list[Entry]:
    opened = {row.key: decrypt(row.sealed) for row in rows if row.sealed}
    if None in opened.values():
        source = labels_at_source()
        opened = {key: source.get(key) if labels is None else labels for key, labels in opened.items()}
    return [replace(row, labels=opened[row.key], sealed=None) if row.sealed else row for row in rows]


def edited_items(recording: Recording, seal: Seal) -> list[str]:
    """Ids of the rows whose text, logprobs or labels are not those that were sealed."""
    texts = seal.frozen | seal.added
    return [
        row.id
        for key, row in recording.rows.items()
        if (_text_digest(row), digest(row.labels)) != (texts.get(key), seal.labels.get(key))
    ]


def write_seal(folder: Path, seal: Seal) -> Seal:
    seal = replace(seal, check=_check(seal))
    write_document(folder / SEAL, seal)
    return seal


def is_intact(seal: Seal) -> bool:
    return seal.check == _check(seal)


def _is_open(recording: Recording, seal: Seal) -> bool:
    return all(row.sealed is None and key in seal.labels for key, row in recording.rows.items())


def _freeze(recording: Recording, choice: Json, sample: Collection[str] | None) -> Seal:
    rows = [recording.rows[key] for key in sorted(recording.rows if sample is None else sample)]
    texts = {row.key: _text_digest(row) for row in rows}
    splits: tuple[Split, ...] = ("dev", "holdout")
    return Seal(
        choice=choice,
        post_hoc=_seen_before(recording),
        halves={
            split: digest([texts[row.key] for row in rows if row.split == split], 64) for split in splits
        },
        frozen=texts,
    )


def _replacing(trial: Seal, full: Seal) -> Seal:
    """The same method picks from more dev rows, whatever the trial's holdout showed. Earlier digests win."""
    texts = trial.frozen | trial.added
    is_same_method = trial.choice.get("method") == full.choice.get("method")
    return replace(
        full,
        post_hoc=trial.post_hoc if is_same_method else "the method changed after a trial opened the holdout",
        frozen={key: texts.get(key, text) for key, text in full.frozen.items()},
        added={key: text for key, text in texts.items() if key not in full.frozen},
        labels=trial.labels,
    )


def _seen_before(recording: Recording) -> str | None:
    if any(row.split == "holdout" and row.sealed is None for row in recording.rows.values()):
        return "the holdout was already open when this choice was frozen"
    if any(other.seal and other.manifest.name == recording.manifest.name for other in relatives(recording)):
        return "this holdout had been opened under other prompts or budgets"
    return None


def _open(recording: Recording, seal: Seal, labels_at_source: Callable[[], Mapping[str, Json]]) -> Seal:
    rows = recording.rows
    rows |= {row.key: row for row in unsealed(list(rows.values()), labels_at_source)}
    added = {key: _text_digest(row) for key, row in rows.items() if key not in seal.frozen}
    labels_seen = {key: digest(row.labels) for key, row in rows.items()}
    # Digests already in the seal win, so opening again never launders an edit.
    seal = write_seal(
        recording.folder, replace(seal, added=added | seal.added, labels=labels_seen | seal.labels)
    )
    recording.compress()
    return seal


def _verify(recording: Recording, seal: Seal) -> None:
    if not is_intact(seal):
        raise damaged(recording.folder / SEAL, "it was edited after it was frozen")
    for row in recording.rows.values():
        if row.split == "dev" and row.labels is None:
            raise StoreError(
                f"{recording.folder}: dev item {row.id} has lost its labels; restore the rows file"
            )


def _text_digest(row: Entry) -> str:
    turns = {
        name: (turn.text, turn.finish, [(t.start, t.end, t.logprob, t.alternatives) for t in turn.tokens])
        for name, turn in row.turns.items()
    }
    return digest((row.id, row.digest, row.split, turns, row.extra))


def _check(seal: Seal) -> str:
    return digest((seal.choice, seal.post_hoc, seal.halves, seal.frozen, seal.added, seal.labels), 64)
