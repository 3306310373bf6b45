"""Whether a response broke off, where no finish reason says so."""

import re
from itertools import islice

from harness.grading import numerals, numeric, text
from harness.grading.declining import gives_up
from harness.grading.passage import Passage, dangles
from harness.grading.reading import Found, lower
from harness.grading.sentences import (
    BRIEF,
    Conclusion,
    Sentence,
    answers,
    is_aside,
    is_working,
    last_sentences,
    sentence_at,
)
from harness.grading.stances import keeps
from harness.grading.working import LONG_WORKING, opens_next_item, repeats, unrun_code
from harness.types import Kind, Reason

_ENDING = 400  # characters, within which an open formula or a closed sentence is looked for
_SENTENCE_WORDS = 5
_UNIT = 20  # characters
_TO_THE_POINT = 0.4  # of the question's words

_THINKS_ALOUD = re.compile(r"\s*+(?:Okay|Alright|Hmm), ")
_MUSES = re.compile(r"\b(?:I need to|[Ll]et me|I can|I think|I'll|Wait,)")
_OPENS_AN_ITEM = re.compile(r"\n[ \t]*+(?:[-•]|\*\*?)\Z")
_CLOSED_SENTENCE = re.compile(r"(?:[a-z]{2}|[$= ]\d++)\. ")
_UNCLOSED = re.compile(r"\\\[(?:[^\\]|\\[^\[\]])*+\Z|\\\((?:[^\\\n]|\\[^()])*+\Z")
_RESULTS = re.compile(r"= (\S++)(?! [-+*/x=])")
_CLOSES = re.compile(r"[.。](?!\d)")
_ENDS_IN_A_SUM = re.compile(r"\d [-+*/=]\Z")
_TOOL_CALL = re.compile(
    r"(?:</(?:tool_call|function|search)>|<\|call\|>"
    r"|(?:\[TOOL_CALLS]|<\|python_tag\|>|\nAction Input:)[^\n]*+)\Z"
)
_JSON = re.compile(r'\s*+(?:```json\s*+)?\{\s*+"')
_STEP_TITLE = re.compile(r"[#*][#* ]*+Step\b[^=]*+")
_PLANS = re.compile(
    r"\W*+(?:since [^,]*+, )?(?:(?:now|next|so|then|first|finally|but|however|wait|okay),? )*+"
    r"(?:(?:let(?:'s| us| me)|(?:we|i)(?:'ll| will| need to))\b(?! (?:know|say|go|stick|keep|choose|be"
    r"|try to be))"
    r"(?!.*: \w)|step \d++\W[^=]*+$)"
)


def stops_short(reply: Passage, kind: Kind, said: Conclusion | None) -> Reason | None:
    """Why a reply seems unfinished, though no finish reason says so."""
    calls_tool = _TOOL_CALL.search(reply.text, max(reply.start, reply.end - _ENDING), reply.end)
    if kind == "numeric" and _ENDS_IN_A_SUM.search(reply.text, reply.end - 4, reply.end):
        return Reason.CUT_OFF
    if kind != "code" and (calls_tool or unrun_code(reply) is not None):
        return Reason.UNRUN_CODE
    return Reason.CUT_OFF if reply.cut_off is None and _seems_cut(reply, kind, said) else None


def is_forced(reply: Passage, marked: Found) -> bool:
    """Whether a marker follows a working that broke off short of its value, as a forced answer does."""
    marker = reply.text.rfind("\n####", reply.start, marked.end)
    ending = reply.text[max(reply.start, marker - BRIEF) : max(marker, 0)].rstrip()
    breaks_off = ending[-1:].isalpha() or ending.endswith(",")
    return (
        breaks_off
        and reply.cut_off is None
        and marked.answer.lstrip("-") not in numerals.given_numbers(ending)
    )


def _is_open_json(reply: Passage) -> bool:
    return bool(_JSON.match(reply.text, reply.start)) and "}" not in reply.text[reply.end - 8 : reply.end]


def still_thinking(reply: Passage, said: Conclusion) -> bool:
    """A reasoning model's template opens its thinking block, so only its voice shows that it is there."""
    if said.firm or reply.cut_off is not None or reply.start or not _THINKS_ALOUD.match(reply.text):
        return False
    if not ("the user" in reply.text[:BRIEF] or (reply.end >= LONG_WORKING and _MUSES.search(reply.text))):
        return False
    last = next(last_sentences(reply, reply.start)).text
    concludes = said.stressed and not reply.ends_openly
    return not (concludes and (not reply.question or answers(lower(last), reply.question, _TO_THE_POINT)))


