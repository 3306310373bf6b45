"""Numbers as they are written, in any notation, and their exact values."""

# ruff: noqa: RUF001

import re
import unicodedata
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

from harness.grading import spelled
from harness.grading.languages import BOUNDARY, UNSPACED
from harness.grading.reading import Value

# Each word multiplies the number before it. "Billion" is left out where it may mean a million million.
_SCALES = {
    10**2: "hundred",
    10**3: "thousand|k|mil|mille|Tausend|тысяч[аи]?|тыс|千|천",
    10**4: "万|萬|만(?![큼에])",
    10**5: "lakhs?|लाख",
    10**6: "millions?|Million(?:en)?|Mio|millón|millones|milhão|milhões|milion[ei]|miljoen|миллион[аов]*"
    "|млн|百万|백만",
    10**7: "crores?|करोड़|千万|천만",
    10**8: "亿|億|억",
    10**9: "billion|mil millones|milliards?|Milliarden?|miliard[oi]|миллиард[аов]*|млрд",
    10**12: "trillion|万亿",
}
# Common words of the languages that write a thousand as 1.000.
POINT_GROUPS_DIGITS = re.compile(
    r"\b(?:und|ist|sind|betr[aä]g\w++|einen|insgesamt|Antwort|[Rr]espuesta|[Rr]esposta|[Rr]isposta|[Jj]awaban\w*+"
    r"|por|que|una|uma|dólares|della|quindi|het|een|adalah)\b"
)

_SCALE_WORDS = sorted(
    ((word, size) for size, words in _SCALES.items() for word in words.split("|")),
    key=lambda each: -len(each[0]),
)
_SCALE = rf"(?:{'|'.join(word for word, _ in _SCALE_WORDS if word != 'k')})(?![克米瓦卡])"
_GROUP = r"(?:,\\!|\{,\}|\\,|\\ |[,'\u202f\u2009\u00a0 ])"
_CURRENCY = r"(?:\\?[$€£¥₹] ?)"
FRACTION_SIGNS = "½⅓⅔¼¾⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"
NUMBER = re.compile(
    rf"(?=[-−–+\\$€£¥₹.\d{FRACTION_SIGNS}])"
    rf"(?:(?P<minus>[-−–]){_CURRENCY}?|{_CURRENCY}(?P<inner_minus>[-−–])?|\+)?"
    r"(?:(?:(?P<whole>\d{1,9})(?: and | ?))??"
    r"(?:\\[dt]?frac\{(?P<top>-?\d{1,30})\}\{(?P<bottom>\d{1,30})\}"
    rf"|(?<!\d)(?P<over>\d{{1,30}})/(?P<under>\d{{1,30}})(?![.,]?\d)|(?P<sign>[{FRACTION_SIGNS}]))"
    # A comma is decimal after points or spaces that group, before one digit, or before two and a unit.
    r"|(?<!\d)(?P<european>[1-9]\d{0,2}(?:(?:[. \u202f\u00a0]\d{3}){1,9},\d{1,2}|(?:\.\d{3}){2,9})"
    r"|\d{1,9}(?:,|\{,\})(?:\d|\d\d(?= ?[€%$]| [^\W\d]))|0,\d{1,9})(?![.,]?\d)"
    r"|(?<!\d)(?P<digits>(?:[1-9]\d?(?:,\d\d){1,9},\d{3}(?!\d)"
    rf"|[1-9]\d{{0,2}}(?:{_GROUP}\d{{3}}(?!\d)){{1,20}}|\d{{1,100}}+)(?:\.\d{{1,100}}+)?|\.\d{{1,100}}+)"
    r"(?:[eE](?P<power>[-+]?\d{1,2})\b"
    r"| ?(?:\\times|\\cdot|[×x*·]) ?10(?:\^[{(]?(?P<tens>[-+−]?\d{1,2})(?!\d)[})]?"
    r"|(?P<raised>⁻?[⁰¹²³⁴-⁹]{1,2})))?)(?!\d)"
    r"(?P<half> and a half\b)?"
    rf"(?:(?P<scale> ?{_SCALE}{BOUNDARY}|k\b)(?P<rest>(?<={UNSPACED})\d{{1,4}}(?!\d)(?:[千万萬천만])?)?)?"
)
_MINUS_WORDS = ("negative ", "Negative ", "is minus ", "负", "マイナス")
_NUMBERED_THINGS = ("step", "steps", "option", "part", "case", "question", "equation", "day", "week", "year")
_NAMES_SOMETHING = re.compile(r"(?:[A-Za-z^_]|[\^_]\{|\d:| #)\Z")
_NO_QUANTITY = re.compile(r"(?:st|nd|rd|th)\b|:\d| steps\b")


