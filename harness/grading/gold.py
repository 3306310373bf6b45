"""Gold answers as users hold them, brought to the form in which answers are compared.

A file's cell goes through `written_gold`, then through its `GoldColumn`. The graders call `accepted_answers`.
"""

import re
import struct
from collections.abc import Iterable, Mapping
from decimal import MAX_PREC, Context, Decimal
from fractions import Fraction
from functools import lru_cache
from numbers import Integral, Real
from string import ascii_uppercase

from harness.errors import InputError
from harness.files.values import is_blank, text_of, unpacked
from harness.grading import choice, code, markers, text
from harness.grading.kinds import KINDS
from harness.grading.passage import Passage
from harness.grading.reading import LINE_LIMIT, Place, Value
from harness.types import CodeTests, Gold, Kind

Written = str | tuple[str, ...]  # one answer, or its aliases
Options = Mapping[str, str]  # texts by label, in order; empty where the file does not list them

_WANTED = {
    "numeric": "a number",
    "choice": "an option's letter, its index from 0 or its text",
    "math": "an expression",
    "text": "text or a list of aliases",
    "boolean": "yes, no, true or false",
}
TRUTH = {"yes": "yes", "true": "yes", "1": "yes", "no": "no", "false": "no", "0": "no"}
LETTER = re.compile(r"\(?([A-Za-z])[.)]?")
SEVERAL = re.compile(r"(?=..)A?B?C?D?E?F?G?H?I?J?|[(\[]?[A-J](?:(?:,? and |[,;|&+ ] ?)[A-J]){1,9}[)\]]?")
# A number at the end of a worked solution, or in the dress of an answer.
_DRESSED = re.compile(
    r"(?:\A|\n)(?:#{1,3} |(?:(?:the )?(?:final )?answer(?: is)?:?|A:) ?)?(?:\*\*|\$(?=.*\$))?"
    r"([-+\u2212]?[$€£]?\d[\d.,/]{0,60}?)(?:\*\*|\$)?\.?\Z",
    re.IGNORECASE,
)
_FLOAT = re.compile(r"-?(?:0\.0*[1-9]\d{13,16}|(?=[\d.]{16,18}\Z)\d+\.\d+)")
_ALIAS_KEYS = ("value", "text", "answer", "aliases", "normalized_aliases")
_LEAST_OPTIONS = 5
_NUMBER = re.compile(r"([-+]?)[$€£]?((?:[1-9]\d{0,2}(?:,\d{3})+|\d*)(?:\.\d+)?(?:[eE][-+]?\d{1,2})?)(?<=\d)")
_EITHER_MARK = re.compile(r"[-+]?[$€£]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL_COMMA = re.compile(r"[-+]?[$€£]?(?:\d+,\d+|[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?)")
_ACCOUNTING = re.compile(r"\([\d.,]+\)|[\d.,]+-")  # a ledger's ways to write a negative number
_SPACED = re.compile(r"(?<=\d)[ \u00a0\u202f'](?=\d{3}(?![\d/]))|(?<=\d)\s?[%€]\Z")
_WHOLE = re.compile(r"[1-9][0-9]*")
_EXACT = Context(prec=MAX_PREC)


def written_gold(cell: object, aliases: object = None) -> Written | None:
    """A cell as text, or as its aliases; None where it is blank. `aliases` is a cell that lists more."""
    if aliases is None and type(cell) in (int, str) and (plain := str(cell)).isalnum():
        return plain
    if is_blank(cell):
        return None
    gold = unpacked(cell.strip() if isinstance(cell, str) else cell)
    parts = [gold[key] for key in _ALIAS_KEYS if key in gold] if isinstance(gold, dict) else [gold]
    values = [
        each for part in (*parts, unpacked(aliases)) for each in (part if isinstance(part, list) else [part])
    ]
    texts = tuple(text_of(each).replace("\r\n", "\n").strip() for each in values if not is_blank(each))
    if not texts or any(isinstance(each, dict | list) for each in values):
        raise InputError(f"the gold {gold!r:.60} is no answer or list of answers; name it as COLUMN.KEY")
    return texts[0] if len(texts) == 1 else texts


def final_answers(gold: Written) -> tuple[str, ...]:
    """A worked solution's answer follows its last `####`, as in GSM8K."""
    return tuple(each.rpartition("####")[2].strip() for each in ((gold,) if isinstance(gold, str) else gold))


def undressed(answer: str) -> str:
    """The number in a gold such as "# 18" or "Answer: 18."; any other gold as it is."""
    number = _DRESSED.search(answer, max(len(answer) - 100, 0))
    return number[1] if number else answer


class GoldColumn:
    """Reads one gold at a time, by what the whole column shows: its decimal mark, and how it names options.

    `values` is read once and not kept, and repeats add nothing. `first_option` is the number of option A,
    and `usual_first` is taken for it where the golds do not show it.
    `semicolons` says that the file was saved where a comma is the usual decimal mark.
    """

    def __init__(
        self,
        kind: Kind,
        values: Iterable[tuple[Written, Options]],
        *,
        first_option: int | None = None,
        usual_first: int | None = None,
        semicolons: bool = False,
    ) -> None:
        self.kind = kind
        self.first_option = first_option
        self.letters: tuple[str, ...] = ()  # stand in for options that the file does not list
        self._by_text = False
        self._semicolons = semicolons
        self._marks: dict[str, str] = {}  # each decimal mark in use, and a gold that shows it
        answers = ((answer, options) for gold, options in values for answer in final_answers(gold))
        if kind == "choice":
            self._study_options(answers, usual_first)
        elif kind == "numeric":
            self._study_marks(_bare(answer) for answer, _ in answers if not answer.isdigit())

    def read(self, gold: Written, options: Options, entry_point: str = "", preamble: str = "") -> Gold:
        if self.kind == "code":
            return code_tests(gold, entry_point, preamble)
        if self.kind == "numeric" and isinstance(gold, str) and _WHOLE.fullmatch(gold):
            return gold
        answers = final_answers(gold)
        if self.kind == "choice":
            # A list of letters is one selection of several options, as Inspect writes it.
            selection = len(answers) > 1 and all(map(LETTER.fullmatch, answers))
            answers = tuple(self._letter(each, options) for each in answers)
            answers = ("".join(sorted(set(answers))),) if selection else answers
        elif self.kind == "numeric":
            answers = tuple(map(self._number, answers))
        elif self.kind == "boolean":
            answers = accepted_answers(answers[0] if len(answers) == 1 else answers, "boolean", ())
        return answers[0] if len(answers) == 1 else answers

    def _study_marks(self, answers: Iterable[str]) -> None:
        for answer in answers:
            if _EITHER_MARK.fullmatch(answer):
                continue
            if _DECIMAL_COMMA.fullmatch(answer):
                self._marks.setdefault(",", answer)
            elif ("." in answer or "," in answer) and _NUMBER.fullmatch(answer):
                self._marks.setdefault(".", answer)

    def _number(self, gold: str) -> str:
        gold = _bare(gold)
        if _ACCOUNTING.fullmatch(gold):
            raise InputError(f"{gold} could be a negative number; put a minus before it, or leave it bare")
        decimal_comma = _DECIMAL_COMMA.fullmatch(gold) is not None
        if _EITHER_MARK.fullmatch(gold):
            decimal_comma = "," in self._marks
            if len(self._marks) != 1 if self._semicolons else decimal_comma:
                beside = f"beside {self._marks[',']}" if decimal_comma else "in a file split by semicolons"
                raise InputError(
                    f"{gold} is ambiguous {beside}: its mark could be decimal or could group thousands; "
                    "write numbers like 1250 or 1.25"
                )
        if decimal_comma:
            gold = gold.replace(".", "").replace(",", ".")
        if number := _NUMBER.fullmatch(gold):
            return f"{Decimal(number[1] + number[2].replace(',', '')).normalize(_EXACT):zf}"
        if not _canonical(gold, "numeric", ()):
            raise InputError(
                f"the gold {gold!r:.80} is not a number; mend it, or set the kind (--kind for a log)"
            )
        return gold

    def _study_options(self, answers: Iterable[tuple[str, Options]], usual_first: int | None) -> None:
        labelled = by_text = True
        letters, numbers, ends = {-1}, set[int](), False
        for gold, options in answers:
            by_text = by_text and gold in options.values()
            letter = LETTER.fullmatch(gold)
            index = ascii_uppercase.index(letter[1].upper()) if letter else -1
            labelled = labelled and (gold in options or 0 <= index < len(options))
            letters.add(index)
            if SEVERAL.fullmatch(gold):
                letters.add(ascii_uppercase.index(max(filter(str.isupper, gold))))
            if _is_index(gold) and gold not in options:
                numbers.add(int(gold))
                ends = ends or int(gold) == len(options)
        self._by_text = by_text and not labelled and self.first_option is None
        if numbers and not self._by_text and self.first_option is None:
            # ARC labels a few of its questions 1-4 and the rest A-D.
            shown = 1 if ends or max(letters) >= 0 else usual_first
            self.first_option = 0 if 0 in numbers else shown
            if self.first_option is None:
                raise InputError(
                    "the golds could be positions from 0 or positions from 1; "
                    "write them as letters, or for a log set --first-option"
                )
        highest = max(letters | {number - (self.first_option or 0) for number in numbers})
        self.letters = tuple(ascii_uppercase[: max(highest + 1, _LEAST_OPTIONS) if highest >= 0 else None])

    def _letter(self, gold: str, options: Options) -> str:
        texts = tuple(options.values()) or self.letters
        if self._by_text and gold in texts:
            index = texts.index(gold)
        elif gold in options:
            index = list(options).index(gold)
        elif _is_index(gold) and self.first_option is not None:
            index = int(gold) - self.first_option
        elif named := _canonical(gold.upper() if LETTER.fullmatch(gold) else gold, "choice", texts):
            return named[0]
        else:
            index = -1
        if not 0 <= index < min(len(texts), len(ascii_uppercase)):
            raise InputError(f"the gold {gold!r:.60} names none of its options")
        return ascii_uppercase[index]


def _bare(number: str) -> str:
    return _SPACED.sub("", undressed(number)).replace("\N{MINUS SIGN}", "-")


def _is_index(gold: str) -> bool:
    return len(gold) <= 2 and gold.isdecimal()


def accepted_answers(gold: object, kind: str, choices: tuple[str, ...]) -> tuple[str, ...]:
    """The canonical answers that count as correct. A list of golds accepts any of them."""
    if isinstance(gold, str):
        if kind == "numeric" and gold.isdigit() and gold.isascii() and gold[0] != "0" and len(gold) < 16:
            return (gold,)
        accepted = _canonical(gold, kind, choices)
    else:
        aliases = gold if isinstance(gold, list | tuple | set | frozenset) else (gold,)
        accepted = tuple(
            each for alias in aliases for each in _canonical(_spelled(alias, kind), kind, choices)
        )
    if not accepted:
        raise InputError(f"the gold answer {gold!r:.80} is not {_WANTED[kind]}, which kind {kind!r} needs")
    return accepted


def code_tests(gold: object, entry_point: str = "", preamble: str = "") -> CodeTests:
    """Tests as they are, or from a source text or a list of assertions."""
    if isinstance(gold, list | tuple) and all(isinstance(each, str) for each in gold):
        gold = "\n".join(gold)
    if isinstance(gold, str):
        gold = CodeTests(gold, preamble if entry_point else "", entry_point)
    if not isinstance(gold, CodeTests):
        raise InputError(f"the gold answer {gold!r:.80} holds no tests, which kind 'code' needs")
    code.suite_of(gold)
    return gold


def _spelled(gold: object, kind: str) -> str:
    if isinstance(gold, str):
        return gold
    if str(gold) in ("True", "False"):  # numpy's too
        return str(gold) if kind in ("boolean", "text") else ""
    if isinstance(gold, Integral) and kind == "choice":
        return ascii_uppercase[int(gold)] if 0 <= int(gold) < len(ascii_uppercase) else ""
    if isinstance(gold, float | Decimal):
        number = Decimal(str(gold))
        return f"{number.normalize():f}" if number.is_finite() else ""
    return str(gold) if isinstance(gold, Real) else ""


@lru_cache(maxsize=1 << 14)
def _canonical(gold: str, kind: str, choices: tuple[str, ...]) -> tuple[str, ...]:
    if kind == "text":
        alias = gold[:LINE_LIMIT]
        return tuple(filter(None, (text.normalize(alias), text.normalize(text.without_remark(alias)))))
    # A worked solution ends in its answer.
    if kind == "math" and (box := next(markers.boxes(Passage(gold, False)), None)):
        gold = gold[box.start : box.end]
    gold = gold.rpartition("####")[2].strip()
    if len(gold) > LINE_LIMIT:
        return ()
    if kind == "boolean":
        gold = TRUTH.get(gold.lower(), gold)
    reading = KINDS[kind].read(undressed(gold) if kind == "numeric" else gold, Place.ENCLOSED, choices)
    if kind == "choice" and not isinstance(reading, Value) and " or " not in gold:
        reading = choice.several(gold, choices)
    if isinstance(reading, Value):
        return reading.answer, *(_meant_by_float(reading.answer) if _FLOAT.fullmatch(reading.answer) else ())
    letter = choice.letter_of(gold, choices) if kind == "choice" else None
    return (letter,) if letter else ()


def _meant_by_float(digits: str) -> tuple[str, ...]:
    """What a float stands for: 0.3 for 0.30000000000000004, and 1/3 for 0.3333333333333333."""
    value = float(digits)
    is_single = struct.unpack("f", struct.pack("f", value))[0] == value
    decimal = Decimal(f"{value:.7g}" if is_single else f"{value:.13g}").normalize()
    if len(decimal.as_tuple().digits) <= (6 if is_single else 10):
        return (f"{decimal:f}",)
    fraction = Fraction(value).limit_denominator(10_000)
    return (str(fraction),) if abs(fraction - value) <= 1e-14 * abs(value) else ()
