"""Multiple choice: who holds a thing?

Level 1 has two people and level 2 four. Each further level adds a swap that must be followed.
"""

from string import ascii_uppercase

from harness.tasks.generators.draws import NAMES, THINGS, Draws
from harness.types import Item


def make(item_id: str, difficulty: int, draws: Draws) -> Item:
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
