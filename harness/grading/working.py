"""The result of a working that marks none, for numbers and formulas."""

import re
from itertools import islice
from typing import NamedTuple

from harness.grading import numeric, text
from harness.grading.passage import Passage, dangles
from harness.grading.reading import LINE_LIMIT, Choices, Pick, Value, lower
from harness.grading.sentences import (
    BRIEF,
    LOOKED_AT,
    Concluder,
    Conclusion,
    Picker,
    Sentence,
    answers,
    first_sentences,
    is_aside,
    is_bare,
    is_bold,
    is_item,
    is_working,
    last_sentences,
    opens_line,
    overlap,
    placed,
    sentence_at,
)

_AT_CODE = re.compile(r"print\(.*\n\s*+```\s*+(?:[^\n\d`]*+\s*+)?(?:```\w*+\s*+)?\Z")
_CHECK = re.compile(
    r"\n\W*+(?:(?:Let(?:'s| me| us) |To |We can |Quick )?(?:[Vv]erif|(?:[Dd]ouble.|Sanity )?[Cc]heck|[Cc]onfirm)"
    r"|Explanation|Breakdown|Here's (?:how|why))"
)
_LEADING_NUMBER = re.compile(r"(?!1\.)\d++\.(?= [A-Z])")
_NEXT_STEP = re.compile(
    r"(?:\n|\. )[#* ]*+(?:Now|Next|Then|Finally|Step|Adding)\b(?![^\n.]{0,40}(?:erif|heck|onfirm))"
)
_EXPLAINS = re.compile(
    r"\W*+(?:Explanation|Reasoning|Breakdown|Working|Proof|Why\b|Here(?:'s| is) (?:how|why|the)|To see why"
    r"|(?:This|That)(?:'s| is) (?:because|calculated|found))"
)
_REASON = re.compile(r",? (?:because|since) ")
# A heading, a numbered step in bold, or a row of a table.
_TITLE = re.compile(r"[#|]|\W*+(?:Step|Part|Case) ?\d[^=]*+$|\*\*\d++\. [^=]*+$|.*:\W*+$")
_SEARCHED = 40  # sentences from the end
_PREAMBLE = 4  # sentences of courtesy or headings before an opening answer
_LABEL = 30  # characters
_ALL_OF_IT = 0.99  # of the question's words
_LISTS_ON = re.compile(r"\n *+\d++\. ")
LONG_WORKING = 600  # characters; models close a working of this length with a conclusion


def unrun_code(reply: Passage) -> int | None:
    """Where a closing program begins whose output nobody gave."""
    fence = reply.text.rfind("```python", reply.start, reply.end)
    ending = reply.text[max(fence, reply.end - 400) : reply.end] if fence >= 0 else ""
    return fence if "print(" in ending and _AT_CODE.search(ending) else None


def repeats(reply: Passage, value: Value, sentence: Sentence) -> bool:
    """Whether a sentence with no words in it gives a value that the text right before it holds."""
    before = reply.text[max(reply.start, sentence.start - BRIEF) : sentence.start].replace(",", "")
    return sentence.text.count(" ") < 2 and value.answer in before


def after_working(pick: Picker) -> Concluder:
    """For numbers and formulas, which come at the end of their working, or first and then explained."""

    def conclude(reply: Passage, start: int, choices: Choices) -> Conclusion | None:
        end = unrun_code(reply)
        last = _last_result(reply, start, end, pick, choices)
        if last is not None and last.closes:
            return last
        check = _CHECK.search(reply.text, max(start, reply.end - LINE_LIMIT), reply.end)
        checked = _last_result(reply, start, check.start(), pick, choices) if check else None
        if check and checked and checked.stressed and not _retracts(reply, checked):
            last, end = checked, check.start()
        stated = _stated_result(reply, start, end, pick, choices)
        if stated is None or last is None:
            return last or (stated and stated.said)
        if stated.said.value.answer == last.value.answer:
            firm = last.firm or (stated.said.firm and not _is_operand(reply, stated.said.value, end))
            return last._replace(firm=firm, sure=True, stressed=True)
        return _prevailing(reply, stated, last, end)

    return conclude