def _is_name(text: str, at: int) -> bool:
    """Whether the digits at this offset are part of a name such as "Step 3" or "x_1"."""
    before = text[max(0, at - 16) : at]
    if not before.endswith(" "):
        return bool(_NAMES_SOMETHING.search(before[-2:])) or before.endswith(("frac{", "}{", "sqrt{"))
    *others, word = before[:-1].split(" ")
    return word.lstrip("*#").lower() in _NUMBERED_THINGS and others[-1:] not in (
        ["a"],
        ["per"],
        ["each"],
        ["every"],
    )


def numbers_in(text: str, start: int = 0) -> list[Value]:
    """Each quantity in running text."""
    values = []
    for number in NUMBER.finditer(text, start):
        at = number.start()
        if text[at] in "-−–+" and at and (text[at - 1].isalnum() or text[at - 1] == ")"):
            number = NUMBER.match(text, at + 1) or number  # a range or a sum, not a sign
        elif text[at].isdigit() and _is_name(text, at):
            continue
        if not _NO_QUANTITY.match(text, number.end()) and (value := value_of(number)):
            values.append(value)
    return values


@lru_cache(maxsize=64)
def given_numbers(text: str) -> frozenset[str]:
    """Every number that the text holds, in digits or in words."""
    values = [
        *map(value_of, NUMBER.finditer(text)),
        *(from_words(text, each) for each in spelled.every(text)),
    ]
    return frozenset(value.answer.lstrip("-") for value in values if value)


def from_words(text: str, words: spelled.Spelled) -> Value:
    amount, start, end = words
    return Value(_spell(-amount if text.endswith(_MINUS_WORDS, 0, start) else amount), start, end)


def _size(scale: str) -> int:
    return next(size for word, size in _SCALE_WORDS if re.fullmatch(word, scale))


def value_of(number: re.Match[str]) -> Value | None:
    digits = number["digits"]
    if digits and digits.isascii() and digits.isdigit() and number.lastgroup == "digits":
        amount: int | Fraction = int(digits)
    elif digits:
        tens = number["tens"] or unicodedata.normalize("NFKC", number["raised"] or "0")
        power = int(number["power"] or tens.replace("−", "-"))
        amount = Fraction(re.sub(_GROUP, "", digits)) * Fraction(10) ** power
    elif number["european"]:
        amount = Fraction(re.sub(r"[^\d,]", "", number["european"]).replace(",", "."))
    elif number["sign"]:
        part = Fraction(unicodedata.numeric(number["sign"])).limit_denominator(10)
        amount = int(number["whole"] or 0) + part
    elif bottom := int(number["bottom"] or number["under"]):
        amount = int(number["whole"] or 0) + Fraction(int(number["top"] or number["over"]), bottom)
    else:
        return None
    if number["half"]:
        amount += Fraction(1, 2)
    if number["scale"]:
        amount *= _size(number["scale"].strip())
    if rest := number["rest"]:  # 1万2千
        amount += int(rest) if rest.isdigit() else int(rest[:-1]) * _size(rest[-1])
    negative = (
        number["minus"] or number["inner_minus"] or number.string.endswith(_MINUS_WORDS, 0, number.start())
    )
    start = number.start("digits") if digits and not negative else number.start()
    return Value(_spell(-amount if negative else amount), start, number.end())


def _spell(amount: int | Fraction) -> str:
    """An integer, else an exact decimal, else a fraction in lowest terms."""
    if amount.denominator == 1:
        return str(amount.numerator)
    decimal = Decimal(amount.numerator) / amount.denominator
    return f"{decimal:f}" if Fraction(decimal) == amount else str(amount)
