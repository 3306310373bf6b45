"""The result of a working that marks none, for numbers and formulas."""

import re
from itertools import islice

from harness.grading import numeric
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
    is_working,
    last_sentences,
    opens_line,
    placed,
)

_AT_CODE = re.compile(r"print\(.*\n\s*+```\s*+(?:[^\n\d`]*+\s*+)?(?:```\w*+\s*+)?\Z")
_CHECK = re.compile(
    r"\n\W*+(?:(?:Let(?:'s| me| us) |To |We can |Quick )?(?:[Vv]erif|(?:[Dd]ouble.)?[Cc]heck|[Cc]onfirm)"
    r"|Explanation|Breakdown|Here's (?:how|why))"
)
_LEADING_NUMBER = re.compile(r"(?!1\.)\d++\.(?= [A-Z])")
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
        last = _last_result(reply, start, unrun_code(reply), pick, choices)
        if last is not None and last.closes:
            return last
        check = _CHECK.search(reply.text, max(start, reply.end - LINE_LIMIT), reply.end)
        earlier = _last_result(reply, start, check.start(), pick, choices) if check else None
        if not (earlier and earlier.stressed):
            earlier = None if last and last.stressed else _opening_result(reply, start, pick, choices)
        if earlier is None or last is None:
            return earlier or last
        if earlier.value.answer == last.value.answer:
            return earlier._replace(firm=earlier.firm or last.firm)
        if reply.cues.retracts.search(lower(reply.text[earlier.value.end : reply.end][-3 * LINE_LIMIT :])):
            return last
        works_on = not check and "=" in reply.text[last.value.start - 6 : last.value.start]
        return last._replace(sure=False) if works_on else earlier

    return conclude


def _last_result(
    reply: Passage, start: int, end: int | None, pick: Picker, choices: Choices
) -> Conclusion | None:
    last: Conclusion | None = None
    said = (each for each in last_sentences(reply, start, end) if not is_aside(each.text))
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
    bold = said.count("**", 0, picked.value.start) % 2 == 1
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


def _opening_result(reply: Passage, start: int, pick: Picker, choices: Choices) -> Conclusion | None:
    """An answer given first: on its own, in bold, or in the question's words."""
    first = next(first_sentences(reply, start), None)
    if first is None:
        return None
    if leading := _LEADING_NUMBER.match(first.text):
        if _LISTS_ON.search(reply.text, first.start + leading.end(), reply.end):
            return None
        first = Sentence(first.start, leading[0])
    picked = (
        None if "=" in first.text or is_working(first.text) else pick(first.text, reply.question, choices)
    )
    if picked is None or not picked.sure or first.text.endswith(":"):
        return None
    said = _weigh(reply, first, picked, LOOKED_AT)
    on_its_own = is_bare(picked, first) and not any(map(str.isalpha, first.text[: picked.value.start]))
    labelled = is_bare(picked, first) and not on_its_own  # as "Boxes: 3" opens a working
    return said._replace(firm=on_its_own, closes=False) if said.stressed and not labelled else None
