"""What a response does besides answering: it keeps, retracts or echoes."""

import re

from harness.grading.passage import ENDING, Passage
from harness.grading.reading import lower, skip
from harness.types import Kind

_WAVERING = 3  # retractions
_EDGE = 400  # a review affirms in its opening or closing words

_DISOWNED = re.compile(
    r"(?:(?!previously|earlier|originally|initially)[^\n]){0,40}?"
    r"(?:\s*+\W{0,3}(?:but |however,? )?(?:this|that|which|it)(?:'s| is| was| seems| can't be)"
    r" (?:\w+ly )?(?:wrong|incorrect|not (?:right|correct|possible(?! to| due| for)))"
    r"|[.,;?—\n]\s*+(?:no|actually)[,:.]|or rather|[.\n]\s*+(?:correction|edit):)"
    r"|[^.\n]{0,40} are (?:both|all) (?:wrong|incorrect)|[\W]{0,4}(?:is"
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

_INSTRUCTION = re.compile(
    r"(?:You are (?:an?|given) |Review your |(?:Please solve|Solve|Answer) the following|Your task is"
    r"|Please reason step|The last line of your)\D*+\Z"
)
_OWN_QUESTION = re.compile(r"(?:\A|[.!?] |\n)(?:How (?:many|much)|What|Which)\b(?![^?]*\byou)[^.?]*+\?\Z")


def disowns(reply: Passage, start: int) -> bool:
    """Whether the words from `start` on reject what stands right before them."""
    start = skip(_YES_OR_NO_OPTION, reply.text, start)
    return bool(_DISOWNED.match(lower(reply.text[start : min(reply.end, start + 150)])))


def retracts(reply: Passage, start: int) -> bool:
    """Whether the text from `start` on opens the question again."""
    return disowns(reply, start) or bool(reply.cues.retracts.search(reply.ending(start)))


def wavers(reply: Passage) -> bool:
    """Whether a reply keeps taking its answers back."""
    return len(reply.cues.retracts.findall(reply.ending(reply.start))) >= _WAVERING


def faults_only_earlier(reply: Passage, start: int) -> bool:
    """Whether each retraction from `start` on names the earlier turn's answer."""
    tail = reply.ending(start)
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
    return not reply.cues.retracts.search(said[after:][-ENDING:])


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
    if reply.end - reply.start > ENDING or kind == "code":
        return False
    said = reply.text[reply.start : reply.end].lstrip()
    if said[-1] == "?" and kind != "text" and "=" not in said and _OWN_QUESTION.search(said[-300:]):
        return kind != "boolean" or said in reply.question
    repeats_question = len(said) > 40 and kind != "choice" and said in reply.question
    return repeats_question or bool(_INSTRUCTION.match(said) and (kind != "text" or "assistant" in said))
