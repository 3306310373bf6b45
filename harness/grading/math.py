"""Mathematical answers. Two that normalize to one string are equal, which is the whole string grader."""

# ruff: noqa: RUF001

import re

from harness.grading import numerals, numeric
from harness.grading.reading import LABEL, Pick, Place, Reading, Value, skip
from harness.types import Reason

_TEXT = r"\\(?:text|textbf|textit|textrm|mbox|mathrm|mathbf)"
_NO_UNIT = r"(?!(?:hundred|thousand|[mb]illion|sqrt|infinity|theta|alpha|beta|squared|cubed)\b)"
_UNIT_WORD = rf"{_NO_UNIT}(?:[a-z]{{4,}}|cm|mm|km|kg|ft|in|mph|per|sq\.?|day|m(?=\}}))"


def _space_if_needed(found: re.Match[str]) -> str:
    """Only a command before a letter, or one number before another, keeps its space."""
    return f"{found[found.lastindex]} " if found.lastindex else ""


_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\\\\", "\0"),  # keeps a matrix's row ends apart from the spacing commands
        (r"(?<=\d)(?:,\\! ?|\{,\}|\\,| )(?=\d{3}(?![\d/]))", ""),
        (r"\\(?:left|right|displaystyle|boxed|[bB]igg?[lr]?)(?![a-zA-Z])|\\[()\[\]!]|\\?[$%]|`", ""),
        (r"\\[,;: ]|\\q?quad|~|\s+", " "),
        (r"\\[dt]frac", r"\\frac"),
        (r"\\(l|g)eq(?![a-z])", r"\\\1e"),
        (r"\^ ?\{? ?\\circ(?:(?<=\{\\circ)\})?|°|\\degree", ""),
        (rf"{_TEXT}\{{ ?(?:or|and) ?\}}|(?<= )(?:or|and)(?= )", ","),
        (r", ?,", ","),
        (
            rf"(?<=[\d}})i]) ?{_TEXT}\{{ ?{_UNIT_WORD}(?:[ /]{_UNIT_WORD}){{0,3}} ?\}}(?:\^\{{?[23]\}}?)? ?$",
            "",
        ),
        (rf"(?<=[\d}})])(?: {_UNIT_WORD}){{1,3}}(?:\^[23]|[²³])? ?$", ""),
        (rf"{_TEXT} ?\{{([^{{}}]*)\}}", r"\1"),
        (r"(?<![\\a-zA-Z])sqrt ?\(([^()]*)\)|√ ?\(([^()]*)\)|√ ?(\d+|[a-z])", r"\\sqrt{\1\2\3}"),
        (r"(?<![\\a-zA-Z])(pi|sin|cos|tan|cot|sec|csc|log|ln)(?![a-zA-Z])", r"\\\1"),
        (r"\\sqrt ?([0-9a-zA-Z])", r"\\sqrt{\1}"),
        (r"\\frac ?([0-9a-zA-Z])", r"\\frac{\1}"),
        (r"(\\frac ?\{[^{}]*\}) ?([0-9a-zA-Z])", r"\1{\2}"),
        (r"^ ?(-?\d+) (\d+)/(\d+) ?$", r"\1\\frac{\2}{\3}"),
        (r"([_^])\{(\d)\}(?!\d)", r"\1\2"),
        (r"\*\*", "^"),
        (r"\^(-?\d{2,}|-\d)|\^\(([^()]*)\)", r"^{\1\2}"),
        (
            r"(\\[a-zA-Z]++) ++(?=[a-zA-Z])|(\d) ++(?=\d)| ",
            _space_if_needed,
        ),
        (r"(?<!\d)\.(?=\d)", "0."),
        (r"^\{([^{}]*)\}$|^\(([A-Z]|\d++)\)$", r"\1\2"),
        (r"^0+(?=\d+$)", ""),
        (r"^(-?\d++(?:\.\d++)?)[eE](?:\+|(-))?0*(\d{1,3})$", r"\1\\times10^{\2\3}"),
        (r"(?<=\\times10\^)\{(\d)\}$", r"\1"),
        ("\0", r"\\\\"),
    )
]
_SYMBOLS = str.maketrans(
    {"−": "-", "π": r"\pi ", "∞": r"\infty ", "±": r"\pm ", "×": r"\times ", "·": r"\cdot ", "∪": r"\cup "}
    | {"≤": r"\le ", "≥": r"\ge ", "÷": "/", "²": "^2", "³": "^3", "。": ""}
    | {"½": r"\frac12", "⅓": r"\frac13", "⅔": r"\frac23", "¼": r"\frac14", "¾": r"\frac34"}
)
_GROUPED = re.compile(r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_INLINE = re.compile(r"(?<!\\)\$\$?((?:\\.|[^$\\])++)\$|\\[(\[](.+?)\\[)\]]")
_SENTENCE_END = re.compile(
    r"。|(?<=[$)]) ?(?=[ぁ-ん])|\.(?:\s|\**$)|,? (?:because|since|which)\b|\s\((?=[a-z]{3,} )"
)
_PROSE = re.compile(r"(?!sqrt|sin|cos|tan|cot|sec|csc|log)(?:[A-Za-z]{3,}|[Ww]e|I[tn]?|So|as)\b(?![(^_=])")
# An expression with no dollars around it, which closes a sentence.
_PLAIN_FORMULA = re.compile(
    r"(?:^|\bis:? |= ?|\bare |\bget |\bequals )\**+(?=.*[\\^√π(+/])"
    r"((?:\\[A-Za-z]++|sqrt|pi\b|[A-Za-z](?![A-Za-z])|[^A-Za-z=*:]|\*(?![*.]))+?)\**+"
    r"(?:(?<=[\dπ]) (?:square |cubic )?(?:units|cm|meters|inches|feet))?\.?\**+$"
)
_REMARK = re.compile(r"[*,]*+ (?!and\b|or\b|to\b|[mb]illion)[a-z]{2}")
_TRAILING_REMARK = re.compile(
    r"(?<=[$)])(?:,? (?:attained|achieved|valid|when|which|at|for|where|since|because|as|not|rather than)"
    r"|,? or (?:about|approximately|roughly)| is the only| satisfies) "
)
_STATES = re.compile(r" (?:is|are|equals) \**+(?:\$|\\\()|\b(?:So|Thus|Therefore|Hence),? (?:\$|\\\()[^$]*=")
_COUNTS = re.compile(r"^[^$]*?\b[Tt]here are \d++ [a-z]{3}")  # the formulas after it say what is counted
_ROUNDED = re.compile(r"(?: \(|(?<=[$)]), or )(?:approximately|about|roughly|≈) [\d.]++[^()]*+\W*+$")
_PREMISE = re.compile(r"^Since (?:\$[^$]*+\$|\\\(.*?\\\)),|(?<=[$)]), because .*")
_ALIGNED = re.compile(
    r".*&= ?([^=&]+?)\.?(?: ?\\\\| ?\\end\{align\w*+\*?\}\$*+)?"
)  # a line of an aligned display
_VARIABLE = re.compile(r"(?:\$|\\\()[a-zA-Z](?:\$|\\\))")
_ROOTS = re.compile(r"\b([a-z]) = ([^\s=,]++),? (?:or|and) \1 = ([^\s=]+?)\.?$")
# What stands around a formula's value: "x \in" before it, and a rounding after it.
_AROUND_VALUE = re.compile(r"^(?:\$|\\\() ?[a-z] ?\\in(?![a-z])|(?:\\approx|≈) ?[\d.]++ ?(?:\$|\\\))?$")
_SOLVED_FOR_ZERO = re.compile(r"[a-z].*[-+].*[^\s=] ?= ?0\W*+$")
_SUBSTANCE = re.compile(r"\w")
_VERDICT = re.compile(r"(?:in)?correct|right|wrong|accurate|unchanged|valid", re.IGNORECASE)


def normalize(expression: str) -> str:
    """LaTeX without what is only presentation: spacing, sizing, wrappers, units and shorthand."""
    if expression.isdigit():
        return expression.lstrip("0") or "0"
    expression = expression.translate(_SYMBOLS)
    grouped = _GROUPED.fullmatch(expression.strip("\\$ "))  # before spaces go: "1, 234" is a list
    if grouped:
        return grouped[0].replace(",", "")
    for pattern, replacement in _REWRITES:
        expression = pattern.sub(replacement, expression)
    return expression.lower() if expression.isalpha() and len(expression) > 3 else expression


def read(line: str, place: Place, choices: tuple[str, ...] = ()) -> Reading:
    start, end = 0, len(line)
    if place is not Place.ENCLOSED:
        start = skip(LABEL, line)
        stop = _SENTENCE_END.search(line, start)
        end = stop.start() if stop else end
        if place is Place.ALONE and line[end:].strip(" .*"):
            return None
        formula = _INLINE.match(line, start)
        if formula and _REMARK.match(line, formula.end(), end):
            end = formula.end()
    stated = line[start:end].rstrip(" \t\r*.")
    start += len(stated) - len(stated := stated.lstrip())
    if place is not Place.ENCLOSED and _PROSE.match(stated):
        if _VERDICT.match(stated):
            return None
        if " " in stated:
            return _in_sentence(line, start, place) if place in (Place.CLOSING, Place.LABELLED) else None
    answer = normalize(stated)
    return Value(answer, start, start + len(stated)) if _SUBSTANCE.search(answer) else None


def _in_sentence(line: str, start: int, place: Place) -> Reading:
    """The one formula, or the one number, in a sentence such as "The area is $5\\pi$"."""
    formulas = list(_INLINE.finditer(line, start))
    if len(formulas) == 1:
        return Value(normalize(formulas[0][0]), *formulas[0].span())
    return Reason.NO_SINGLE_VALUE if formulas else numeric.read(line, place)


def pick(sentence: str, question: str, choices: tuple[str, ...] = ()) -> Pick | None:
    """What a sentence's last formula comes to, unless a number outside any formula follows it."""
    if remark := _TRAILING_REMARK.search(sentence):
        sentence = sentence[: remark.start()] if _STATES.search(sentence, 0, remark.start()) else sentence
    sentence = _ROUNDED.sub("", _PREMISE.sub(lambda premise: " " * len(premise[0]), sentence))
    if aligned := _ALIGNED.fullmatch(sentence):
        return Pick(Value(normalize(aligned[1]), *aligned.span(1)), True)
    if _COUNTS.search(sentence):
        sentence = sentence.partition("$")[0]
    formulas = [formula for formula in _INLINE.finditer(sentence) if not _is_prices(formula[0])]
    variables = [each for each in formulas if _VARIABLE.fullmatch(each[0])]
    if len(variables) < len(formulas) or not sentence.endswith(
        (" is ", " equals "), 0, variables[-1].start() if variables else 0
    ):
        formulas = [each for each in formulas if each not in variables]
    formulas = [each for each in formulas if each[0] not in question or "=" in each[0]] or formulas
    if formulas and not numerals.numbers_in(sentence, formulas[-1].end()):
        (start, end), sure = formulas[-1].span(), len(formulas) == 1
        sure = sure or sentence.endswith((" is ", " equals "), 0, start)
        if sentence[formulas[0].end() : start].strip(", ") in ("and", "or"):  # several solutions
            parts = [formula[0].rpartition("=")[2] for formula in formulas]
            return Pick(Value(",".join(map(normalize, parts)), formulas[0].start(), end), False)
    elif roots := _ROOTS.search(sentence):
        return Pick(
            Value(f"{normalize(roots[2])},{normalize(roots[3])}", roots.start(2), roots.end(3)), False
        )
    elif plain := _PLAIN_FORMULA.search(sentence, max(0, len(sentence) - 200)):
        (start, end), sure = plain.span(1), True
    else:
        return numeric.pick(sentence, question)
    stated = sentence[start:end]
    answer = normalize(_AROUND_VALUE.sub("", stated).rpartition("=")[2].rstrip("$. "))
    sure = sure and not _SOLVED_FOR_ZERO.search(stated[-60:])  # an equation that is yet to be solved
    return Pick(Value(answer, start, end), sure) if _SUBSTANCE.search(answer) else None


def _is_prices(formula: str) -> bool:
    """Whether this is only the stretch between two prices, such as `$5 and $`."""
    return formula[1].isdigit() and formula[-2] == " "
