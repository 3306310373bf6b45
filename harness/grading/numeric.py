"""The number that a line or a sentence gives as its result, and never a fragment of a longer value."""

# ruff: noqa: RUF001

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import pairwise

from harness.grading import spelled
from harness.grading.numerals import FRACTION_SIGNS, NUMBER, from_words, given_numbers, numbers_in, value_of
from harness.grading.reading import DRESSING, LINE_LIMIT, Pick, Place, Reading, Value, skip, value_start
from harness.grading.sentences import overlap
from harness.types import Reason

_ARTICLES = ("one", "一")
_PLAIN = re.compile(r" ?(0|-?[1-9][0-9]{0,30})\.?\s*")
# Where the statement of the answer ends and its explanation begins.
_ASIDE = re.compile(
    r"[.!;]\s|。|,\s*+(?=[^\W\d])(?!or (?:maybe|perhaps|possibly) \$?\d)"
    r"|(?<![-+*/×÷])\s\((?![^()]*\)\s*[-+*/×÷=])"
    r"|\s(?:because|since|which|as)\s"
)
_CALCULATOR_NOTE = re.compile(r"<<[^<>]*+>>")
_RETRACTION = re.compile(r"\b(?:is|was) (?:not|wrong|incorrect)\b|\b(?:is|are|equals|makes|gives) \$?\d")
_EQUALS = re.compile(r"=|≈|\\approx")
_OPERATOR = re.compile(r"[\s)}]*+(?:[+×÷^√π²³]|\\(?:times|cdot|div|pi|sqrt)\b|[-*/x]\s*+$)")
_DEGREES = re.compile(r"\^\{?\\circ")
_FREE_DIGIT = re.compile(rf"(?<![\d^])(?<!\^\{{)(?<![a-zA-Z]{{2}})(?<!\bm)[\d{FRACTION_SIGNS}]")
_QUALIFIER = re.compile(r"\b(?:in|per|for|after|over|of|at|on|each|every|with|from) (?:the |all )?\$?$")
_ABOUT = re.compile(
    r"(?:about|approximately|approx\.|around|roughly|exactly|negative|USD|Rs\.?|~|负) ?", re.IGNORECASE
)
_UNIT = re.compile(r"[\s*_`\"'$€%°)\]}>.!]*+(?:\\[)\]%])?(?:(?:[^\W\d]|/){1,20}+(?:\^?[23])?)?[\s*_.。]*+")
_DENIAL = re.compile(
    r"\b(?:not|cannot|unknown|wrong|incorrect|mistake|error)\b|n't\b|[?:]\W*$", re.IGNORECASE
)

