"""Guesses a reply's next tokens from its own context, since a review mostly copies the answer."""

from collections.abc import Sequence

SHORTEST_MATCH = 4
LONGEST_GUESS = 6
_LONGEST_MATCH = 16


def guess(tokens: Sequence[int], most: int) -> list[int]:
    """What followed the latest of the longest earlier matches of the end. A longer match earns more."""
    text = "".join(map(chr, tokens))  # a character a token, for the speed of `rfind`
    found, length = -1, SHORTEST_MATCH
    while length <= _LONGEST_MATCH and (start := text.rfind(text[-length:], 0, -1)) >= 0:
        found, length = start + length, length + 1
    count = min(most, LONGEST_GUESS, (length - SHORTEST_MATCH + 1) // 2)
    return list(tokens[found : found + count]) if found >= 0 else []
