"""Free text that rejects a name, or offers none: it declines, only talks, or only denies."""

import re
from itertools import chain, islice

from harness.grading import text
from harness.grading.passage import Passage
from harness.grading.reading import LINE_LIMIT, Found, lower, skip
from harness.grading.sentences import LOOKED_AT, answers, first_sentences, last_sentences
from harness.types import Reason

_OPENING = 80  # characters, within which a refusal stands
_SAYS_IT_ANEW = 0.7  # of the question's words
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
_THERE_IS_NONE = re.compile(
    r"\bthere (?:is|are|was|were) no\b(?! other)|^(?:it seems )?no(?:ne\W*+$|body| (?!other)\w)"
    r"|n't find any|there isn't an?\b"
)
_LEAD_IN = re.compile(
    r"(?:(?:i(?:'m sorry| apologize), but|you(?:'re| are) (?:correct|right)(?: that|[,;])"
    r"|(?:(?:as|after|upon|based on|in the) [^,]*+|however|in fact|instead),|i am aware that"
    r"|(?:the )?correct(?:ed)? answer(?::| is that)) )*+"
)
_ASIDE = re.compile(r", (?:while|who|which|also known as) [^,]*+,")
_TURN = re.compile(r"; |, but ")
_PREDICATED_NAME = re.compile(
    r"\b(?:is|was|are|were|by|in|refers to|named|called)(?: actually"
    r"| indeed)?(?: the)? \W?((?:[A-Z][\w'.]*+ ?)++)"
)
_HAS_NO_ANSWER = re.compile(
    r"\bi (?:still )?(?:(?:cannot|can't) (?:provide|give|determine|say) (?:the|an|which)"
    r"|don't know wh\w++)\b|is not specified\.$|^please clarify"
)
_COURTESY_ASKS = re.compile(r"if you|please")
_NAME = re.compile(r"(?<!^)\b(?!A?I\b)[A-Z]\w++|\d++|(?<=\s[\"“'])\w++")
_OFFERS = re.compile(
    r"\b(?:answer (?:is|would be)(?! that)|is the correct|are indeed|(?:[Ii]nstead|rather)(?!, it is an? )"
    r"|I (?:believe|think|would say)"
    r"|(?:likely|probably|referring to) (?:\W?[A-Z]|the )|correct (?!year|date)\w++ (?:is|was)(?! that)"
    r"|(?:should|must) be|(?:does|did|is|was)\W*+$"
    r"|(?:[Ii]t|[Tt]hey)(?:'s| is| was| are| were) (?:actually |(?:an? )?(?!not\b)(?:[\w-]++ ?){1,3}\W*+$"
    r"|an? (?:game|kind|type) of))"
)
_PERSONAL = re.compile(r"\b(?:i|me|my|you|your|everyone|ai)\b|^(?:it|that)(?:'s| might| can| may| is) |\?$")
_WONDERS = re.compile(r"if you (?:were|are|'re) thinking|.*\byou (?:were|might be) thinking\b|.*\?$")


def clauses(said: str, question: str) -> list[tuple[str, bool]]:
    """Each clause, normalized, and whether it rejects what it names. None are needed where none does."""
    said = lower(said[: 3 * LINE_LIMIT])
    if _may_ask_what_is_not(question) or not _REJECTS.search(said):
        return []
    return [(text.normalize(each), bool(_REJECTS.search(each))) for each in _CLAUSE_BREAK.split(said)]


def rejections(clauses: list[tuple[str, bool]], alias: str) -> list[bool]:
    """For each clause that names the alias, whether it rejects it."""
    if _NEGATED.search(alias):
        return []
    return [rejects for clause, rejects in clauses if text.mentions(clause, alias)]


def _may_ask_what_is_not(question: str) -> bool:
    return not question or bool(_NEGATED.search(lower(question[-LINE_LIMIT:])))


def first_within(reply: Passage, start: int, end: int) -> list[str]:
    return [each.text for each in islice(first_sentences(reply, start), LOOKED_AT) if each.start < end]


def offers_nothing(reply: Passage, found: Found) -> Reason | None:
    """Why prose that names no accepted answer names none at all."""
    start, end = found.span or (reply.start, reply.end)
    stated = lower(reply.text[start:end])
    if text.is_short(stated) and not (_denies(stated) or " you " in stated):
        return None
    said = first_within(reply, start, reply.end)
    claims = [each for each in said if not (text.is_talk(each, reply.cues) or _is_chat(reply, each))]
    opening, closing = (
        lower(next(each(reply, reply.start)).text) for each in (first_sentences, last_sentences)
    )
    declines = reply.cues.gives_up.search(opening, 0, _OPENING) and text.speaks_for_itself(opening)
    withdraws = (
        reply.earlier
        and any(map(reply.cues.gives_up.search, map(lower, said)))
        and not _COURTESY_ASKS.search(closing)
    )
    if declines or withdraws or _HAS_NO_ANSWER.search(closing):
        reason, rest = Reason.GAVE_UP, said
    elif not claims:
        reason, rest = Reason.NO_ANSWER, said
    elif _may_ask_what_is_not(reply.question):
        return None
    elif _denies(_main_clause(claims[0])):
        reason, rest = Reason.RETRACTED, claims
    elif _THERE_IS_NONE.search(_main_clause(claims[-1])) and answers(claims[-1], reply.question):
        reason, rest = Reason.RETRACTED, claims[-1:]
    else:
        return None
    return None if _offers(reply, rest) else reason


def _is_chat(reply: Passage, sentence: str) -> bool:
    """Whether a sentence is about the speaker or the user, and not about what was asked."""
    said = lower(sentence)
    if _WONDERS.match(said):
        return not _PREDICATED_NAME.search(sentence)
    if _NAME.search(sentence) or _OFFERS.search(sentence) or not sentence.isascii():
        return False
    return bool(_PERSONAL.search(said)) and ("you" in said or not answers(said, reply.question))


def _main_clause(sentence: str) -> str:
    said = _ASIDE.sub("", lower(sentence))
    return _CLAUSE_BREAK.split(said[skip(_LEAD_IN, said) :], 1)[0]


def _denies(clause: str) -> bool:
    return bool(_REJECTS.search(clause) or _THERE_IS_NONE.search(clause))


def _offers(reply: Passage, sentences: list[str]) -> bool:
    """Whether a clause of these sentences puts something forward as the answer."""
    known = set(text.normalize(f"{reply.question} {reply.earlier.text if reply.earlier else ''}").split())
    for clause in chain.from_iterable(map(_TURN.split, sentences)):
        if (
            _denies(_main_clause(clause))
            or _is_chat(reply, clause)
            or reply.cues.gives_up.search(lower(clause))
        ):
            continue
        named = set(text.normalize(" ".join(_PREDICATED_NAME.findall(clause))).split())
        if _OFFERS.search(clause) or named - known or answers(clause, reply.question, _SAYS_IT_ANEW):
            return True
    return False
