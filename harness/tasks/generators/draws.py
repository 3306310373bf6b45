"""Random choices that every Python version makes alike, which `random` does not promise."""

import hashlib
from collections.abc import Sequence
from typing import TypeVar

Option = TypeVar("Option")

NAMES = (
    *("Ana", "Ben", "Cara", "Dev", "Eli", "Fay", "Gus", "Hana", "Ivan", "Jill", "Kim", "Leo"),
    *("Mia", "Nick", "Omar", "Pam", "Raj", "Sara", "Tom", "Uma", "Vera", "Will", "Yuki", "Zoe"),
)
THINGS = (
    *("apple", "book", "coin", "stamp", "shell", "pencil", "marble", "ticket", "candle", "button"),
    *("kite", "drum", "lamp", "spoon", "hat", "ring", "map", "cup", "rope", "key", "bell", "flag"),
)


class Draws:
    """Reads digits, in whatever base is asked for, off one very large seeded number."""

    def __init__(self, seed: str) -> None:
        self._rest = int.from_bytes(hashlib.shake_128(seed.encode()).digest(96))

    def between(self, low: int, high: int) -> int:
        self._rest, digit = divmod(self._rest, high - low + 1)
        return low + digit

    def one(self, options: Sequence[Option]) -> Option:
        return options[self.between(0, len(options) - 1)]

    def several(self, options: Sequence[Option], count: int) -> list[Option]:
        left = list(options)
        return [left.pop(self.between(0, len(left) - 1)) for _ in range(count)]