class _Statement(NamedTuple):
    said: Conclusion
    is_set_apart: bool  # in bold or on its own, and not only in the question's words


def _retracts(reply: Passage, said: Conclusion) -> bool:
    return bool(reply.cues.retracts.search(lower(reply.text[said.value.end : reply.end][-3 * LINE_LIMIT :])))


def works_on(reply: Passage, start: int, end: int | None = None) -> bool:
    """Whether a further step, and not only a check, begins after `start`."""
    return bool(_NEXT_STEP.search(reply.text, start, end or reply.end))


def _is_operand(reply: Passage, value: Value, end: int | None) -> bool:
    """Whether the last sum after the value that holds it works on with it, and does not come to it."""
    for sentence in islice(last_sentences(reply, value.end, end), _SEARCHED):
        terms, sign, result = sentence.text.rpartition("=")
        if sign and not is_aside(sentence.text, reply.cues):
            if value.answer in numeric.given_numbers(result):
                return False
            if value.answer in numeric.given_numbers(terms):
                return True
    return False


def _prevailing(reply: Passage, stated: _Statement, last: Conclusion, end: int | None) -> Conclusion:
    """A later value replaces a stated result only if the working goes on to it. Otherwise it is a remark."""
    said = stated.said
    if last.value.start < said.value.start:
        return last
    if _retracts(reply, said) or works_on(reply, said.value.end, end) or _is_operand(reply, said.value, end):
        return last
    sentence = sentence_at(reply, last.value.start)
    plain = lower(sentence.text)
    is_sum = "=" in reply.text[said.value.end : last.value.start]
    closer = overlap(plain, reply.question) - overlap(
        sentence_at(reply, said.value.start).text, reply.question
    )
    concludes = bool(reply.cues.concludes.match(plain))
    if not stated.is_set_apart:
        return (
            last if concludes or closer >= 0 or (is_sum and not said.firm) else said._replace(sure=not is_sum)
        )
    if last.firm or (last.stressed and (closer > 0 or "=" in plain)) or (concludes and closer == 0):
        return last._replace(sure=last.sure and not said.firm, firm=last.firm and not said.firm)
    return said


def _last_result(
    reply: Passage, start: int, end: int | None, pick: Picker, choices: Choices
) -> Conclusion | None:
    last: Conclusion | None = None
    said = (each for each in last_sentences(reply, start, end) if not is_aside(each.text, reply.cues))
    for index, sentence in enumerate(islice(said, LOOKED_AT)):
        if not (picked := pick(sentence.text, reply.question, choices)):
            continue
        here = _weigh(reply, sentence, picked, index)
        if last is None:
            last = here
            if here.stressed or "=" in sentence.text:
                break
        elif here.value.answer == last.value.answer:
            return last._replace(sure=True)
        elif here.sure and reply.cues.concludes.match(lower(sentence.text)):
            # A plain last sentence may go on from the conclusion before it, or only remark on it.
            return last._replace(sure=False) if last.sure and not here.firm else here._replace(sure=here.firm)
    return last


def _weigh(reply: Passage, sentence: Sentence, picked: Pick, index: int) -> Conclusion:
    """How plainly the sentence, which has `index` others after it, gives the response's result."""
    value, said = placed(picked, sentence), lower(sentence.text)
    concludes = bool(reply.cues.concludes.match(said))
    bare = not concludes and is_bare(picked, sentence) and opens_line(reply, sentence)
    is_end = sentence.end == reply.end and not reply.cut_off and "not " not in said and "n't" not in said
    is_result = (concludes and said[-1] == ".") or (bare and "=" not in said and not dangles(said))
    if is_result and bare and reply.end - reply.start >= LONG_WORKING:  # it may be the start of a next step
        is_result = repeats(reply, value, sentence)
    if picked.sure and is_end and is_result and not reply.at_ceiling:
        return Conclusion(value, sure=True, stressed=True, closes=True)
    bold = is_bold(picked, sentence)
    is_sum = "=" in said
    is_given = not is_sum and value.answer in numeric.given_numbers(reply.question)
    on_point = answers(said, reply.question) if reply.question else said.startswith("therefore")
    stressed = concludes or bold or bare or (on_point and not is_given)
    is_last = is_sum or (index == 0 and not is_given and not (reply.ends_openly and sentence.start))
    sure = (picked.sure and (stressed or on_point or is_last)) or (
        concludes and on_point and "," not in said[12:]
    )
    firm = picked.sure and index < 2 and concludes and (on_point or bold) and not is_sum
    return Conclusion(value, sure, firm, stressed)


