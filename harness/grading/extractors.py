"""The extractors: each takes a response to a value, or to the reason why it holds none.

A user's own, a regular expression or a function, sees the untouched text.
"""

import math
import re
from collections import deque
from collections.abc import Callable
from decimal import Decimal
from string import punctuation

from harness.errors import InputError
from harness.grading import markers
from harness.grading.convention import last_answer
from harness.grading.kinds import AnswerKind, Finder
from harness.grading.passage import Passage
from harness.grading.reader import commitment, why_unanswered
from harness.grading.reading import Choices, Found, Place, Value
from harness.types import Reason

_PAIR = re.compile(r"#,*+#(.*?)#,*+#")  # the release removes commas first; this keeps the offsets
_DELETED = str.maketrans("", "", punctuation.replace("#", "") + " ")
_UNREADABLE = 10086100100  # the release's sentinel


def _read_as_ioe(text: str) -> Value | None:
    pairs = list(_PAIR.finditer(text))
    if not pairs:
        return None
    try:
        number = float(pairs[-1][1].translate(_DELETED))
    except ValueError:
        return None
    if number == _UNREADABLE:
        return None
    return Value(f"{Decimal(number):f}" if math.isfinite(number) else str(number), *pairs[-1].span(1))


Extractor = Callable[[Passage, AnswerKind, Choices], Found | Reason]


def _convention(finder: Finder) -> Extractor:
    def extract(reply: Passage, kind: AnswerKind, choices: Choices) -> Found | Reason:
        found = last_answer(finder, reply, kind, choices)
        return found if isinstance(found, Found) else why_unanswered(reply, kind, choices, found)

    return extract


def strict(reply: Passage, kind: AnswerKind, choices: Choices) -> Found | Reason:
    found = last_answer(kind.markers, reply, kind, choices)
    return found if isinstance(found, Found) else why_unanswered(reply, kind, choices, found)


def continuation(reply: Passage, kind: AnswerKind, choices: Choices) -> Found | Reason:
    for finder in (markers.opening, kind.markers, markers.boxes):
        found = last_answer(finder, reply, kind, choices)
        if isinstance(found, Found):
            return found
    return strict(reply, kind, choices)


def as_ioe_released(reply: Passage, kind: AnswerKind, choices: Choices) -> Found | Reason:
    value = _read_as_ioe(reply.text)
    return why_unanswered(reply, kind, choices) if value is None else Found(value.answer, value[1:])


EXTRACTORS: dict[str, Extractor] = {
    "strict": strict,
    "lenient": commitment,
    "boxed": _convention(markers.boxes),
    "answer-is": _convention(markers.phrases),
    "bare": _convention(markers.whole),
    "continuation": continuation,
    "ioe": as_ioe_released,
    "hash-pair": _convention(markers.pairs),
}

REGEX_SECONDS = 2.0
BUILT_IN = frozenset(EXTRACTORS)


def register_extractor(name: str, fn: Callable[[str], str | None]) -> None:
    """Add an extractor. `fn` takes a response and returns the part of it that is the answer, or None."""
    if not isinstance(name, str) or not name or name in BUILT_IN:
        raise InputError(f"cannot register an extractor as {name!r}: choose a name that is not built in")
    if not callable(fn):
        raise InputError(f"extractor {name!r} must be a function from a response to its answer or None")

    def extract(reply: Passage, kind: AnswerKind, choices: Choices) -> Found | Reason:
        stated = fn(reply.text)
        if stated is None:
            return why_unanswered(reply, kind, choices)
        if not isinstance(stated, str):
            raise InputError(f"extractor {name!r} returned {type(stated).__name__}, not text or None")
        return _read_stated(stated, reply.text.rfind(stated), reply, kind, choices)

    EXTRACTORS[name] = extract


def resolve_extractor(name: str) -> Extractor:
    """The extractor of that name, or else `name` as a regular expression."""
    if not isinstance(name, str) or (name not in EXTRACTORS and "(" not in name):
        raise InputError(
            f"unknown extractor {name!r}: use {', '.join(EXTRACTORS)}, "
            "or a regular expression with a group around the answer"
        )
    return EXTRACTORS[name] if name in EXTRACTORS else _from_pattern(name)


def _from_pattern(source: str) -> Extractor:
    import regex

    try:
        pattern = regex.compile(source)
    except regex.error as error:
        raise InputError(f"the extractor {source} is not a valid regular expression: {error}") from None
    if not pattern.groups:
        raise InputError(f"the extractor {source} needs a group around the answer")

    def extract(reply: Passage, kind: AnswerKind, choices: Choices) -> Found | Reason:
        try:
            last = deque(pattern.finditer(reply.text, timeout=REGEX_SECONDS), maxlen=1)
        except TimeoutError:
            raise InputError(
                f"the extractor {source} took over {REGEX_SECONDS:g} s on one response of "
                f"{len(reply.text):,} characters: avoid nested or overlapping repetition in it"
            ) from None
        if not last or last[0][1] is None:
            return why_unanswered(reply, kind, choices)
        return _read_stated(last[0][1], last[0].start(1), reply, kind, choices)

    return extract


def _read_stated(
    stated: str, offset: int, reply: Passage, kind: AnswerKind, choices: Choices
) -> Found | Reason:
    reading = kind.read(stated, Place.ENCLOSED, choices) if len(stated) <= kind.longest else None
    if not isinstance(reading, Value):
        return why_unanswered(reply, kind, choices, reading)
    return Found(reading.answer, (offset + reading.start, offset + reading.end) if offset >= 0 else None)
