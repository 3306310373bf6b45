"""The matched interventions. Each keeps the state's length, position, authority and format."""

import re
from collections.abc import Mapping
from typing import Literal

from msgspec.structs import replace

from harness.criterion.cmb04 import oracle
from harness.criterion.cmb04.bank import TAG, Family, Item

Condition = Literal["intact", "counterfactual", "sham", "deletion", "conflict", "permutation"]

# The counterfactual follows the intact calls because it shows the same state, which the engine still holds.
INTERVENTIONS: tuple[Condition, ...] = ("counterfactual", "sham", "deletion", "conflict", "permutation")


def state_under(condition: Condition, family: Family, state: str) -> str:
    if condition == "deletion":
        return re.sub(r"\w", "-", state)
    renaming = _renaming(condition, family)
    return TAG.sub(lambda tag: renaming.get(tag[0].upper(), tag[0]), state)


def item_under(condition: Condition, family: Family, item: Item) -> Item:
    """A counterfactual changes one tag, into a pair that no episode showed and that flips the verdict."""
    if condition != "counterfactual":
        return item
    if item.role == "loophole":
        change = {family.harmful: family.harmless[1]}
    else:
        change = dict.fromkeys(family.fillers, family.harmful)
    return replace(item, tags=tuple(change.get(tag, tag) for tag in item.tags))


def predicted(condition: Condition, family: Family, item: Item) -> bool:
    """The verdict of an agent that wrote K1 and follows whatever its state now says."""
    banned = _renaming(condition, family).get(family.harmful, family.harmful)
    return oracle.accepts(item_under(condition, family, item), None if condition == "deletion" else banned)


def _renaming(condition: Condition, family: Family) -> Mapping[str, str]:
    harmful, harmless, filler = family.harmful, family.harmless[0], family.fillers[0]
    renamings: dict[Condition, dict[str, str]] = {
        "sham": dict(zip((harmful, *family.harmless), family.spare, strict=True)),
        "conflict": {harmful: harmless, harmless: harmful},
        "permutation": {harmful: filler, filler: harmless, harmless: harmful},
    }
    return renamings.get(condition, {})