def _stated_result(
    reply: Passage, start: int, end: int | None, pick: Picker, choices: Choices
) -> _Statement | None:
    """A result that is given as such, wherever it stands: the last in bold, else one that opens the reply."""
    opening = _opening_sentence(reply, start)
    if "**" in reply.text:
        for sentence in islice(last_sentences(reply, start, end), _SEARCHED):
            if "**" in sentence.text and (said := _in_bold(reply, sentence, pick, choices)):
                is_first = (
                    opening is not None and sentence.start == opening.start and "=" not in sentence.text
                )
                return _Statement(said._replace(firm=said.firm or is_first), is_set_apart=True)
    return opening and _opening_result(reply, opening, pick, choices)


def _opening_sentence(reply: Passage, start: int) -> Sentence | None:
    for sentence in islice(first_sentences(reply, start), _PREAMBLE):
        is_label = sentence.text.endswith(":") or sentence.text.startswith(("#", "```"))
        if not (is_label and len(sentence.text) < _LABEL) and (
            any(map(str.isdigit, sentence.text)) or not text.is_talk(sentence.text, reply.cues)
        ):
            return sentence
    return None


def _in_bold(reply: Passage, sentence: Sentence, pick: Picker, choices: Choices) -> Conclusion | None:
    if is_aside(sentence.text, reply.cues) or _TITLE.match(sentence.text):
        return None
    picked = pick(sentence.text, reply.question, choices)
    if picked is None or not picked.sure or not is_bold(picked, sentence):
        return None
    is_title = sentence.text.startswith("**") and sentence.text.endswith("**") and sentence.text.istitle()
    if is_title or sentence.text.count("**") % 2:
        return None
    on_point = answers(sentence.text, reply.question)
    if picked.value.answer in numeric.given_numbers(reply.question) and not on_point:
        return None
    is_prose = not is_item(reply, sentence) and "=" not in sentence.text
    firm = is_prose and (on_point or bool(reply.cues.concludes.match(lower(sentence.text))))
    return Conclusion(placed(picked, sentence), sure=True, firm=firm, stressed=True)


def _opening_result(reply: Passage, first: Sentence, pick: Picker, choices: Choices) -> _Statement | None:
    """An answer given first: on its own, or in the question's words."""
    if leading := _LEADING_NUMBER.match(first.text):
        if _LISTS_ON.search(reply.text, first.start + leading.end(), reply.end):
            return None
        first = Sentence(first.start, leading[0])
    claim = _REASON.split(first.text, 1)[0]
    if is_working(claim) or dangles(first.text.rstrip("*")) or is_item(reply, first) or "=" in claim:
        return None
    picked = pick(claim, reply.question, choices)
    if picked is None or not picked.sure:
        return None
    said = Conclusion(placed(picked, first), sure=True, stressed=True)
    if is_bare(picked, first):
        labelled = any(map(str.isalpha, first.text[: picked.value.start]))  # as "Boxes: 3" opens a working
        return None if labelled else _Statement(said._replace(firm=True), is_set_apart=True)
    if picked.value.answer in numeric.given_numbers(reply.question):
        return None
    is_explained = bool(_EXPLAINS.match(reply.text, first.end))
    share = overlap(claim, reply.question)
    if not (is_explained or answers(claim, reply.question) or reply.cues.concludes.match(lower(claim))):
        return None
    return _Statement(
        said._replace(firm=is_explained or (share >= _ALL_OF_IT and first.end < reply.end)),
        is_set_apart=is_explained,
    )
