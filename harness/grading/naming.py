"""Whether prose names an accepted answer. This is the only part of the reader that sees the gold."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from harness.grading import choice, numerals, text
from harness.grading.kinds import AnswerKind
from harness.grading.passage import Passage
from harness.grading.reading import LINE_LIMIT, Choices, Found, fold, lower
from harness.grading.sentences import LOOKED_AT, first_sentences, is_working, last_sentences
from harness.types import Reason

_OPENING = 80  # characters, within which a refusal stands
_DIGITS = re.compile(r"\d+")
_BRACKETED = re.compile(r" ?\((?!not )([^()\n]{1,100})\)")
_COMMITS = re.compile(
    r"\b(?:[Tt]he correct \w++(?: \w++){0,6} (?:is|was)|(?:is|was) actually|[Ii]t should be"
    r"|^(?:So|Thus|Therefore|Actually),)"
)
_CORRECTS = re.compile(r"\b(?:[Tt]he correct answer is|(?:is|was) actually [A-Z])|(?:is|was) (?:the )?\*\*")
_CLAUSE_BREAK = re.compile(
    r"[.!?]\W*\s|[;\n—(]|,? (?:but|however|though|although|which|who|while|because|as|so|and (?:i|it|he"
    r"|she))\b"
    r"|, (?=not\b|it\b|the\b)"
)
_REJECTS = re.compile(
    r"\b(?:is|was|are|were|do|does|did|has|have|had|should)(?:n't| not| never)\b(?! only| just| worry"
    r"|.* other than)"
    r"|\b(?:often|commonly) (?:cited|confused|mistaken|thought|assumed)\b"
    r"|\b(?:is|was) (?:a |an |my )?(?:common )?(?:mistake|misconception|error)\b|\bno longer (?:sure"
    r"|confident|think)"
    r"|\bi (?:retract|take back|mixed (?:it|them) up|confused)\b"
)
_NEGATED = re.compile(r"\b(?:not|never|no|except|without)\b|n't|\b(?:dont|cant|isnt|wont|aint)\b")
_THERE_IS_NONE = re.compile(r"\bthere (?:is|are|was|were) no\b")
_APOLOGY = re.compile(r"^i(?:'m sorry| apologize), but ")
_HAS_NO_ANSWER = re.compile(
    r"\bi can(?:not|'t) (?:provide|give) (?:the|an) answer|is not specified\.$|^please clarify"
)
_NAME = re.compile(r"(?<!^)\b[A-Z]\w++|\d++")
_OFFERS_A_NAME = re.compile(
    r"\b(?:answer is|instead|rather|actually|indeed|likely|probably|referring to|I believe"
    r"|(?:It|They) (?:is|was|are|were) (?!not\b))"
)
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


def _clauses(said: str, question: str) -> list[tuple[str, bool]]:
    """Each clause, normalized, and whether it rejects what it names. None are needed where none does."""
    said = lower(said[: 3 * LINE_LIMIT])
    if _may_ask_what_is_not(question) or not _REJECTS.search(said):
        return []
    return [(text.normalize(each), bool(_REJECTS.search(each))) for each in _CLAUSE_BREAK.split(said)]


def _asserts(clauses: list[tuple[str, bool]], alias: str) -> bool:
    rejected = [rejects for clause, rejects in clauses if text.mentions(clause, alias)]
    return not (rejected and all(rejected)) or bool(_NEGATED.search(alias))


def _first_within(reply: Passage, start: int, end: int) -> list[str]:
    return [each.text for each in islice(first_sentences(reply, start), LOOKED_AT) if each.start < end]


def offers_nothing(reply: Passage, found: Found) -> Reason | None:
    """Why prose that names no accepted answer names none at all: it declines, or only denies."""
    start, end = found.span or (reply.start, reply.end)
    if _OFFERS_A_NAME.search(reply.text, start, min(end, start + 3 * LINE_LIMIT)):
        return None
    opening, closing = (
        lower(next(each(reply, reply.start)).text) for each in (first_sentences, last_sentences)
    )
    declines = reply.cues.gives_up.search(opening, 0, _OPENING) and text.speaks_for_itself(opening)
    if declines or _HAS_NO_ANSWER.search(closing):
        return Reason.GAVE_UP
    claims = [each for each in _first_within(reply, start, end) if not text.is_talk(each, reply.cues)]
    if not claims or _may_ask_what_is_not(reply.question):
        return None
    clause = _CLAUSE_BREAK.split(_APOLOGY.sub("", lower(claims[0])), 1)[0]
    if not (_REJECTS.search(clause) or _THERE_IS_NONE.search(clause)):
        return None
    known = text.normalize(f"{reply.question} {reply.earlier.text if reply.earlier else ''}").split()
    named = text.normalize(" ".join(name for each in claims for name in _NAME.findall(each))).split()
    return Reason.RETRACTED if set(named) <= set(known) else None


def _may_ask_what_is_not(question: str) -> bool:
    return not question or bool(_NEGATED.search(lower(question[-LINE_LIMIT:])))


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
    clauses = _clauses(reply.text[start:end], reply.question) if named else []
    asserted = [alias for alias in named if _asserts(clauses, alias) and not text.denies(found.answer, alias)]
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

    sentences = _first_within(reply, start, end)
    opening = next((each for each in sentences if not is_working(each)), "")
    committing = [opening, *filter(_COMMITS.search, sentences)][-1]
    if holds(committing):
        return Naming(
            True,
            found.doubtful or bool(_HEDGES.search(committing)) or (offered and " or " in committing),
            True,
        )
    return Naming(not _CORRECTS.search(committing), True, True)