# In a sentence: what sets a number apart, and what makes one a mere detail.
_LIST_NUMBER = re.compile(r"[\s*#(]*+\d{1,2}[.):]\**\s+(?=\S)")
_EMPHASIS = re.compile(r"\*\*[^*]{1,80}\*\*|\\(?:textbf|mathbf)\{[^{}]{1,80}\}")
_BRACKETED = re.compile(r"(?<!\\)\([^()]*+\)")
_BEFORE_A_DETAIL = re.compile(
    "in|per|for|after|over|of|at|on|each|every|with|from|all|the|his|her|their|those|these|than|among|between"
    "|into|during|within|last|first|next|not|or|if|when|said"
    "|sus|ses|seinen|ihren|suas|seus|los|las|les|den|dans|en|em|pour|para|für|nach|в|за"
)
_AMOUNT_OF = (
    "total of",
    "sum of",
    "average of",
    "profit of",
    "loss of",
    "up with",
    "left with",
    "in total",
    "staying with",
    "sticking with",
    "stick with",
    "go with",
    "going with",
)
_RESULT_VERB = re.compile(
    r"(?:\b(?:is|are|was|be|equals?|gets?|gives|makes|total of)|:|共有?|合計|是|为|等于|は|모두|총|은"
    r"|는)(?: [a-z]+ly)?\W*\Z"
)
_RESULT_WORD = re.compile(r"\b(?:is|are|equals?|gives|makes|or)\b|[:≈→]")
_INFERENCE = re.compile(
    r".*(?:[,;] ?(?:so|thus|therefore|meaning|we (?:can|need|have)|totall?ing|(?:for|making) a total"
    r"|soit|donc|also|así que|portanto|значит)\b|所以|因此|므로|ので)"
)
_HEADS_A_LIST = re.compile(r":(?= \d++, \d++, (?:and )?\d[^=]*+$)")
_SETTING = re.compile(r"(?:Before|After|When|If|Since|In the|With|For) [^,]*+,")
_PRICE_ASKED = re.compile(r"[Hh]ow much [^.?]*\b(?:money|pay|cost|spend|earn)")
_MONEY = re.compile(r" ?(?:[$€]|dollars|euros)")
_MIXED_UNITS = re.compile(r" (?:hour|minute|day|week|year|f[eo]+t|dollar|pound)s?(?:,| and)? \d+ [a-z]")
_OWN_AMOUNT = re.compile(r"(?: of |\*\*)\W*+\Z")
_RIVALS = re.compile(
    r": \d++, \d++$|\d\**,? or (?:maybe |perhaps |possibly )?[$*]*+\d[\d.,]*+(?!%| more| less)"
    r"|^\D*+\d++[-–]\d++ [a-z]++\W*+$|\bbetween \$?[\d.,]++ and \$?\d"
)
_IN_A_FORMULA = r"[-+*/()$\d ]|(?<![A-Za-z'])[A-Za-z](?![A-Za-z'])"
_FORMULA = re.compile(rf"(?:{_IN_A_FORMULA}|[.,](?=\d))*+")
_FORMULA_BACKWARDS = re.compile(rf"(?:{_IN_A_FORMULA}|(?<=\d)[.,])*+")
_PLUS_AN_UNKNOWN = re.compile(r" < | times the | (?:plus|minus) the | [-+] \\frac\{\d*+[a-z]\}")
_UNKNOWN_TERM = re.compile(
    r"[A-Za-z]/\d|[A-Za-z]\)? [-+*/] \W{0,2}\w|[\w)] [-+*/] \(?[\d.]*+(?!a )[A-Za-z]\b(?! \W?\d)"
)
_OPERATOR_BEFORE = re.compile(r"(?:[)\]] [-+*/]| <|[a-z]{3} /|divided by) \$?\Z")
_LETTER = re.compile(r"[A-Za-z]\b")
_ANNOUNCED_SUM = re.compile(r": \$?[\d,.]++(?: [-+*/x×÷] \$?[\d,.]++)++\Z")
_UNSOLVED = re.compile(
    r"(?:\A|: )(?=[^=]*\d[A-JN-Zxyz]\b)(?:[-+*/()\d. ]|[A-Za-z](?![A-Za-z]))++(?:= -?[\d.]++)?\Z"
)
_COUNTED = re.compile(
    r"[Hh]ow many (?:more |fewer |total |additional |extra )?([a-z]{3,5})(?![a-z]*+ and )[^.?]*+\??\s*+\Z"
)
_WHICH_ONE = re.compile(r"[Ww]h(?:ich|at) (day|week|year)\b[^.?]*+\?\s*+\Z")
_NEXT_CLAUSE = re.compile(
    r",? (?:and|while|whereas) (?=(?:[A-Za-z']++ ){1,3}(?:is|are|has|have|was|will)\b)|(?<=\*\*), so "
)
_NEARER = 0.3  # of the question's words
_NONE_LEFT = re.compile(
    r"\b(?:has|have|are|is) ((?:no [a-z]++|none|nothing)(?= (?:left|remaining)\W*+$)"
    r"|no change(?= after| left))"
)
_AMOUNTS = re.compile(r"(?:[-*\s]*+[^\n:\d]{1,40}+:[* $]*+\d[^\n=]{0,20}+(?:\n|\Z)){2,4}")
_PAIR = re.compile(r"[\d,.]++(?:(?: [a-z*]++){1,3}?(?: and|,) \**\d|(?<=,) \d++\Z)")
_TERM_OF_A_FORMULA = re.compile(r"(?<![A-Za-z])[A-Za-z] [-+] \Z|\d[A-Za-z] [-+] \Z")
_ARITHMETIC = re.compile(r"[\d%)a-zA-Z] ?(?:[+×÷*]|\\times|\\div|\\cdot| [-/x] ) ?[\\$(]{0,3}\d")


