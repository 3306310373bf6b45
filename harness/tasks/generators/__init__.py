"""Seeded tasks that need no download and are in no training set."""

from collections.abc import Callable
from functools import cache, partial

from harness.errors import InputError
from harness.tasks.base import Task
from harness.tasks.generators import arithmetic, lookup
from harness.tasks.generators.draws import Draws
from harness.types import Item, Kind

SIZE = 5000
DEFAULT_DIFFICULTY = 2
MAX_DIFFICULTY = 12

# Part of the recording's key: raise it whenever a generator's items change.
VERSION = 1


def _task(name: str, kind: Kind, make: Callable[[str, int, Draws], Item], difficulty: int | None) -> Task:
    level = difficulty or DEFAULT_DIFFICULTY
    if level > MAX_DIFFICULTY:
        raise InputError(f"{name}: difficulty must be from 1 to {MAX_DIFFICULTY}, not {level}")
    identity: dict[str, str | int] = {"generator": name, "difficulty": level, "version": VERSION}
    return Task(kind, partial(_items, name, make, level), identity=identity)


@cache
def _items(name: str, make: Callable[[str, int, Draws], Item], level: int) -> list[Item]:
    ids = (f"{name}-{level}-{index}" for index in range(SIZE))
    return [make(item_id, level, Draws(item_id)) for item_id in ids]


GENERATORS: dict[str, Callable[[int | None], Task]] = {
    "arithmetic": partial(_task, "arithmetic", "numeric", arithmetic.make),
    "lookup": partial(_task, "lookup", "choice", lookup.make),
}
