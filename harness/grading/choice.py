"""Multiple choice: one option's letter, never a capital that happens to start a word."""

# ruff: noqa: RUF001

import re
from string import ascii_uppercase

from harness.grading.reading import Place, Reading, Value, skip, value_start
from harness.types import Reason

_PREFIX = re.compile(r"(?:option|choice|letter|answer)\b[\s*_:(\[]*+", re.IGNORECASE)
_CLOSERS = r"""(?:[*_`"'”’$)\]}>]|\\[)\]]|</\w+>)"""
_LETTER = re.compile(
    rf"[A-Za-z](?={_CLOSERS}*+[\s.!]*+$|{_CLOSERS}*[)\]]|\.\s)"
    rf"|[A-Z](?={_CLOSERS}++(?!\w)|[:,;/]|\.(?![A-Za-z]\.)|\s++(?:[-–—(&/\d]|(?:is|because|since|or|and)\b))"
    r"|[B-HJ-Z](?=\s++[^\s=+*\\])"
)
_RIVAL = re.compile(
    rf"{_CLOSERS}*+\s*+(?:,? ?(?:or|and)\b|[,/&;])[\s*(\[]*+"
    r"(?:[Oo]ption )?[A-Z](?![\w'’])(?! [a-z]{{3}}| is| am)"
    r"|.{0,200}?\s(?:or|OR)\s\(?[A-Z][.)]\s"
    r"|.{0,200}?\s\(?B[.)]\s.{0,200}?\s\(?C[.)]\s"
)
_MENTION = re.compile(
    r".*(?:\(|\b(?:[Oo]ption|[Cc]hoice) \(?|\*\*|^)([A-Z])(?:\)|\*\*|[.:,]?(?<=[.:,])\s|\.?$)", re.S | re.M
)
_TRIM = " \t\r*_`\"'$.()[]{}<>"


def letters(choices: tuple[str, ...]) -> str:
    """The letters that name an option; any letter where the options are not known."""
    return ascii_uppercase[: len(choices)] if choices else ascii_uppercase


def read(line: str, place: Place, choices: tuple[str, ...] = ()) -> Reading:
    """The letter that opens a line, or that of the option whose whole text the line is."""
    start = value_start(line)
    stated = line[start:].rstrip(_TRIM)
    if len(stated) > 1 and (named := letter_of(stated, choices)):
        return Value(named, start, start + len(stated))
    labelled = skip(_PREFIX, line, start)
    if not _LETTER.match(line, labelled):
        if named := letter_of(stated, choices):
            return Value(named, start, start + len(stated))
        return Reason.NOT_AN_OPTION if stated and place in (Place.CLOSING, Place.ENCLOSED) else None
    if place is Place.HEADING and labelled > start and line[start] in "OoCc" and ":" in line[labelled:]:
        return None  # "#### Option B: Nitrogen", with its discussion below
    letter = line[labelled].upper()
    if letter not in letters(choices) or _RIVAL.match(line, labelled + 1):
        return Reason.NOT_AN_OPTION
    return Value(letter, labelled, labelled + 1)


def letter_of(option: str, choices: tuple[str, ...]) -> str | None:
    """The letter of the only option with this text."""
    wanted = option.strip(_TRIM).casefold()
    found = [index for index, text in enumerate(choices) if text.strip(_TRIM).casefold() == wanted]
    return ascii_uppercase[found[0]] if wanted and len(found) == 1 else None


def last(text: str, start: int, choices: tuple[str, ...] = ()) -> Value | None:
    """The last letter written as a label: "(B)", "option B.", "**B**", or "B." opening a line."""
    mention = _MENTION.match(text, start)
    if mention is None or mention[1] not in letters(choices):
        return None
    return Value(mention[1], *mention.span(1))
