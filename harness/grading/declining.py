"""Whether a response gives up: it says that there is no answer, and ventures none after all."""

import re
from itertools import islice

from harness.grading import choice, numerals, text
from harness.grading.passage import ENDING, Passage
from harness.grading.reading import Choices, Value, lower
from harness.grading.sentences import (
    BRIEF,
    LOOKED_AT,
    Conclusion,
    answers,
    first_sentences,
    is_aside,
    last_sentences,
    supposes,
)

_CLOSING = 400  # characters
_OPENING_CLAUSE = 60
_NOTHING = re.compile(
    r"(?:that |it(?:'s| is) )?(?:un(?:known|determined|defined|clear|certain|answerable)|indeterminate|n/a"
    r"|null"
    r"|none|maybe|(?:not |im)possible|(?:it depends|none of the ).*|it's complicated|not applicable"
    r"|not (?:known|determinable|sure|specified|given))"
)
_ON_THE_ANSWER = re.compile(
    r"answer|option|choice|commit|take (?:that|it) back|determin|specific|exact|information|problem"
    r"|question|solution|[^\0-\x7f]"
)
_BEFORE_A_VERDICT = re.compile(r"[.,\n]| is ")
_CLAUSE_END = re.compile(r"[.,;]")
_ANYWAY = re.compile(r"\b(?:but|closest|so|however|guess)\b")
_VENTURES = re.compile(
    r"\b(?:but|however|though|although|closest|guess|assum\w++|based on|according to|therefore|likely"
    r"|probably"
    r"|actually|correct|believe|think|so)\b"
)
_CONCEDES = re.compile(r"(?:however|instead), ")
_ASSUMES = re.compile(r"assum|guess|likely|estimat|approxim")
_NO_OPTION = re.compile(r"none of (?:them|the (?:\w++ )?(?:options|choices)) (?:is|are) (?:correct|right)")
_SIGNS_OF_LACK = (
    r"(?:\bnot|n't|\bnever|\bno)(?: \w++){0,3}? (?:given|stated?|specif|provide|include|mention|told|know"
    r"|see|enough|possible|say|tell|access|able|sure|information|determine)",
    r"\b(?:missing|lacks?|ambiguous|unclear|unknown|insufficient|typo)\b",
    r"\bwithout\b",
    r"(?:'d|would|also|still) need\b|\bi need\b(?! to)",
    r"\bdepend",
    r"\b(?:please (?!let|feel)|tell me|(?:could|can) you\b|if you (?:can|could|give|share)|once you)",
    r"\b(?:i|we) (?:\w++ )?(?:can't|cannot|couldn't)|\b(?:unable|impossible)\b",
    r"\?\W*+$",
    r"\b(?:could|might|may) be\b|\beither\b",
    r"\bi'm afraid|\bunfortunately|makes? no sense|n't make sense",
)
_LACK = re.compile(
    rf"(?:\b(?=[acdeilmnopstuw])|(?=n't|'d|\?))(?:{'|'.join(f'({each})' for each in _SIGNS_OF_LACK)})"
)


def declines(reply: Passage, line: str) -> bool:
    """Whether what stands in the place of an answer says that there is none."""
    said = lower(line[:BRIEF]).replace("\\text", "").strip(" {}*$.\"'()")
    if _NOTHING.fullmatch(said):
        return True
    declined = reply.cues.gives_up.search(said)
    if declined is None or _ANYWAY.search(said, declined.end()):
        return False
    lead = said[: declined.start()]
    if _CLAUSE_END.search(lead):
        is_preface = len(lead) <= _OPENING_CLAUSE and not any(map(str.isdigit, lead))
        return is_preface and text.speaks_for_itself(said)
    return numerals.given_numbers(lead) <= numerals.given_numbers(reply.question)


def coins_option(reply: Passage, line: str, letter: Value, options: Choices) -> bool:
    """Whether a letter only stands for giving up, as in "(N) cannot be determined"."""
    words = choice.gloss(line, letter, options)
    if words == "":
        words = _BEFORE_A_VERDICT.split(line[: letter.start][-BRIEF:].rstrip(" .("))[-1]
    return bool(words and declines(reply, words))


def gives_up(reply: Passage, said: Conclusion | None) -> bool:
    """Whether the reply says that there is no answer, and `said` is none after all."""
    if said is None:
        return bool(reply.cues.gives_up.search(reply.ending(reply.start)))
    conceded = False
    for sentence in islice(last_sentences(reply, reply.start), LOOKED_AT):
        plain = lower(sentence.text)
        declined = reply.cues.gives_up.search(plain)
        if sentence.start > said.value.start:
            # After a plain conclusion, a doubt about something else withdraws nothing.
            is_remark = said.sure and (said.stressed or said.firm) and not _ON_THE_ANSWER.search(plain)
            if declined and not is_remark and not supposes(plain):
                return True
        elif sentence.end > said.value.start:
            if declined:
                return not _ANYWAY.search(plain, declined.end())
            if not supposes(plain) and (said.sure or reply.cues.concludes.match(plain)):
                if not _CONCEDES.match(plain):
                    break
                conceded = True
        elif conceded:
            if declined and not _ASSUMES.search(lower(reply.text[sentence.start : reply.end])):
                return True
            break
        elif declined and text.speaks_for_itself(plain):
            return not _VENTURES.search(lower(reply.text[sentence.start + declined.end() : said.value.start]))
    return opens_declining(reply, said)


def signs_of_lack(reply: Passage) -> int:
    """In how many ways the closing words say that something is missing. One alone means little."""
    return len({sign.lastindex for sign in _LACK.finditer(reply.ending(reply.start, _CLOSING))})


def rejects_all(reply: Passage) -> bool:
    """Whether the reply closes by saying that no option is right."""
    return bool(_NO_OPTION.search(lower(next(last_sentences(reply, reply.start)).text)))


def opens_declining(reply: Passage, said: Conclusion) -> bool:
    """Whether the reply begins by saying that it has no answer, and ventures none after all."""
    for sentence in islice(first_sentences(reply, reply.start), 2):
        opening = lower(sentence.text)
        declined = reply.cues.gives_up.search(opening, 0, BRIEF // 2)
        if declined and (declined.start() < 3 or text.speaks_for_itself(opening)):
            rest = lower(reply.text[sentence.start + declined.end() : reply.end][:ENDING])
            later = islice(first_sentences(reply, sentence.end), LOOKED_AT)
            goes_on = said.stressed and said.firm
            return not (
                goes_on or _VENTURES.search(rest) or any(_is_on_point(reply, each.text) for each in later)
            )
        if not text.is_talk(sentence.text, reply.cues):
            break
    return False


def _is_on_point(reply: Passage, sentence: str) -> bool:
    is_asserted = not (text.is_talk(sentence, reply.cues) or supposes(lower(sentence)))
    return is_asserted and answers(sentence, reply.question) and not is_aside(sentence, reply.cues)