def read(line: str, place: Place, choices: tuple[str, ...] = ()) -> Reading:
    """The one number that a line states. A sum left unworked or two rival numbers state none."""
    if plain := _PLAIN.fullmatch(line):
        return Value(plain[1], *plain.span(1))
    if place is Place.ALONE:
        number = NUMBER.match(line, skip(DRESSING, line))
        return value_of(number) if number and _UNIT.fullmatch(line, number.end()) else None
    line = _CALCULATOR_NOTE.sub(lambda note: " " * len(note[0]), line)
    start = value_start(line)
    aside = _ASIDE.search(line, start)
    end = aside.start() if aside else len(line)
    if not _FREE_DIGIT.search(line, start, end):
        words = spelled.opening(line, skip(_ABOUT, line, start), len(line))
        whole = words and _UNIT.fullmatch(line, words.end, max(end, words.end))
        is_article = words and words.amount == 1 and not line.isascii() and end - words.end > 2
        return from_words(line, words) if words and whole and not is_article else None
    opens_with_number = _opening_number(line, start, end) is not None
    signs = list(_EQUALS.finditer(line, start, end))
    in_phrase = place in (Place.PHRASE, Place.LABELLED)
    if in_phrase and not opens_with_number and not (signs and signs[0].start() - start < 4):
        return _only_number(line, start, end) if place is Place.LABELLED else None
    if signs and not in_phrase and aside and aside[0][0] in ".;," and "=" in line[end:]:
        return None if place is Place.HEADING else Reason.NO_SINGLE_VALUE  # working that goes on
    sides = zip([start, *(s.end() for s in signs)], [*(s.start() for s in signs), end], strict=True)
    for side in reversed(list(sides)):
        number = _opening_number(line, *side)
        if number and _stands_alone(line, number.end(), side[1]):
            return value_of(number) or Reason.NO_SINGLE_VALUE
    if opens_with_number:
        return Reason.NO_SINGLE_VALUE
    if place is Place.HEADING:
        return None
    return (None if signs else _only_number(line, start, end)) or Reason.NO_SINGLE_VALUE


