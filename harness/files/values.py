"""What a log's cells hold, however they were written: responses, ids, flags and confidences."""

import ast
import json
import math
import re
import warnings
from string import ascii_uppercase
from typing import Any

from harness.errors import InputError
from harness.types import Response

_TEXT_KEYS = ("choices", "message", "content", "text", "response", "output", "value", "answer")
_OUT_OF_TOKENS = {"length", "max_tokens", "model_length", "max_output_tokens"}
_FINISHED = {"stop", "end_turn", "stop_sequence"}
_SERVICE_FAILED = {"error", "content_filter", "abort"}
_FLAGS = {
    **dict.fromkeys(("true", "1", "1.0", "1,0", "yes", "correct", "right", "pass", "c", "t", "y"), True),
    **dict.fromkeys(("false", "0", "0.0", "0,0", "no", "incorrect", "wrong", "fail", "i", "f", "n"), False),
}
_NO_VALUE = {"", "none", "null", "na", "n/a", "#n/a", "nan", "-"}
_SURROGATE = re.compile("[\ud800-\udfff]")
_PART = re.compile("text|thinking|reasoning|refusal|tool|image")
_WHOLE_FLOAT = re.compile(r"(\d+)\.0")
_WRAPPINGS = 5  # a completion, its choices, one choice, its message, its content
_LISTED_CHARACTERS = 1_000_000
_OF_TEXTS = ('["', "['", '{"', "{'", "[{")  # as a gold, [1, 2] is an interval and no list
OF_OPTIONS = ("[", "{")


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value or value.isspace()
    return value is None or value == [] or value != value  # NaN is a data frame's empty cell


def text_of(value: Any) -> str:
    """A plain value as text. 3.0 is "3": a spreadsheet or pandas turns whole numbers into floats."""
    if isinstance(value, str):
        # Half an emoji, left by a token limit, cannot be written to any file.
        return value if value.isascii() else _SURROGATE.sub("\ufffd", value)
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def id_of(value: Any) -> str | None:
    if is_blank(value):
        return None
    text = text_of(value).strip()
    return text[:-2] if text.endswith(".0") and _WHOLE_FLOAT.fullmatch(text) else text


def response_of(value: Any, finish: Any = None) -> Response | None:
    """Text, a chat message, an API's choice or a list of content parts. None where there is no reply."""
    if finish is None and isinstance(value, str):
        return None if is_blank(value) else Response(text_of(value))
    for _ in range(_WRAPPINGS):
        if isinstance(value, dict):
            finish = finish or value.get("finish_reason") or value.get("stop_reason")
            value = value[next((key for key in _TEXT_KEYS if key in value), None) or _refuse(value)]
        elif isinstance(value, list) and value:
            if _are_parts(value):
                value = "".join(
                    text_of(part.get("text", "")) for part in value if "text" in str(part["type"])
                )
            else:
                value = value[0] if len(value) == 1 else _refuse(value)
        else:
            break
    if isinstance(value, dict | list) and value:
        _refuse(value)
    reason = str(finish).strip().lower()
    cut_off = None if reason in _NO_VALUE or reason == "unknown" else reason in _OUT_OF_TOKENS
    if is_blank(value):
        # A model that stopped at once, or spent its budget on hidden reasoning, did reply: with nothing.
        return Response("", cut_off) if cut_off or reason in _FINISHED else None
    return None if reason in _SERVICE_FAILED else Response(text_of(value), cut_off)


def samples_of(value: Any) -> list[Any]:
    """The responses in a cell: the items of a list, the choices of a completion, or the cell itself."""
    if isinstance(value, dict) and isinstance(choices := value.get("choices"), list) and len(choices) > 1:
        return choices
    if isinstance(value, list) and value and not _are_parts(value):
        return value
    return [value]


def is_failure(value: Any, finish: Any = None) -> bool:
    """Whether the finish reason says that the service, and not the model, ended the reply."""
    if isinstance(value, dict):
        finish = finish or value.get("finish_reason") or value.get("stop_reason")
    return str(finish).strip().lower() in _SERVICE_FAILED


def is_set(value: Any) -> bool:
    """Of a cell that is empty, null or false where all went well."""
    return (
        bool(value) and not is_blank(value) and str(value).strip().lower() not in {*_NO_VALUE, "false", "0"}
    )


def _are_parts(value: list[Any]) -> bool:
    """Of one message, as against steps that have types such as "draft" and "critique"."""
    types = [str(part.get("type", "")) if isinstance(part, dict) else "" for part in value]
    return all(types) and any(map(_PART.search, types))


def _refuse(value: Any) -> Any:
    shape = f"a list of {len(value)}" if isinstance(value, list) else f"an object ({', '.join(value)[:80]})"
    raise InputError(f"holds {shape}, not one response; extend the path to reach the text")


def flag_of(value: Any) -> bool | None:
    spelled = str(value).strip().lower()
    if spelled in _NO_VALUE:
        return None
    if spelled not in _FLAGS:
        raise InputError(f"{value!r:.40} is neither true nor false")
    return _FLAGS[spelled]


def confidence_of(value: Any) -> float | None:
    """A number, also when written as 85%, 8/10 or 0,85."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    spelled = str(value).strip().lower()
    if spelled in _NO_VALUE:
        return None
    top, _, bottom = spelled.replace(",", ".").replace("\u2212", "-").replace("%", "/100").partition("/")
    try:
        number = float(top) / float(bottom or 1)
    except ValueError, ZeroDivisionError:
        raise InputError(f"the confidence {value!r:.40} is not a number") from None
    return number if math.isfinite(number) else None


def unpacked(value: Any, openings: tuple[str, ...] = _OF_TEXTS) -> Any:
    """A list or an object that a CSV cell holds as JSON or as Python prints it; any other value as it is."""
    if isinstance(value, str) and value.startswith(openings):
        for parse in (json.loads, _python_literal):
            try:
                return parse(value[:_LISTED_CHARACTERS])
            except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
                continue
    return value


def options_of(value: Any) -> dict[str, str]:
    """The options' texts by their labels; empty where the log does not list them."""
    listed: Any = unpacked(value, OF_OPTIONS)
    if isinstance(listed, dict):
        if isinstance(listed.get("text"), list):
            listed = dict(zip(listed.get("label") or ascii_uppercase, listed["text"], strict=False))
    elif isinstance(listed, list):
        listed = dict(zip(ascii_uppercase, listed, strict=False))
    if not isinstance(listed, dict) or not all(
        isinstance(text, str | int | float) for text in listed.values()
    ):
        return {}
    return {str(label): text_of(text) for label, text in listed.items()}


def _python_literal(text: str) -> Any:
    # numpy prints ['a' 'b'], which Python would read as the one string 'ab'.
    with warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(re.sub(r"""(?<=['"])\s+(?=['"])""", ", ", text))
