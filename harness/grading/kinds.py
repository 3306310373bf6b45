"""The kinds of answer, and how each is read."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from harness.errors import InputError
from harness.grading import boolean, choice, code, markers, math, numeric, prose, text, working, yes_no
from harness.grading.languages import REPORTED
from harness.grading.passage import Passage
from harness.grading.reading import (
    LINE_LIMIT,
    PLACEHOLDER,
    Pick,
    Place,
    Reader,
    Reading,
    Value,
    fold,
    is_heading,
    lower,
)
from harness.grading.sentences import Concluder, Picker
from harness.types import Kind, Reason

Finder = Callable[[Passage], Iterator[markers.Candidate]]

_ESCAPE = re.compile(r'\\(?:u([0-9a-fA-F]{4})|([\\"/]))')

# What a sentence holds without asserting it as a result.
_UNASSERTED = re.compile(
    rf"\b(?=[a-z\d])(?:{REPORTED}\b[^,;]*?(?=[,;]| but |$)|confidence\W{{1,4}}[\d.]++"
    rf"|\d++% (?:sure|certain|confident)"
    r"|(?:(?:my|the) (?:original|previous|earlier|first|initial) \w++ of"
    r"|(?:the|my) (?:figure|answer|value) of)"
    r" [^,;]*? (?:(?:was|is) (?:mistaken|wrong|incorrect|not)|should|doesn't)\b"
    r"|(?:disregard|ignore) (?:the|my) [^,;]*+"
    r"|which is [^\w,]*+[\d.]++[^,.]{0,20} (?:(?:less|more|fewer) than|after|before)[^,;]*+"
    r"|answer from \S++(?= to )"
    r"|(?:check|see) whether [^,;]*+|confused with [^,;]*+|rather than the \d[^,;]*+)"
    r"|(?=[~($\[\d])(?:~~[^~]*+~~|^\d++ ?(?:→|->)(?= ?\d++\W*+$)|\((?:we |after )?(?:reject|discard)[^()]*+\)"
    r"|\$\\(?:black)?square\$|(?<=[a-z] )\[\d\](?=\.$))"
)


@dataclass(frozen=True)
class AnswerKind:
    name: Kind
    read: Reader  # the value at a marker
    conclude: Concluder  # the value of running text
    pick: Picker | None = None  # the value of one sentence
    markers: Finder = markers.hashes
    longest: int = LINE_LIMIT


def _screened(read: Reader) -> Reader:
    """`read`, behind the checks that all kinds share. Answer lines repeat, so readings are remembered."""

    @lru_cache(maxsize=1 << 14)
    def screened(line: str, place: Place, choices: tuple[str, ...]) -> Reading:
        if place is Place.FIELD:
            plain = _ESCAPE.sub(lambda escape: escape[2] or chr(int(escape[1], 16)), line)
            reading = screened(plain, Place.ENCLOSED, choices)
            return (
                Value(reading.answer, 0, len(line))
                if isinstance(reading, Value) and plain != line
                else reading
            )
        line = fold(line)
        if PLACEHOLDER.match(line):
            return Reason.PLACEHOLDER
        return None if is_heading(line, place) else read(line, place, choices)

    return screened


def _asserted(pick: Picker) -> Picker:
    """`pick`, blind to what is only reported, struck out or rated. Offsets stay as they were."""

    @lru_cache(maxsize=64)  # several rules ask about the same sentence
    def asserted(sentence: str, question: str, choices: tuple[str, ...]) -> Pick | None:
        for part in _UNASSERTED.finditer(lower(sentence)):
            sentence = sentence[: part.start()] + " " * len(part[0]) + sentence[part.end() :]
        return pick(sentence, question, choices)

    return asserted


def _worked(name: Kind, read: Reader, pick: Picker, finder: Finder) -> AnswerKind:
    pick = _asserted(pick)
    return AnswerKind(name, _screened(read), working.after_working(pick), pick, finder)


def _chosen(read: Reader, pick: Picker) -> AnswerKind:
    pick = _asserted(pick)
    return AnswerKind("choice", _screened(read), prose.among_options(pick), pick)


KINDS: dict[str, AnswerKind] = {
    "numeric": _worked("numeric", numeric.read, numeric.pick, markers.hashes),
    "choice": _chosen(choice.read, choice.pick),
    "math": _worked("math", math.read, math.pick, markers.hashes_and_boxes),
    "text": AnswerKind("text", _screened(text.read), prose.in_words),
    "boolean": AnswerKind("boolean", _screened(boolean.read), yes_no.conclude, boolean.pick),
    "code": AnswerKind("code", code.read, prose.program, None, code.blocks, code.CODE_LIMIT),
}
# A choice where the question asks for more than one option.
MULTI_SELECT = _chosen(choice.read_several, choice.pick_several)


def answer_kind(name: str) -> AnswerKind:
    if not isinstance(name, str) or name not in KINDS:
        raise InputError(f"unknown kind of answer {name!r}: use one of {', '.join(KINDS)}")
    return KINDS[name]
