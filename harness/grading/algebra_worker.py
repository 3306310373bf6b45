"""Run as a script by `algebra`: reads pairs of LaTeX expressions and says whether they are equal."""

import json
import os
import signal
import sys
from fractions import Fraction
from typing import Any, NoReturn

import sympy
from latex2sympy2_extended import latex2sympy2
from math_verify.grader import is_assignment_relation, is_equation, sympy_expr_eq
from sympy.parsing import sympy_parser


def _refuse(*args: object, **kwargs: object) -> NoReturn:
    raise ValueError("text is never evaluated as Python")


def _exact(text: str) -> Any:
    number = Fraction(text.replace(",", ""))
    return sympy.Rational(number.numerator, number.denominator)


def disarm() -> None:
    """The LaTeX parser hands number tokens to sympify, which calls eval. Read them exactly, and bar that road."""
    latex2sympy2.convert_number = _exact
    latex2sympy2._Latex2Sympy.parse_number = staticmethod(_exact)
    sympy_parser.eval_expr = _refuse


def parse(latex: str) -> Any:
    # A space after each comma makes it a separator: thousands commas are gone by now.
    parsed = latex2sympy2.latex2sympy(latex.replace(",", ", "), normalization_config=None)
    return parsed.xreplace({symbol: sympy.I for symbol in parsed.free_symbols if symbol.name == "i"})


def equal(answer: Any, gold: Any) -> bool:
    if (
        is_equation(answer)
        and not is_equation(gold)
        and answer.free_symbols
        and not is_assignment_relation(answer)
    ):
        return False  # "2x + 5 = 0" is not the answer 0
    if all(isinstance(each, sympy.Expr) and not each.is_Matrix for each in (answer, gold)):
        # Math-Verify would round a tiny difference to zero.
        given, wanted = answer.doit(), gold.doit()
        if given == wanted or (given - wanted).equals(0):
            return not given.has(sympy.nan, sympy.zoo)
        if not (answer.has(sympy.Symbol) or gold.has(sympy.Symbol)):
            return False
    return bool(sympy_expr_eq(gold, answer, 15, 30, allow_set_relation_comp=True))


def verdict(answer: str, gold: str) -> str:
    try:
        return "pass" if equal(parse(answer), parse(gold)) else "fail"
    except (MemoryError, RecursionError):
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
        answer, gold, cpu_seconds = json.loads(request)
        signal.setitimer(signal.ITIMER_PROF, cpu_seconds)  # unhandled, so it kills even inside C code
        replies.write(verdict(answer, gold) + "\n")
        signal.setitimer(signal.ITIMER_PROF, 0)


if __name__ == "__main__":
    main()
