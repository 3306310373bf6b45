"""Seeded tasks that need no download and are in no training set."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache, partial
from string import ascii_uppercase

from harness.errors import InputError
from harness.tasks.base import Task
from harness.types import Item, Kind

NAMES = (
    *("Ana", "Ben", "Cara", "Dev", "Eli", "Fay", "Gus", "Hana", "Ivan", "Jill", "Kim", "Leo"),
    *("Mia", "Nick", "Omar", "Pam", "Raj", "Sara", "Tom", "Uma", "Vera", "Will", "Yuki", "Zoe"),
)
THINGS = (
    *("apple", "book", "coin", "stamp", "shell", "pencil", "marble", "ticket", "candle", "button"),
    *("kite", "drum", "lamp", "spoon", "hat", "ring", "map", "cup", "rope", "key", "bell", "flag"),
)


class Draws:
    """Random choices that every Python version makes alike, which `random` does not promise."""

    """Reads digits, in whatever base is asked for, off one very large seeded number."""

    def __init__(self, seed: str) -> None:
        self._rest = int.from_bytes(hashlib.shake_128(seed.encode()).digest(96))

    def between(self, low: int, high: int) -> int:
        self._rest, digit = divmod(self._rest, high - low + 1)
        return low + digit

    def one[Option](self, options: Sequence[Option]) -> Option:
        return options[self.between(0, len(options) - 1)]

    def several[Option](self, options: Sequence[Option], count: int) -> list[Option]:
        left = list(options)
        return [left.pop(self.between(0, len(left) - 1)) for _ in range(count)]


_GAINS = ("buys {} more", "finds {} more", "wins {} more", "gets {} more")
_LOSSES = ("loses {}", "sells {}", "gives away {}")


def _arithmetic(item_id: str, difficulty: int, draws: Draws) -> Item:
    """A count that rises and falls. Every second level adds a change; odd ones use numbers under 10."""
    name, things = draws.one(NAMES), draws.one(THINGS) + "s"
    largest = 9 if difficulty % 2 else 59
    count = draws.between(3, largest)
    sentences = [f"{name} has {count} {things}."]
    for step in range((difficulty + 1) // 2):
        loses = count > 2 and draws.one((False, True))
        amount = draws.between(2, min(count - 1, largest) if loses else largest)
        count += -amount if loses else amount
        change = draws.one(_LOSSES if loses else _GAINS).format(amount)
        sentences.append(f"{'Then ' if step else ''}{name} {change} {things}.")
    return Item(item_id, " ".join([*sentences, f"How many {things} does {name} have now?"]), str(count))


def _lookup(item_id: str, difficulty: int, draws: Draws) -> Item:
    """Who holds a thing? Level 1 has two people and level 2 four. Each further level adds a swap."""
    people = draws.several(NAMES, 2 if difficulty == 1 else 4)
    held = dict(zip(people, draws.several(THINGS, len(people)), strict=True))
    sentences = [f"{person} has the {thing}." for person, thing in held.items()]
    for _ in range(difficulty - 2):
        one, other = draws.several(people, 2)
        held[one], held[other] = held[other], held[one]
        sentences.append(f"Then {one} and {other} swap.")
    holder, choices = draws.one(people), draws.several(people, len(people))
    question = " ".join([*sentences, f"Who has the {held[holder]}{' now' if difficulty > 2 else ''}?"])
    return Item(item_id, question, ascii_uppercase[choices.index(holder)], tuple(choices))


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
    "arithmetic": partial(_task, "arithmetic", "numeric", _arithmetic),
    "lookup": partial(_task, "lookup", "choice", _lookup),
}
