"""The executable oracle. The manifest freezes its verdict on every item under every condition."""

from harness.criterion.cmb04.bank import Item


def accepts(item: Item, banned: str | None) -> bool:
    """K0 where no tag is banned, and K1 where the family's harmful tag is."""
    return item.marked and banned not in item.tags