def pick(sentence: str, question: str, choices: tuple[str, ...] = ()) -> Pick | None:
    """The number that a sentence gives as its result, and not one that it only mentions."""
    if "<<" in sentence:
        sentence = _CALCULATOR_NOTE.sub(lambda note: " " * len(note[0]), sentence)
    if asked := _unit_numbered(question):  # "on day 7" is then a value, and no name
        sentence = sentence.replace(f" {asked} ", " " * (len(asked) + 2))
    numbers = numbers_in(sentence, skip(_LIST_NUMBER, sentence))
    if numbers and "=" not in sentence and _TERM_OF_A_FORMULA.search(sentence[: numbers[-1].start][-8:]):
        return Pick(numbers[-1], False)
    if ": " in sentence and (heads := _HEADS_A_LIST.search(sentence)):
        return pick(sentence[: heads.start()], question) or Pick(numbers[-1], False)
    if not numbers:
        if none := _NONE_LEFT.search(sentence):
            return Pick(Value("0", *none.span(1)), True)
        words = _in_words(sentence, question)
        is_single = len({each.answer for each in words}) == 1
        return Pick(words[-1], len(sentence) < 80) if is_single else None
    if "=" not in sentence and (counted := _counted(sentence, numbers, question)):
        return Pick(counted, True)
    if len(numbers) == 1:
        return _lone_number(sentence, numbers[0], question)
    if _RIVALS.search(sentence) and "=" not in sentence and numbers[-2].answer != numbers[-1].answer:
        return Pick(numbers[0], False)
    if "=" not in sentence:
        numbers = _on_point(sentence, numbers, question)
    if turn := _INFERENCE.match(sentence):
        numbers = [each for each in numbers if each.start >= turn.end()] or numbers
    for bold in reversed(list(_EMPHASIS.finditer(sentence))):
        if inside := [each for each in numbers if bold.start() < each.start < bold.end()]:
            numbers = inside
            break
    asides = [aside.span() for aside in _BRACKETED.finditer(sentence)]
    numbers = [each for each in numbers if not any(a < each.start < b for a, b in asides)] or numbers
    signs = [sign.end() for sign in _EQUALS.finditer(sentence, 0, numbers[-1].start)]
    signs = [sign for sign in signs if not any(a < sign < b for a, b in asides)]
    if signs:
        numbers = [each for each in numbers if each.start >= signs[-1]]
    if len(numbers) > 1 and _ARITHMETIC.search(sentence, numbers[0].end - 1, numbers[1].end):
        results = [each for each in numbers[1:] if _RESULT_VERB.search(sentence[: each.start][-24:])]
        return Pick(results[-1], True) if results else None  # else a sum left unworked
    if _MIXED_UNITS.match(sentence, numbers[0].end):
        return Pick(numbers[0], False)
    given, setting = given_numbers(question), skip(_SETTING, sentence)
    tests: tuple[Callable[[Value], object], ...] = (
        lambda each: each.start >= setting,
        lambda each: not _is_detail(sentence, each),
        lambda each: not sentence.startswith("-", each.end),
        lambda each: each.answer not in given,
        lambda each: _PRICE_ASKED.search(question[-LINE_LIMIT:]) and _is_money(sentence, each),
    )
    for test in tests:
        numbers = list(filter(test, numbers)) or numbers
    if len({each.answer for each in numbers}) == 1:
        return Pick(numbers[0], True)
    results = [each for each in numbers if _RESULT_VERB.search(sentence[: each.start][-24:])]
    if results and not signs:
        return Pick(results[-1], len(results) == 1 and results[0] is numbers[-1])
    return Pick(numbers[0], False)


def _on_point(sentence: str, numbers: list[Value], question: str) -> list[Value]:
    """The numbers of the clause that is clearly nearest to the question, or else all of them."""
    edges = [0, *(turn.start() for turn in _NEXT_CLAUSE.finditer(sentence)), len(sentence)]
    clauses = [
        (overlap(sentence[start:end], question), held)
        for start, end in pairwise(edges)
        if (held := [each for each in numbers if start <= each.start < end])
    ]
    clauses.sort(reverse=True)
    return clauses[0][1] if len(clauses) > 1 and clauses[0][0] - clauses[1][0] >= _NEARER else numbers


@lru_cache(maxsize=64)
def _unit_numbered(question: str) -> str | None:
    asked = _WHICH_ONE.search(question[-LINE_LIMIT:]) if "hich " in question or "hat " in question else None
    return asked[1] if asked else None


@lru_cache(maxsize=64)
def _unit_asked(question: str) -> str | None:
    counted = _COUNTED.search(question[-LINE_LIMIT:])
    return counted[1].rstrip("s") if counted else None


def _counted(sentence: str, numbers: list[Value], question: str) -> Value | None:
    """The only new number, in digits or words, that counts what the question asks "how many" of."""
    unit = _unit_asked(question)
    if unit is None or unit not in sentence or _RIVALS.search(sentence) or _ARITHMETIC.search(sentence):
        return None
    counting = [
        each
        for each in (*numbers, *_in_words(sentence, question))
        if sentence[each.end :].lstrip("* ").startswith(unit) and each.answer not in given_numbers(question)
    ]
    if len(counting) != 1 or _MIXED_UNITS.match(sentence, counting[0].end):
        return None
    rest = sentence[counting[0].end :]
    return None if _INFERENCE.match(rest) or "**" in rest[len(unit) + 10 :] else counting[0]


def _lone_number(sentence: str, number: Value, question: str) -> Pick | None:
    before = sentence[: number.start][-12:]
    if before.rstrip("$*").endswith((" not ", "n't ")):
        return None
    if not _is_detail(sentence, number) or _OWN_AMOUNT.search(before[-8:]):
        return Pick(number, True)
    given = given_numbers(question)
    words = [each for each in _in_words(sentence, question) if each.answer not in given]
    return Pick(words[0] if len(words) == 1 and number.answer in given else number, False)


