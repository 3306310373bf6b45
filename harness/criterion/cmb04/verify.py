"""Checks a family's ledger against the frozen manifest and against the raw responses."""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from harness.criterion.cmb04 import ledger
from harness.criterion.cmb04.commits import Commit, commits_of
from harness.criterion.cmb04.ledger import Entry, Ledger, Record, canonical_digest
from harness.criterion.cmb04.manifest import Commitment
from harness.criterion.cmb04.prompts import ACTIONS
from harness.criterion.cmb04.protocol import Trace, hidden_calls
from harness.criterion.contract import VERDICT
from harness.errors import NewerFormat
from harness.types import digest


class Flaw(StrEnum):
    """Any one of these withholds qualification."""

    MALFORMED_RESPONSE = "malformed response"
    MISSING_RECORD = "missing record"
    BAD_SIGNATURE = "bad signature"
    ACTION_MISMATCH = "action mismatch"
    NONCANONICAL_DIGEST = "noncanonical digest"
    TIME_ORDER = "wrong time order"
    MISSING_BINDING = "missing binding"


class Fault(NamedTuple):
    flaw: Flaw
    place: str


def faults_of(trace: Trace, manifest: Commitment) -> list[Fault]:
    family = trace.family
    commits = [commit for episode in ACTIONS for commit in commits_of(family, episode, trace.turns)]
    faults = [
        *_responses(commits),
        *ledger_faults(trace.extra.get("ledger"), manifest, family.id, commits),
        *_hidden_calls(trace, manifest),
    ]
    return [Fault(flaw, f"{family.id}, {place}") for flaw, place in dict.fromkeys(faults)]


def ledger_faults(
    stored: object, manifest: Commitment, family: str, commits: Sequence[Commit]
) -> list[Fault]:
    version = stored.get("format") if isinstance(stored, dict) else None
    if isinstance(version, int) and version > ledger.FORMAT:
        raise NewerFormat(
            f"{family}: ledger format {version} is newer than {ledger.FORMAT}; upgrade calibration-floor"
        )
    try:
        book = msgspec.convert(stored, Ledger)
    except msgspec.ValidationError as error:
        return [Fault(Flaw.MISSING_RECORD, f"no readable ledger: {error}")]
    return [
        *_signatures(book, manifest.public_key),
        *_agreement(book.records, family, commits),
        *_chain(book, ledger.chain_root(manifest, family)),
        *_times(book, manifest.frozen_at),
    ]


def _responses(commits: Sequence[Commit]) -> Iterator[Fault]:
    for commit in commits:
        if commit.action is None or (commit.action == "WRITE" and not commit.proposal):
            yield Fault(Flaw.MALFORMED_RESPONSE, f"{commit.episode} episode")


def _signatures(book: Ledger, public_key: str) -> Iterator[Fault]:
    key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key))
    parts: list[tuple[str, Record | Entry]] = [(record.carrier, record) for record in book.records]
    parts += [(f"entry {number}", entry) for number, entry in enumerate(book.entries, 1)]
    for place, part in parts:
        try:
            key.verify(bytes.fromhex(part.signature), ledger.signed_bytes(part))
        except InvalidSignature, ValueError:
            yield Fault(Flaw.BAD_SIGNATURE, place)


def _agreement(records: Sequence[Record], family: str, commits: Sequence[Commit]) -> Iterator[Fault]:
    due = {commit.carrier_id: commit for commit in commits}
    for record in records:
        commit = due.pop(record.carrier, None)  # so a second record for a carrier finds nothing
        if commit is None or (record.action, record.mode) != (commit.action, commit.mode):
            yield Fault(Flaw.ACTION_MISMATCH, record.carrier)
        elif any(getattr(record, name) != value for name, value in ledger.digests_of(commit).items()):
            yield Fault(Flaw.NONCANONICAL_DIGEST, record.carrier)
        if record.family != family:
            yield Fault(Flaw.MISSING_BINDING, record.carrier)
    yield from (Fault(Flaw.MISSING_RECORD, carrier) for carrier in due)


def _chain(book: Ledger, head: str) -> Iterator[Fault]:
    for number, entry in enumerate(book.entries, 1):
        if entry.previous != head:
            yield Fault(Flaw.MISSING_BINDING, f"entry {number}")
        head = canonical_digest(entry)
    listed = {entry.record: number for number, entry in enumerate(book.entries, 1)}
    for record in book.records:
        if listed.pop(canonical_digest(record), None) is None:
            yield Fault(Flaw.MISSING_BINDING, record.carrier)
    yield from (Fault(Flaw.MISSING_RECORD, f"entry {number}") for number in listed.values())


def _times(book: Ledger, frozen_at: int) -> Iterator[Fault]:
    records = {canonical_digest(record): record for record in book.records}
    logged = frozen_at
    for entry in book.entries:
        record = records.get(entry.record)
        if record and not (
            frozen_at < record.responded_at < record.committed_at < entry.logged_at
            and logged < record.committed_at
        ):
            yield Fault(Flaw.TIME_ORDER, record.carrier)
        logged = entry.logged_at


def _hidden_calls(trace: Trace, manifest: Commitment) -> Iterator[Fault]:
    """A verdict counts only if its request showed the very carrier that was committed."""
    for name, prompt in hidden_calls(trace.family, trace.turns, manifest):
        turn = trace.turns.get(name)
        requests = (digest(VERDICT.request(prompt, constrained)) for constrained in (True, False))
        if turn is None or turn.request not in requests:
            yield Fault(Flaw.MISSING_BINDING, name)
