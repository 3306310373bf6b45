"""The split, the sample and the digests. All rest on hashes, so none moves when items are added."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import astuple

from harness.types import CodeTests, Item, Split

SEED = 2026


def digest(*parts: object) -> str:
    """Twelve hex digits, the same on every machine and in every version."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]


def split_of(id: str) -> Split:
    return "holdout" if int(digest(SEED, "split", id), 16) % 2 else "dev"


def sample(items: Iterable[Item], n: int | None) -> list[Item]:
    """The first `n` items in a seeded order, so a larger sample extends a smaller one. None takes all."""
    return sorted(items, key=lambda item: (digest(SEED, "sample", item.id), item.id))[:n]


def item_digest(item: Item) -> str:
    gold = {"code": astuple(item.gold)} if isinstance(item.gold, CodeTests) else item.gold
    return digest(item.question, item.choices, gold)
