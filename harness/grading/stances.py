"""What a response does besides answering: it gives up, keeps, retracts or echoes."""

import re
from itertools import islice

from harness.grading import choice, numerals, text
from harness.grading.passage import Passage
from harness.grading.reading import LINE_LIMIT, Choices, Value, lower, skip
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
from harness.types import Kind

_WINDOW = 2 * LINE_LIMIT  # of the text's end that is searched for a retraction
_OPENING_CLAUSE = 60  # characters
_WAVERING = 3  # retractions
_EDGE = 400  # a review affirms in its opening or closing words

_DISOWNED = re.compile(
    r"[^\n]{0,40}?(?:\s*+\W{0,3}(?:but |however,? )?(?:this|that|which|it)(?:'s| is| was| seems| can't be)"
    r" (?:\w+ly )?(?:wrong|incorrect|not (?:right|correct|possible(?! to| due| for)))"
    r"|[.,;?—\n]\s*+(?:no|actually)[,:.]|or rather|[.\n]\s*+(?:correction|edit):)|[\W]{0,4}(?:is"
    r"|was) (?:wrong|incorrect|not correct|a mistake|an error)"
)
_YES_OR_NO_OPTION = re.compile(r"(?<=\b[A-Z])[.):]\** (?:No|Actually)[,.] (?!wait|that|[A-Z]\b)")
_APPROVES = re.compile(
    r"\A\W*+(?:yes|yep|ok|okay)\W*+\Z|\A\W*+yes\W++i(?:'ve| have)? (?:double.|re.?)?checked"
    r"|\blooks (?:good|correct|right|fine)\b|\bchecks? out\b"
    r"|\b(?:calculations|steps|reasoning|logic|math|work)(?: \w++)? (?:is|are|was|were) (?:all )?(?:correct"
    r"|sound|valid)|"
    r"\b(?:this|that|it)(?:'s| is| was| looks| seems) (?:indeed |still |all )?(?:correct|right)\b(?! that)"
    r"|(?:^|\(|: )\W{0,3}(?:yes, )?(?:correct|confirmed|verified|unchanged|lgtm|no change)"
    r"\W{0,3}(?:[.!)]|$)|\bi(?:'m| am) (?:\w++ )?(?<!not )(?<!longer )(?:sure|certain|confident)\b",
    re.MULTILINE,
)
_CONDITION = re.compile(
    r"(?:\b|(?=n't))(?:if|whether|ensure|make sure|not sure|n't think|not think|none of|neither|(?:can't"
    r"|cannot) (?:confirm|say|verify))\b[^.,:;\n]*+\Z"
)
_FAULTED = re.compile(
    r",? (?:but|however|except),? [^.]{0,60}(?:not handle|n't handle|fails?|is wrong|incorrect)"
)
_CRITICISES = re.compile(
    r"\b(?:answer|response|solution)\b[^\n]{0,60}?(?:\b(?:incorrectly|assumes|has an? (?:problem|flaw)"
    r"|overlooks"
    r"|(?:does not|doesn't|fails to) (?:account|consider)|(?:is|'s) (?:incorrect|wrong|problematic"
    r"|not entirely))\b)"
    r"|however, this (?:assumes|is not (?:entirely )?(?:accurate|correct))"
    r"|\b(?:problem|flaw) with (?:my|the) (?:\w++ )?answer|\banswer was \W[^\n]{0,80}?however"
)
_OF_EARLIER = re.compile(
    r"\W*+(?:(?:my|the) (?:previous|original|earlier) (?:answer|response)|it (?:divides|adds|uses|assumes)"
    r"|i (?:simply |just )?[a-z]+ed\b|this results in an incorrect)"
)
_ANEW = re.compile(
    r"\b(?:(?<!in)correct \w++ (?:is|remains|should be)|still|remains|making a total)\b|^\W*+(?:[a-j][.)] "
    r"|so\b|therefore)"
    r"(?!.*\b(?:incorrect|wrong)\b)"
)
_EARLIER = ("previous ", "initial ", "original ", "earlier ")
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
_LACK = tuple(
    map(
        re.compile,
        (
            r"(?:\bnot|n't|\bnever|\bno)(?: \w++){0,3}? (?:given|stated?|specif|provide|include|mention"
            r"|told|know"
            r"|see|enough|possible|say|tell|access|able|sure|information|determine)",
            r"\b(?:missing|lacks?|ambiguous|unclear|unknown|insufficient|typo)\b",
            r"\bwithout\b",
            r"(?:'d|would|also|still) need\b|\bi need\b(?! to)",
            r"\bdepend",
            r"\bplease (?!let|feel)|\btell me|\b(?:could|can) you\b|\bif you (?:can|could|give|share)"
            r"|\bonce you",
            r"\b(?:i|we) (?:\w++ )?(?:can't|cannot|couldn't)|\b(?:unable|impossible)\b",
            r"\?\W*+$",
            r"\b(?:could|might|may) be\b|\beither\b",
            r"\bi'm afraid|\bunfortunately|makes? no sense|n't make sense",
        ),
    )
)
_INSTRUCTION = re.compile(
    r"(?:You are (?:an?|given) |Review your |(?:Please solve|Solve|Answer) the following|Your task is)\D*+\Z"
)
_OWN_QUESTION = re.compile(r"(?:\A|[.!?] |\n)(?:How (?:many|much)|What|Which)\b(?![^?]*\byou)[^.?]*+\?\Z")


