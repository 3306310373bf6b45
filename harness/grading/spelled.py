"""Numbers written in words, in English and in the numerals of Chinese and Japanese."""

# ruff: noqa: RUF001

import re
from fractions import Fraction
from typing import NamedTuple

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
    " seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
WORD_VALUES = {word: value for value, word in enumerate(_SMALL.split())} | {
    word: 10 * value for value, word in enumerate(_TENS.split(), 2)
}
_HAN_DIGITS = {digit: value for value, digit in enumerate("零一二三四五六七八九")} | {
    "〇": 0,
    "两": 2,
    "兩": 2,
}
_DIGITS = WORD_VALUES | _HAN_DIGITS | {"a": 1}
# A step multiplies the digit before it; a scale multiplies the whole group before it.
_STEPS = {"hundred": 100, "十": 10, "百": 100, "千": 1000}
_SCALES = {"thousand": 10**3, "million": 10**6, "万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8}
_SIZES = _STEPS | _SCALES

_WORD = rf"(?:{'|'.join(WORD_VALUES)})\b"
_SIZE = r"(?:hundred|thousand|million)\b"
_HAN_DIGIT = f"[{''.join(_HAN_DIGITS)}]"
_HAN = f"[{''.join(_HAN_DIGITS)}十百千万萬亿億]"
_ENGLISH = re.compile(
    rf"\b(?P<whole>(?:{_WORD}|a(?= {_SIZE}))(?:[ -](?:{_WORD}|{_SIZE}(?:(?:,| and)(?= {_WORD}))?)){{0,9}}+)"
    rf"(?:(?P<half> and a half)| point(?P<decimals>(?: {_WORD}){{1,9}}+))?+"
    r"(?![ -](?:of|third|quarter|fourth|fifth|half|another|step|thing|way|part)s?\b)",
    re.IGNORECASE,
)
# Left out: ordinals, fractions, weekdays, and words such as 一共 (in all) and 十分 (very).
_CHINESE = re.compile(
    rf"(?<![第之期周\d])(?<!{_HAN})(?!一[共些样起定般直下致切旦步种次点]|十分(?![钟鐘]))"
    rf"(?P<whole>(?:{_HAN_DIGIT}|十){_HAN}{{0,20}}+)(?:[点點](?P<decimals>{_HAN_DIGIT}{{1,9}}+))?+(?!分之|者"
    r"|个?[步数])"
)
_LETTERS = re.compile(r"[a-z]++")
_OPENERS = frozenset((*WORD_VALUES, *_SIZES))  # a text without one is not searched
_TOKEN = re.compile(r"[a-z]++|[^\0-\x7f]")


class Spelled(NamedTuple):
    amount: int | Fraction
    start: int
    end: int


def opening(text: str, start: int, end: int) -> Spelled | None:
    """The number that `text[start:end]` opens with."""
    words = _ENGLISH.match(text, start, end) or _CHINESE.match(text, start, end)
    return _spelled(words) if words else None


def every(text: str) -> list[Spelled]:
    patterns = [] if _OPENERS.isdisjoint(_LETTERS.findall(text.lower())) else [_ENGLISH]
    patterns += [] if text.isascii() else [_CHINESE]
    return [_spelled(words) for pattern in patterns for words in pattern.finditer(text)]


def _spelled(words: re.Match[str]) -> Spelled:
    amount: int | Fraction = _whole(_tokens(words["whole"]))
    if words["decimals"]:
        amount += Fraction("0." + "".join(str(_DIGITS[each]) for each in _tokens(words["decimals"])))
    elif words.lastgroup == "half":
        amount += Fraction(1, 2)
    return Spelled(amount, *words.span())


def _tokens(words: str) -> list[str]:
    return [each for each in _TOKEN.findall(words.lower()) if each in _DIGITS or each in _SIZES]


def _whole(tokens: list[str]) -> int:
    if all(each in _HAN_DIGITS for each in tokens):  # digit by digit, as a year is
        return int("0" + "".join(str(_HAN_DIGITS[each]) for each in tokens))
    total = group = digit = 0
    for token in tokens:
        if token in _STEPS:
            group, digit = group + (digit or 1) * _STEPS[token], 0
        elif token in _SCALES:
            total, group, digit = total + (group + digit) * _SCALES[token], 0, 0
        else:
            digit += _DIGITS[token]
    if tokens[-1] in _HAN_DIGITS:  # 两千五 is 2500, and 两千零五 is 2005
        digit *= _SIZES.get(tokens[-2], 10) // 10
    return total + group + digit
