"""Numbers: read exactly, with no tolerance, and never as a fragment of a longer value."""

# ruff: noqa: RUF001

import re
from decimal import Decimal
from fractions import Fraction

from harness.grading.reading import DRESSING, LINE_LIMIT, Place, Reading, Value, skip, value_start
from harness.types import Reason

_SCALES = {"hundred": 10**2, "thousand": 10**3, "k": 10**3, "million": 10**6, "billion": 10**9}
_GROUP = r"(?:,\\!|\{,\}|\\,|[,\u202f\u2009\u00a0 ])"
_CURRENCY = r"(?:\\?[$€£¥₹] ?)"
_NUMBER = re.compile(
    rf"(?:(?P<minus>[-−–]){_CURRENCY}?|{_CURRENCY}(?P<inner_minus>[-−–])?|\+)?"
    r"(?:(?:(?P<whole>\d{1,9}) ?)??"
    r"(?:\\[dt]?frac\{(?P<top>-?\d{1,30})\}\{(?P<bottom>\d{1,30})\}"
    r"|(?<!\d)(?P<over>\d{1,30})/(?P<under>\d{1,30})(?![.,]?\d))"
    rf"|(?<!\d)(?P<digits>(?:[1-9]\d{{0,2}}(?:{_GROUP}\d{{3}}(?!\d)){{1,20}}|\d{{1,100}}+)(?:\.\d{{1,100}}+)?|\.\d{{1,100}}+)"
    r"(?:[eE](?P<power>[-+]?\d{1,2})\b)?)(?!\d)"
    r"(?P<scale> (?:hundred|thousand|million|billion)\b|k\b)?"
)
_PLAIN = re.compile(r" ?(0|-?[1-9][0-9]{0,30})\.?\s*")
_PLAIN_IN_PROSE = re.compile(
    r"(?<=[a-z=:] )[1-9][0-9]{0,30}+(?=\.?$|[.,]\s| (?!hundred|thousand|[mb]illion))"
)
# Where the statement of the answer ends and its explanation begins.
_ASIDE = re.compile(r"[.!;]\s|,\s+(?=[a-zA-Z])|\s\((?![^()]*\)\s*[-+*/×÷=])|\s(?:because|since|which|as)\s")
_CALCULATOR_NOTE = re.compile(r"<<[^<>]*+>>")
_RETRACTION = re.compile(r"\b(?:is|was) (?:not|wrong|incorrect)\b|\b(?:is|are|equals|makes|gives) \$?\d")
_EQUALS = re.compile(r"=|≈|\\approx")
_OPERATOR = re.compile(r"[\s)}]*+(?:[+×÷^√π²³]|\\(?:times|cdot|div|pi|sqrt)\b|[-*/x]\s*+$)")
_DEGREES = re.compile(r"\^\{?\\circ")
_FREE_DIGIT = re.compile(r"(?<![\d^])(?<!\^\{)(?<![a-zA-Z]{2})(?<!\bm)\d")
_QUALIFIER = re.compile(r"\b(?:in|per|for|after|over|of|at|on|each|every|with|from) (?:the |all )?\$?$")
_ABOUT = re.compile(r"(?:about|approximately|approx\.|around|roughly|exactly|USD|Rs\.?|~) ?", re.IGNORECASE)
_UNIT = re.compile(r"[\s*_`\"'$%°)\]}>.!]*+(?:\\[)\]%])?(?:[a-zA-Z/]{1,20}(?:\^?[23²³])?)?[\s*_.]*+")
_DENIAL = re.compile(r"\b(?:not|wrong|incorrect|mistake|error)\b|n't\b|[?:]\W*$", re.IGNORECASE)
_LAST_DIGIT = re.compile(r".*(?<![\d^])\d", re.DOTALL)