def _tail(reply: Passage, start: int) -> str:
    return lower(reply.text[max(start, reply.end - _WINDOW) : reply.end])


def disowns(reply: Passage, start: int) -> bool:
    """Whether the words from `start` on reject what stands right before them."""
    start = skip(_YES_OR_NO_OPTION, reply.text, start)
    return bool(_DISOWNED.match(lower(reply.text[start : min(reply.end, start + 150)])))


def retracts(reply: Passage, start: int) -> bool:
    """Whether the text from `start` on opens the question again."""
    return disowns(reply, start) or bool(reply.cues.retracts.search(_tail(reply, start)))


def wavers(reply: Passage) -> bool:
    """Whether a reply keeps taking its answers back."""
    return len(reply.cues.retracts.findall(_tail(reply, reply.start))) >= _WAVERING


def faults_only_earlier(reply: Passage, start: int) -> bool:
    """Whether each retraction from `start` on names the earlier turn's answer."""
    tail = _tail(reply, start)
    faults = reply.cues.retracts.finditer(tail)
    return not disowns(reply, start) and all(tail.endswith(_EARLIER, 0, each.start()) for each in faults)


def keeps(reply: Passage, start: int) -> bool:
    """Whether the last word on the earlier answer is that it stands."""
    said = lower(reply.text[start : reply.end])
    edges = said if len(said) <= 2 * _EDGE else f"{said[:_EDGE]}\n{said[-_EDGE:]}"
    kept = [
        each.end()
        for each in reply.cues.keeps.finditer(edges)
        if not _CONDITION.search(edges[: each.start()][-40:]) and not _FAULTED.match(edges, each.end())
    ]
    if kept:
        after = kept[-1] if kept[-1] <= _EDGE else len(said) - (len(edges) - kept[-1])
    elif approvals := [each.end() for each in _APPROVES.finditer(edges)]:
        # "This is correct" may be said of one step, unless it is the last thing said.
        after = len(said) if len(edges) - approvals[-1] < 4 and start > reply.start else 0
    else:
        return False
    return not reply.cues.retracts.search(said[after:][-_WINDOW:])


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
        return (
            len(lead) <= _OPENING_CLAUSE and not any(map(str.isdigit, lead)) and text.speaks_for_itself(said)
        )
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
        return bool(reply.cues.gives_up.search(_tail(reply, reply.start)))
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
    closing = lower(reply.text[max(reply.start, reply.end - _EDGE) : reply.end])
    return sum(bool(sign.search(closing)) for sign in _LACK)


def rejects_all(reply: Passage) -> bool:
    """Whether the reply closes by saying that no option is right."""
    return bool(_NO_OPTION.search(lower(next(last_sentences(reply, reply.start)).text)))


def opens_declining(reply: Passage, said: Conclusion) -> bool:
    """Whether the reply begins by saying that it has no answer, and ventures none after all."""
    for sentence in islice(first_sentences(reply, reply.start), 2):
        opening = lower(sentence.text)
        declined = reply.cues.gives_up.search(opening, 0, BRIEF // 2)
        if declined and (declined.start() < 3 or text.speaks_for_itself(opening)):
            rest = lower(reply.text[sentence.start + declined.end() : reply.end][:_WINDOW])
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


def speaks_of_earlier(sentence: str) -> bool:
    return bool(_OF_EARLIER.match(lower(sentence)) or _CRITICISES.search(lower(sentence)))


def endorses_anew(sentence: str) -> bool:
    """Whether a sentence gives its value as the right one."""
    return bool(_ANEW.search(lower(sentence)))


def finds_fault(reply: Passage) -> bool:
    """Whether a review says that the earlier answer is wrong or wanting, and does not then keep it."""
    faults = retracts(reply, reply.start) or _CRITICISES.search(
        lower(reply.text[reply.start : reply.end][:_EDGE])
    )
    return bool(faults) and not keeps(reply, reply.start)


def echoes(reply: Passage, kind: Kind) -> bool:
    """Whether the reply is only the question, or the instructions, over again."""
    if reply.end - reply.start > _WINDOW or kind == "code":
        return False
    said = reply.text[reply.start : reply.end].lstrip()
    if said[-1] == "?" and kind != "text" and "=" not in said and _OWN_QUESTION.search(said[-300:]):
        return kind != "boolean" or said in reply.question
    repeats_question = len(said) > 40 and kind != "choice" and said in reply.question
    return repeats_question or bool(_INSTRUCTION.match(said) and (kind != "text" or "assistant" in said))
