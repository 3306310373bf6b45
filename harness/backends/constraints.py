"""A request's constraint, as a regular expression and as a llama.cpp grammar."""

import json
import re

from harness.backends.base import Request

# Without the closing mark and newline, a model that ends its sentence with "26." is forced on into "26.1".
_NUMBER_REGEX = r"-?[0-9]+(,[0-9]{3})*(\.[0-9]+)?[.,]?\n?"
_NUMBER_GRAMMAR = r'"-"? [0-9]+ ("," [0-9]{3})* ("." [0-9]+)? [.,]? "\n"?'
NUMBER_CHARACTERS = "0123456789-,.\n"


def as_regex(request: Request) -> str:
    if not request.one_of:
        return f" ?{_NUMBER_REGEX}"
    # re.escape also escapes spaces, which grammar engines do not all accept.
    options = (re.sub(r"[][\\.^$*+?(){}|]", r"\\\g<0>", option) for option in request.one_of)
    return f" ?({'|'.join(options)})"


def as_grammar(request: Request) -> str:
    options = " | ".join(json.dumps(option, ensure_ascii=False) for option in request.one_of)
    return f'root ::= " "? ({options or _NUMBER_GRAMMAR})'