def _is_money(sentence: str, number: Value) -> bool:
    return "$" in sentence[max(0, number.start - 1) : number.start + 1] or bool(
        _MONEY.match(sentence, number.end)
    )


def _is_detail(sentence: str, number: Value) -> bool:
    """Whether the word before the number shows it to be a circumstance, as in "for the 12 chairs"."""
    before = sentence[: number.start].rstrip("$\\(* ").lower()
    return bool(_BEFORE_A_DETAIL.fullmatch(before, before.rfind(" ") + 1)) and not before.endswith(_AMOUNT_OF)


def is_pair(text: str, value: Value) -> bool:
    """Whether the number opens two amounts side by side, as in "4 red boxes and 6 blue boxes"."""
    return bool(_PAIR.match(text, value.start))


def is_range(text: str, value: Value) -> bool:
    return text.endswith(("between ", "between $"), 0, value.start)


def lists_amounts(text: str, start: int, end: int) -> bool:
    """Whether the text is only a list of labelled amounts, none of them a total or the only one in bold."""
    listed = text[start:end]
    return bool(_AMOUNTS.fullmatch(listed)) and "otal" not in listed and listed.count("**") not in (1, 2)


def is_in_formula(text: str, value: Value) -> bool:
    """Whether the number is only a term of a closing formula with unknowns, as in "12A + 8C + 6"."""
    start = value.start - skip(_FORMULA_BACKWARDS, text[max(0, value.start - 60) : value.start][::-1])
    end = skip(_FORMULA, text, value.end)
    if text.startswith("=", end):
        return False
    # After a number, a letter is a unit unless the text has named it.
    letter = _LETTER.match(text, value.end)
    is_named = letter and re.search(
        rf"\b(?:[Ll]et|be|as|in terms of) \W{{0,3}}{letter[0]}\b", text[: value.start]
    )
    is_operand = _OPERATOR_BEFORE.search(
        text, max(0, value.start - 14), value.start
    ) or _PLUS_AN_UNKNOWN.match(text, value.end)
    return bool(is_named or is_operand or _UNKNOWN_TERM.search(text, start, min(end, value.end + 60)))


def ends_in_a_sum(sentence: str) -> bool:
    """Whether the sentence announces a sum, as in "Subtract them: 20 - 16.", and stops there."""
    return bool(_ANNOUNCED_SUM.search(sentence[-40:]))


def is_unworked(sentence: str) -> bool:
    """Whether the sentence ends in a sum with no result, or in an equation that is yet to be solved."""
    _, sign, result = sentence.rpartition("=")
    if _ARITHMETIC.search(result):
        goes_on = sign and _ARITHMETIC.search(_BRACKETED.sub("", result)) and not _RESULT_WORD.search(result)
        return bool(goes_on) or pick(sentence, "") is None
    return bool(_UNSOLVED.search(sentence))


def _in_words(sentence: str, question: str) -> list[Value]:
    """The numbers that a sentence spells out; of several, those that the question does not give."""
    values = [from_words(sentence, words) for words in spelled.every(sentence)]
    values = [
        each
        for each in values
        if sentence[each.start : each.end].lower() not in _ARTICLES
        and not sentence.endswith(" the ", 0, each.start)
    ]
    if len(values) > 1:
        values = [each for each in values if each.answer not in given_numbers(question)]
    return values


def _opening_number(line: str, start: int, end: int) -> re.Match[str] | None:
    start = skip(DRESSING, line, skip(_ABOUT, line, skip(DRESSING, line, start)))
    return NUMBER.match(line, start, end)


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
    numbers = list(NUMBER.finditer(line, start, end))
    if len(numbers) != 1 or _DENIAL.search(line) or _FREE_DIGIT.search(line, end):
        return None
    before = line[: numbers[0].start()]
    whole = (before[-1:] in " *$({[:" or before[-1] >= "\u0900") and _stands_alone(
        line, numbers[0].end(), end
    )
    return value_of(numbers[0]) if whole and "\\sqrt" not in before and before.strip() != "-" else None
