"""Word problems about a count that rises and falls.

Every second step of difficulty adds a change. Odd levels use numbers under 10, even levels under 60.
"""

from harness.tasks.generators.draws import NAMES, THINGS, Draws
from harness.types import Item

_GAINS = ("buys {} more", "finds {} more", "wins {} more", "gets {} more")
_LOSSES = ("loses {}", "sells {}", "gives away {}")


def make(item_id: str, difficulty: int, draws: Draws) -> Item:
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
