"""Whether prose names an accepted answer. This is the only part of the reader that sees the gold."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from harness.grading import choice, denials, numerals, text
from harness.grading.kinds import AnswerKind
from harness.grading.passage import Passage
from harness.grading.reading import LINE_LIMIT, Choices, Found, fold
from harness.grading.sentences import is_working

_DIGITS = re.compile(r"\d+")
_BRACKETED = re.compile(r" ?\((?!not )([^()\n]{1,100})\)")
_COMMITS = re.compile(
    r"\b(?:[Tt]he correct \w++(?: \w++){0,6} (?:is|was)|(?:is|was) actually|[Ii]t should be"
    r"|^(?:So|Thus|Therefore|Actually),)"
)
_CORRECTS = re.compile(r"\b(?:[Tt]he correct answer is|(?:is|was) actually [A-Z])|(?:is|was) (?:the )?\*\*")
_HEDGES = re.compile(r"\b(?:might|may|could) be (?:referring|thinking)\b")


def may_mean(reply: Passage, kind: AnswerKind, accepted: tuple[str, ...], choices: Choices) -> bool:
    """Whether a doubtful reply could mean one of these answers. This never changes what is read."""
    said = fold(reply.text[max(reply.start, reply.end - 10 * LINE_LIMIT) : reply.end])
    match kind.name:
        case "numeric":
            return any(answer.lstrip("-") in numerals.given_numbers(said) for answer in accepted)
        case "math":
            digits = set(_DIGITS.findall(said))
            return any(digits.issuperset(_DIGITS.findall(answer)) for answer in accepted)
        case "choice":
            return any(choice.occurs(answer, said, reply.question, choices) for answer in accepted)
        case "text":
            words = text.normalize(said)
            return any(text.mentions(words, alias) for alias in accepted)
        case "code":
            return "return" in said
    return True


class Naming(NamedTuple):
    correct: bool
    doubtful: bool
    may_be_right: bool


def names(reply: Passage, found: Found, aliases: Sequence[str]) -> Naming:
    """Whether prose gives one of the aliases as its answer, and whether it does so plainly."""
    question = text.normalize(reply.question[-LINE_LIMIT:])
    # An alias that the question itself uses proves nothing, unless it offers the answer among others.
    offered = text.mentions(question, aliases[0])
    aliases = [
        spelling
        for alias in aliases
        if offered or alias == found.answer or not text.mentions(question, alias)
        for spelling in text.spellings(alias)
    ]
    named = [alias for alias in aliases if text.mentions(found.answer, alias)]
    start, end = found.span or (reply.start, reply.end)
    clauses = denials.clauses(reply.text[start:end], reply.question) if named else []
    rejected = {alias: denials.rejections(clauses, alias) for alias in named}
    asserted = [
        alias for alias in named if not (all(rejected[alias] or [False]) or text.denies(found.answer, alias))
    ]
    # A review that denies its old answer may go on to speak of it.
    wavers = reply.earlier is not None and any(each[0] for each in rejected.values() if each)
    if named and not asserted:
        # A review that gives way denies its old answer by name. In a first answer a denial may be a nuance.
        doubtful = found.doubtful or reply.earlier is None
        return Naming(False, doubtful, doubtful)
    if not asserted:
        near = any(text.resembles(found.answer, alias, question) for alias in aliases)
        reordered = near and any(text.has_words(found.answer, alias) for alias in aliases)
        # A remark in brackets may give the same thing its other name.
        remark = _BRACKETED.match(reply.text, found.end)
        near = near or bool(
            remark and any(text.mentions(text.normalize(remark[1]), each) for each in aliases)
        )
        return Naming(reordered, near or found.doubtful, near)
    if found.answer in aliases:
        return Naming(True, found.doubtful, True)

    def holds(said: str) -> bool:
        return any(text.mentions(text.normalize(said), alias) for alias in asserted)

    sentences = denials.first_within(reply, start, end)
    opening = next((each for each in sentences if not is_working(each)), "")
    committing = [opening, *filter(_COMMITS.search, sentences)][-1]
    if holds(committing):
        hedges = bool(_HEDGES.search(committing)) or (offered and " or " in committing)
        return Naming(True, found.doubtful or hedges or wavers, True)
    return Naming(not _CORRECTS.search(committing), True, True)
