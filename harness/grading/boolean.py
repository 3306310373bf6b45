"""Yes or no; "true" and "false" mean the same."""

import re

from harness.grading.reading import Place, Reading, Value, value_start
from harness.types import Reason

_MEANING = {"yes": "yes", "true": "yes", "no": "no", "false": "no"}
# "No" before another word is a determiner ("no change is needed"), not an answer.
_STATED = re.compile(r"(?:yes|true|false)\b|no\b(?!-\w| +(?!because|since|it\b|or\b)\w)", re.IGNORECASE)
_HEDGE = re.compile(r"[\s*]*+(?:/|,? ?(?:or|and))[\s*]*+(?:yes|no|true|false)\b", re.IGNORECASE)
_NOTHING_ELSE = re.compile(r"\W*")
_ANY = re.compile(
    r"\b(?:yes[\"'*]*+ or [\"'*]*+no\b|yes/no\b"  # names the format
    r"|yes, (?:(?:my|the) (?:\w+ )?answer|that) (?:is|was) (?:correct|right)"  # speaks of the first answer
    r"|no (?:further )?(?:changes?|errors?|mistakes?|corrections?|revisions?)\b"
    r"|(yes|no)\b)",
    re.IGNORECASE,
)
_SET_APART = re.compile(r"[*_\"']*+[ \t]*+(?:[,.!;:)\r\n]|$)")


def read(line: str, place: Place, choices: tuple[str, ...] = ()) -> Reading:
    word = _STATED.match(line, value_start(line))
    if word is None or (place is Place.ALONE and not _NOTHING_ELSE.fullmatch(line, word.end())):
        return None
    if _HEDGE.match(line, word.end()):
        return Reason.NOT_AN_OPTION
    return Value(_MEANING[word[0].casefold()], *word.span())


def last(text: str, start: int, choices: tuple[str, ...] = ()) -> Value | None:
    """Any yes or no: the last one that stands apart from the sentence around it, else the last."""
    words = [word for word in _ANY.finditer(text, start) if word[1]]
    if not words:
        return None
    word = next((each for each in reversed(words) if _SET_APART.match(text, each.end())), words[-1])
    return Value(_MEANING[word[0].casefold()], *word.span())