def _trails_off(reply: Passage, last: Sentence, said: Conclusion) -> bool:
    """Whether a long working ends on a step, with no full stop and no result that the question asks for."""
    if reply.ceiling is not None:
        return False  # a known ceiling is better evidence
    if still_thinking(reply, said):
        return True
    if reply.end - reply.start < LONG_WORKING:
        return False
    if _STEP_TITLE.fullmatch(last.text) or _OPENS_AN_ITEM.search(reply.text, reply.end - 8, reply.end):
        return True
    ends_openly = reply.ends_openly or (last.text[-1] == ")" and not last.text.endswith("\\)"))
    if not ends_openly or is_aside(last.text, reply.cues) or keeps(reply, last.start):
        return False
    if last.text.count("(") > last.text.count(")") or last.text.count("**") % 2:
        return True
    if said.value.start < last.start:
        return not said.firm
    results = _RESULTS.findall(reply.text, max(reply.start, last.start - BRIEF), last.start)
    if said.value.answer in numerals.given_numbers(" ; ".join(results)) and "=" in last.text:
        return False  # it has come to the same result again
    # A line that closes its other sentences would close this one. A lone number after a colon begins a sum.
    line = reply.text[max(reply.start, reply.text.rfind("\n", reply.start, last.start)) : last.start]
    begins_a_sum = "=" not in last.text and reply.text[last.start - 8 : last.start].rstrip().endswith(":")
    if (_CLOSED_SENTENCE.search(line) or begins_a_sum) and "nswer" not in reply.text[reply.end - BRIEF :]:
        return not repeats(reply, said.value, last)
    ending = lower(" ".join(each.text for each in islice(last_sentences(reply, reply.start), 2)))
    is_last_step = "=" in last.text and "Finally" in reply.text[reply.end - BRIEF : reply.end]
    if "answer" in ending or is_last_step or repeats(reply, said.value, last):
        return False
    if not reply.question:
        return not said.stressed and "total" not in ending
    is_fragment = last.text.count(" ") < _SENTENCE_WORDS
    return not (said.sure and answers(ending if is_fragment else last.text, reply.question))


def _stops_before(reply: Passage, last: Sentence, said: Conclusion) -> bool:
    """Whether a working of any length ends before its result, which `said` is not."""
    if (
        said.stressed
        and answers(sentence_at(reply, said.value.start).text, reply.question)
        and not reply.thought
    ):
        return False
    if reply.thought >= BRIEF and (reply.ends_openly or not said.stressed):
        # The reply retells the thinking, so it is not done until it comes to the same result.
        reached = numerals.given_numbers(reply.text[reply.thought - BRIEF // 2 : reply.thought])
        if reached and said.value.answer.lstrip("-") not in reached:
            return True
    if not reply.ends_openly or is_aside(last.text, reply.cues) or keeps(reply, last.start):
        return False
    if is_working(last.text) and "=" not in last.text and last.start > reply.start + 1:
        return said.value.end < reply.end - _UNIT
    return said.value.end <= last.start and not said.stressed and "nswer" not in last.text


def _seems_cut(reply: Passage, kind: Kind, said: Conclusion | None) -> bool:
    last = next(last_sentences(reply, reply.start))
    words, is_lengthy = last.text.count(" "), reply.end - reply.start >= BRIEF
    if kind == "code" or last.text.endswith("##"):  # a marker left empty comes at the end
        return said is None and dangles(last.text)
    is_value = said is not None and kind == "choice" and said.value.end == reply.end
    is_title = kind == "text" and words < _SENTENCE_WORDS and last.start == reply.start
    if opens_next_item(reply, last):
        return True
    if dangles(last.text) and not is_value and not is_title:
        return True
    if _UNCLOSED.search(reply.text, max(reply.start, reply.end - _ENDING), reply.end) or _is_open_json(reply):
        return True
    if (
        kind == "numeric"
        and (last.text[-1] != "." or (is_lengthy and numeric.ends_in_a_sum(last.text)))
        and ("=" in last.text or is_lengthy)
        and numeric.is_unworked(last.text)
    ):
        return True
    concluded = said is not None and said.sure and said.value.start >= last.start
    if kind == "math" and reply.text.count("$$", reply.start, reply.end) % 2:
        return True
    if (
        said is not None
        and not said.firm
        and kind in ("numeric", "math")
        and _stops_before(reply, last, said)
    ):
        return True
    if not concluded and _PLANS.match(lower(last.text)) and not keeps(reply, last.start):
        return reply.ends_openly or not gives_up(reply, None)
    if kind == "numeric" and said is not None and _trails_off(reply, last, said):
        return True
    if reply.at_ceiling:
        return not (concluded and said and said.stressed and not reply.ends_openly)
    if not reply.ends_openly or "nswer" in reply.text[max(0, last.start - 12) :] or keeps(reply, last.start):
        return False
    if said is None and is_lengthy:
        return True
    if said and not said.sure and said.value.start >= last.start and is_lengthy:
        return True
    # Prose that closes its other sentences would have closed this one.
    if not (
        last.text[-1].isalpha()
        and _CLOSES.search(reply.text, max(reply.start, last.start - _ENDING), last.start)
    ):
        return False
    is_long = words >= _SENTENCE_WORDS or (
        len(last.text) > _SENTENCE_WORDS and text.is_unspaced(last.text[-1])
    )
    if said is None or kind == "text":
        return is_long
    if said.value.end <= last.start:
        return is_long or is_lengthy
    is_sentence = "=" not in last.text or bool(reply.cues.concludes.match(lower(last.text)))
    off_point = (
        is_sentence and kind == "numeric" and bool(reply.question) and not answers(last.text, reply.question)
    )
    return is_long and (not concluded or off_point or reply.end - said.value.end > 30)
