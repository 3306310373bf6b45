"""Mathematical answers. Two that normalize to one string are equal, which is the whole string grader."""

# ruff: noqa: RUF001

import re

from harness.grading import numeric
from harness.grading.reading import LABEL, Place, Reading, Value, skip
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
        (r"^\{([^{}]*)\}$|^\(([A-Z])\)$", r"\1\2"),
        ("\0", r"\\\\"),
    )
]
_SYMBOLS = str.maketrans(
    {"−": "-", "π": r"\pi ", "∞": r"\infty ", "±": r"\pm ", "×": r"\times ", "·": r"\cdot ", "∪": r"\cup "}
    | {"≤": r"\le ", "≥": r"\ge ", "÷": "/"}
)
_GROUPED = re.compile(r"-?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_INLINE = re.compile(r"(?<!\\)\$\$?((?:\\.|[^$\\])++)\$|\\[(\[](.+?)\\[)\]]")
_SENTENCE_END = re.compile(r"\.(?:\s|\**$)|,? (?:because|since|which)\b|\s\((?=[a-z]{3,} )")
_PROSE = re.compile(r"(?!sqrt|sin|cos|tan|cot|sec|csc|log)(?:[A-Za-z]{3,}|[Ww]e|I[tn]?|So|as)\b(?![(^_=])")
_SUBSTANCE = re.compile(r"\w")
_VERDICT = re.compile(r"(?:in)?correct|right|wrong|accurate|unchanged|valid", re.IGNORECASE)


def normalize(expression: str) -> str:
    """LaTeX without what is only presentation: spacing, sizing, wrappers, units and shorthand."""
    if expression.isdigit():
        return expression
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
    stated = line[start:end].rstrip(" \t\r*.")
    start += len(stated) - len(stated := stated.lstrip())
    if place is not Place.ENCLOSED and _PROSE.match(stated):
        if _VERDICT.match(stated):
            return None
        if " " in stated:
            return _in_sentence(line, start, place) if place is Place.CLOSING else None
    answer = normalize(stated)
    return Value(answer, start, start + len(stated)) if _SUBSTANCE.search(answer) else None


def _in_sentence(line: str, start: int, place: Place) -> Reading:
    """The one formula, or the one number, in a sentence such as "The area is $5\\pi$"."""
    formulas = list(_INLINE.finditer(line, start))
    if len(formulas) == 1:
        return Value(normalize(formulas[0][0]), *formulas[0].span())
    return Reason.NO_MARKER if formulas else numeric.read(line, place)


def last(text: str, start: int, choices: tuple[str, ...] = ()) -> Value | None:
    """The last number, or the last formula where that holds the number or follows it."""
    number = numeric.last(text, start)
    line_start = max(start, text.rfind("\n", start, number.start if number else len(text)), len(text) - 2000)
    formulas = list(_INLINE.finditer(text, line_start))
    if formulas and (number is None or formulas[-1].end() >= number.end) and not _is_prices(formulas[-1][0]):
        answer = normalize(formulas[-1][0].rpartition("=")[2])
        return Value(answer, *formulas[-1].span()) if _SUBSTANCE.search(answer) else number
    return number


def _is_prices(formula: str) -> bool:
    """Whether this is only the stretch between two prices, such as `$5 and $`."""
    return formula[1].isdigit() and formula[-2] == " "