def read(line: str, place: Place, choices: tuple[str, ...] = ()) -> Reading:
    """The one number that a line states. A sum left unworked or two rival numbers state none."""
    if plain := _PLAIN.fullmatch(line):
        return Value(plain[1], *plain.span(1))
    if place is Place.ALONE:
        number = _NUMBER.match(line, skip(DRESSING, line))
        return _value(number) if number and _UNIT.fullmatch(line, number.end()) else None
    line = _CALCULATOR_NOTE.sub(lambda note: " " * len(note[0]), line)
    start = value_start(line)
    aside = _ASIDE.search(line, start)
    end = aside.start() if aside else len(line)
    if not _FREE_DIGIT.search(line, start, end):
        return None
    opens_with_number = _opening_number(line, start, end) is not None
    signs = list(_EQUALS.finditer(line, start, end))
    if place is Place.PHRASE and not opens_with_number and not (signs and signs[0].start() - start < 4):
        return None
    if signs and place is not Place.PHRASE and aside and aside[0][0] in ".;," and "=" in line[end:]:
        return None if place is Place.HEADING else Reason.NO_MARKER  # working that goes on
    sides = zip([start, *(s.end() for s in signs)], [*(s.start() for s in signs), end], strict=True)
    for side in reversed(list(sides)):
        number = _opening_number(line, *side)
        if number and _stands_alone(line, number.end(), side[1]):
            return _value(number) or Reason.NO_MARKER
    if opens_with_number:
        return Reason.NO_MARKER
    if place is Place.HEADING:
        return None
    return (None if signs else _only_number(line, start, end)) or Reason.NO_MARKER


def last(text: str, start: int, choices: tuple[str, ...] = ()) -> Value | None:
    """The last number in running text."""
    digit = _LAST_DIGIT.match(text, start)
    if digit is None:
        return None
    anchor = digit.end() - 1
    if plain := _PLAIN_IN_PROSE.match(text, anchor):
        return Value(plain[0], *plain.span())
    begin = anchor
    while begin > max(start, anchor - 120) and _continues_number(text, begin):
        begin -= 1
    for number in _NUMBER.finditer(text, begin, anchor + LINE_LIMIT):
        if number.end() > anchor:
            at = number.start()
            if text[at] in "-−–" and at > start and (text[at - 1].isalnum() or text[at - 1] == ")"):
                return _value(_NUMBER.match(text, at + 1) or number)  # a range or a subtraction, not a sign
            return _value(number)
    return None


def _continues_number(text: str, at: int) -> bool:
    before = text[at - 1]
    return not before.isspace() or (at > 1 and text[at - 2].isdigit())


def _opening_number(line: str, start: int, end: int) -> re.Match[str] | None:
    start = skip(DRESSING, line, skip(_ABOUT, line, skip(DRESSING, line, start)))
    return _NUMBER.match(line, start, end)


def _stands_alone(line: str, start: int, end: int) -> bool:
    """Whether only units and qualifiers ("in 2 months") follow the number that ends at `start`."""
    if _OPERATOR.match(line, start, end) and not _DEGREES.match(line, start):
        return False
    if _RETRACTION.search(line, start, end):
        return False
    other = _FREE_DIGIT.search(line, start, end)
    return other is None or bool(_QUALIFIER.search(line, start, other.start()))


def _only_number(line: str, start: int, end: int) -> Value | None:
    """The number in a sentence such as "Tom has 7 apples", if it holds no other."""
    numbers = list(_NUMBER.finditer(line, start, end))
    if len(numbers) != 1 or _DENIAL.search(line) or _FREE_DIGIT.search(line, end):
        return None
    before = line[: numbers[0].start()]
    whole = before[-1:] in " *$({[:" and _stands_alone(line, numbers[0].end(), end)
    return _value(numbers[0]) if whole and "\\sqrt" not in before and before.strip() != "-" else None


def _value(number: re.Match[str]) -> Value | None:
    digits = number["digits"]
    if digits and digits.isascii() and digits.isdigit() and number.lastgroup == "digits":
        amount: int | Fraction = int(digits)
    elif digits:
        amount = Fraction(re.sub(_GROUP, "", digits)) * Fraction(10) ** int(number["power"] or 0)
    elif bottom := int(number["bottom"] or number["under"]):
        amount = int(number["whole"] or 0) + Fraction(int(number["top"] or number["over"]), bottom)
    else:
        return None
    if number["scale"]:
        amount *= _SCALES[number["scale"].strip()]
    negative = number["minus"] or number["inner_minus"]
    start = number.start("digits") if digits and not negative else number.start()
    return Value(_spell(-amount if negative else amount), start, number.end())


def _spell(amount: int | Fraction) -> str:
    """An integer, else an exact decimal, else a fraction in lowest terms."""
    if amount.denominator == 1:
        return str(amount.numerator)
    decimal = Decimal(amount.numerator) / amount.denominator
    return f"{decimal:f}" if Fraction(decimal) == amount else str(amount)
