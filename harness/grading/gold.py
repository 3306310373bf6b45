"""Gold answers as users hold them, brought to the form in which answers are compared."""

import math
from decimal import Decimal
from functools import lru_cache
from numbers import Integral, Real

from harness.errors import InputError
from harness.grading import choice
from harness.grading.kinds import KINDS
from harness.grading.reading import LINE_LIMIT, Place, Value

_WANTED = {"numeric": "a number", "choice": "an option's letter, index or text"}


def accepted_answers(gold: object, kind: str, choices: tuple[str, ...]) -> tuple[str, ...]:
    """The canonical answers that count as correct."""
    aliases = gold if isinstance(gold, list | tuple | set | frozenset) else (gold,)
    accepted = tuple(filter(None, (_canonical(_spelled(each, kind), kind, choices) for each in aliases)))
    if not accepted:
        raise InputError(f"the gold answer {gold!r:.80} is not {_WANTED[kind]}, as kind {kind!r} needs")
    return accepted


def _spelled(gold: object, kind: str) -> str:
    if isinstance(gold, str):
        return gold
    if isinstance(gold, bool):
        return ""
    if isinstance(gold, Integral):
        return chr(ord("A") + int(gold)) if kind == "choice" and 0 <= int(gold) < 26 else str(gold)
    if isinstance(gold, float | Decimal):
        return f"{Decimal(str(gold)):f}" if math.isfinite(gold) else ""
    return str(gold) if isinstance(gold, Real) else ""


@lru_cache(maxsize=1 << 14)
def _canonical(gold: str, kind: str, choices: tuple[str, ...]) -> str | None:
    gold = gold.rpartition("####")[2].strip()  # a worked solution ends in its answer
    reading = KINDS[kind].read(gold[:LINE_LIMIT], Place.ENCLOSED, choices)
    if isinstance(reading, Value):
        return reading.answer
    return choice.letter_of(gold, choices) if kind == "choice" else None
