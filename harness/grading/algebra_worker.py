"""Run as a script by `algebra`: reads pairs of LaTeX expressions and says whether they are equal."""

import faulthandler
import json
import os
import re
import sys
from fractions import Fraction
from functools import lru_cache
from importlib import import_module
from typing import Any, NoReturn

import sympy
from latex2sympy2_extended import latex2sympy2
from math_verify.grader import is_assignment_relation, is_equation, is_relation, sympy_expr_eq
from sympy.parsing import sympy_parser

# The parser would add "2(3)" up as a mixed number.
_JUXTAPOSED = re.compile(r"(?<=[\d)])(?<![_^]\d)(?=\()|(?<=\))(?=\d|\\frac)")
_TWO_NUMBERS = re.compile(r"(?<![_^])\d \d")
_AS_WRITTEN = latex2sympy2.ConversionConfig(lowercase_symbols=False)


class _Refused(BaseException):
    """Not an Exception, which the libraries would swallow."""


def _refuse(*args: object, **kwargs: object) -> NoReturn:
    raise _Refused


def _exact(text: str) -> Any:
    number = Fraction(text.replace(",", ""))
    return sympy.Rational(number.numerator, number.denominator)


def disarm() -> None:
    """The LaTeX parser hands numbers to sympify, which calls eval. Read them exactly, and bar that road."""
    import_module("sympy.physics.units")  # simplify imports it, and it evaluates its own names
    latex2sympy2.convert_number = _exact
    latex2sympy2._Latex2Sympy.parse_number = staticmethod(_exact)
    sympy_parser.parse_expr = sympy_parser.eval_expr = _refuse


@lru_cache(maxsize=1 << 10)  # parsing takes most of the time, and a gold meets each round's answer
def parse(latex: str) -> Any:
    if _TWO_NUMBERS.search(latex):
        raise ValueError(latex)
    # A space after each comma makes it a separator: thousands commas are gone by now.
    latex = _JUXTAPOSED.sub(r"\\cdot ", latex).replace(",", ", ")
    parsed = latex2sympy2.latex2sympy(latex, normalization_config=None, conversion_config=_AS_WRITTEN)
    return parsed.xreplace({symbol: sympy.I for symbol in parsed.free_symbols if symbol.name == "i"})


def _as_set(parsed: Any) -> Any:
    """An inequality in one unknown, or "x in S", as the set that it describes; anything else unchanged."""
    if isinstance(parsed, sympy.Eq):
        return parsed.rhs if isinstance(parsed.rhs, sympy.Set) else parsed
    if is_relation(parsed) and not is_equation(parsed) and len(parsed.free_symbols) == 1:
        parts = parsed.args if isinstance(parsed, sympy.And) else [parsed]
        return sympy.Intersection(*(part.doit().as_set() for part in parts))
    return parsed


def _visibly_differ(given: Any, wanted: Any) -> bool:
    """Whether the values differ at one arbitrary point, which spares most wrong answers a slow proof."""
    unknowns = sorted(given.free_symbols | wanted.free_symbols, key=str)
    point = {unknown: sympy.Rational(17 + 6 * index, 13) for index, unknown in enumerate(unknowns)}
    first, second = (each.evalf(50, subs=point) for each in (given, wanted))
    gap, size = abs(first - second).evalf(), (abs(first) + abs(second)).evalf()
    # Near 0 the gap may be rounding, as when a sum cancels.
    return bool(gap.is_Float and size.is_Float and gap > 1e-30 * max(size, 1))


def equal(answer: Any, gold: Any) -> bool:
    answer, gold = _as_set(answer), _as_set(gold)
    unsolved = is_equation(answer) and answer.free_symbols and not is_assignment_relation(answer)
    if unsolved and not is_equation(gold):
        return False  # "2x + 5 = 0" is not the answer 0
    if all(isinstance(each, sympy.Expr) and not each.is_Matrix for each in (answer, gold)):
        # Math-Verify would round a tiny difference to zero.
        given, wanted = answer.doit(), gold.doit()
        if given.has(sympy.nan, sympy.zoo):
            return False
        return bool(given == wanted or (not _visibly_differ(given, wanted) and (given - wanted).equals(0)))
    return bool(sympy_expr_eq(gold, answer, 15, 30))


def verdict(answer: str, gold: str) -> str:
    try:
        return "pass" if equal(parse(answer), parse(gold)) else "fail"
    except MemoryError, RecursionError, _Refused:
        return "crash"
    except Exception:  # the parser raises a bare Exception; the strings differ, and their verdict stands
        return "fail"


def main() -> None:
    disarm()
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    replies.write("ready\n")
    for request in sys.stdin:
        answer, gold, seconds = json.loads(request)
        # The parent holds the limits. Should it die, this ends the worker, even inside C code.
        faulthandler.dump_traceback_later(seconds, exit=True)
        replies.write(verdict(answer, gold) + "\n")
        faulthandler.cancel_dump_traceback_later()


if __name__ == "__main__":
    main()
