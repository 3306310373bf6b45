"""What every kind of answer has in common: how a candidate line is read, and what is only dressing."""

# ruff: noqa: RUF001

import re
from collections.abc import Callable
from enum import IntEnum, auto
from typing import NamedTuple

from harness.grading.languages import BOUNDARY, OTHERS
from harness.types import Reason

LINE_LIMIT = 1000  # characters of one candidate that are read, which bounds every pattern's work


class Place(IntEnum):
    """Where a candidate stands, which decides how much benefit of the doubt it gets."""

    HEADING = auto()  # after `####` with text below it, so perhaps only a Markdown heading
    CLOSING = auto()  # after `####` on the response's last line
    PHRASE = auto()  # after "the answer is": the value must come first
    LABELLED = auto()  # after "Answer:" on the last line, where a sentence may hold the value
    ENCLOSED = auto()  # in a box or a capture group: all of it is the answer
    FIELD = auto()  # a JSON value, which is enclosed and may hold escapes
    UNCLOSED = auto()  # in a box or a code fence that never closes
    ALONE = auto()  # a whole response: it must be the value and nothing else


class Value(NamedTuple):
    answer: str
    start: int
    end: int


class Found(NamedTuple):
    answer: str
    span: tuple[int, int] | None
    fallback: bool = False
    explicit: bool = True
    doubtful: bool = False
    may_be_unfinished: bool = False

    @property
    def end(self) -> int:
        return self.span[1] if self.span else 0


class Pick(NamedTuple):
    """The value that a sentence of prose gives."""

    value: Value
    sure: bool  # the sentence holds no rival


Choices = tuple[str, ...]
# None: no answer was attempted here, so an earlier candidate may count. A reason: the attempt is unusable.
Reading = Value | Reason | None
Reader = Callable[[str, Place, tuple[str, ...]], Reading]

_DIGIT_ZEROS = "٠۰०০੦૦௦౦೦൦๐໐၀"
_FOLDED = (
    {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}
    | {ord(zero) + digit: ord("0") + digit for zero in _DIGIT_ZEROS for digit in range(10)}
    | str.maketrans("、\u3000٫٬’【】「」", ', .,\'[]""')
)


def fold(line: str) -> str:
    """With full-width forms and other scripts' digits as ASCII. Offsets stay as they were."""
    return line if line.isascii() else line.translate(_FOLDED)


def lower(text: str) -> str:
    """In lower case, with one kind of apostrophe. Offsets stay as they were."""
    return (text if text.isascii() else text.replace("İ", "i").replace("’", "'")).lower()


_FOREIGN_LABEL = (
    rf"(?:\w{{1,6}} ?){{0,2}}?(?:{'|'.join(language.nouns for language in OTHERS)})(?: \w++)??[ *]{{0,3}}"
    rf"(?::|(?:{'|'.join(language.links for language in OTHERS)})(?-i:{BOUNDARY}))"
)
_LABEL = (
    r"(?:(?:so|thus|therefore|hence),? )?(?:(?:the|my|our) )?"
    r"(?:(?:final|correct|corrected|revised|updated|right|best|numeric|numerical) ){0,3}"
    r"(?:answer|result|solution|option|choice)\b[*_]{0,3}(?: (?:is|remains)\b(?: still\b)?|\s?[:=]|(?=\s*$))"
)
LABEL = re.compile(rf"[\s*_:]*+(?:(?:{_LABEL}|{_FOREIGN_LABEL})[\s*_:]*+){{0,2}}", re.IGNORECASE)
DRESSING = re.compile(
    r"""(?:<(?:answer|letter|number)>|[\s*_`"'“‘$(\[{<:]|\\[(\[$]"""
    r"""|\\(?:boxed|fbox|text|textbf|mathbf|mathrm|displaystyle)\b)*+"""
)
PLACEHOLDER = re.compile(
    r"[\s*_`$]*+(?:[<\[{(]\s?"
    r"(?:(?:your|the|my|final|correct|option|numeric|numerical|short|single|a|insert)[ _]){0,4}"
    r"(?:answer|number|letter|value|result|expression|option|choice|yes(?: or |/)no)"
    r"(?:[ _][a-z]+){0,3}\s?[>\]})]"
    r"(?=[^\w]*+(?:$|[a-z]{2}))(?!.*</)|your (?:final )?answer(?: here)?\W*$)",
    re.IGNORECASE,
)
_SECTION = re.compile(
    r"[\s*_]*+(?:step|part|case|method|approach|section|example|question|problem|stage|check|option)"
    r" ?#?\d{1,2}\b",
    re.IGNORECASE,
)
_TITLE = re.compile(
    r"[\s*_]*+(?:(?:\w++ )?(?:analysis|explanation|reasoning|conclusion|verification|review|summary"
    r"|notes?|steps|calculations?|working|justification)[\s*_]*+$"
    r"|(?:calculat|comput|determin|analyz|evaluat|solv)(?:e|ing) "
    r"|(?:find|recall|check|verify|identify|simplify|understand)(?:ing)? (?:the|each|if|whether) )"
    r"|.*:[\s*_]*+$",
    re.IGNORECASE,
)
_NUMBERED = re.compile(r"[\s*_]*+\d{1,2}[.):][*_]*+\s++[*_$]*+\w")


def skip(pattern: re.Pattern[str], line: str, start: int = 0) -> int:
    """The offset after what `pattern` matches at `start`."""
    found = pattern.match(line, start)
    return found.end() if found else start


def in_bold(line: str, at: int) -> bool:
    return line.count("**", 0, at) % 2 == 1


def value_start(line: str) -> int:
    """The offset after a label such as "Final answer:" and any opening brackets or emphasis."""
    return skip(DRESSING, line, skip(LABEL, line))


def is_heading(line: str, place: Place) -> bool:
    """Whether a `####` line is "Step 2" or "1. Count the adults"; "7. That is all." may close a response."""
    if place is Place.HEADING and _TITLE.match(line):
        return True
    if place is Place.CLOSING and line.rstrip().endswith((".", "!")):
        return bool(_SECTION.match(line))
    return place in (Place.HEADING, Place.CLOSING) and bool(_SECTION.match(line) or _NUMBERED.match(line))
