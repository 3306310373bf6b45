"""The result of a working that marks none, for numbers and formulas."""

import re
from collections.abc import Iterator
from functools import partial, reduce
from itertools import islice
from typing import Literal, NamedTuple

from harness.grading import numerals, text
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
    supposes,
)

_AT_CODE = re.compile(
    r"print\(.*\n\s*+```\s*+(?:[^\n\d`]*+\s*+|This (?:code|script|program) (?![^`]*(?:outputs?|prints"
    r"|gives) \W*+\d)[^`=]*+)?(?:```\w*+\s*+)?\Z"
)
_CHECKING = (
    r"(?:Let(?:'s| me| us) |To |We can |Quick |As a |Here is the )?"
    r"(?:[Vv]erif|(?:[Dd]ouble.|[Ss]anity )?[Cc]heck|[Cc]onfirm)"
)
_CHECK = re.compile(rf"\n\W*+(?:{_CHECKING}|Follow-up|Another way|Alternative (?:method|approach))")
_LEADING_NUMBER = re.compile(r"(?!1\.)\d++\.(?= [A-Z])")
_NEXT_STEP = re.compile(
    r"(?:\n|\. )[#* ]*+(?:Now|Next|Then|Finally|Step|Adding)\b(?![^\n.]{0,40}(?:erif|heck|onfirm))"
)
_EXPLAINS = re.compile(
    rf"\W*+(?:{_CHECKING}|Explanation|Breakdown|Reasoning|Working|Proof|Why\b"
    r"|Here(?:'s| is) (?:the|how|why)|To see why|Follow-up|I hope"
    r"|(?:This|That)(?:'s| is) (?:because|calculated|found)|This makes sense)"
)
_COMMITS = re.compile(
    r"\bi(?:'m| am|'ll| will)? (?:going to )?(?:stay|stick|go)(?:ing)? with"
    r"|(?:^|— )(?:it's|still|correction:) \W*+\d|change my answer|\bi stand by \W*+\d|\bi (?:still "
    r"|now )?get \W*+\d"
)
_NAMES_THE_RESULT = re.compile(r"(?:yes\W++)?the ([a-z]++(?: set)?) is \W*+\Z")
_WORKS_OUT = re.compile(r"=|, so ")
_DENIES = re.compile(r"not |n't|incorrect|wrong")
_ASKS_ABOUT_A_CASE = re.compile(r"\b(?:[Ii]f|would) ")
_REASON = re.compile(r",? (?:because|since) ")
# A heading, a numbered step in bold, or a row of a table.
_TITLE = re.compile(
    r"[#|]|\W*+(?:Step|Part|Case) ?\d[^=]*+$|\*\*\d++\. [^=]*+$|.*:\W*+$|\*\*(?:[A-Z][a-z]*+ ?)++\*\*$"
)
# A whole working of one sum, which says where things stand after it.
_ONE_STEP = re.compile(
    r"[^=]{0,120}\b[Ss]o\b(?=.*\b(?:now|left|has|have|in total|altogether)\b)[^=.]*+=[^=]*(?:\.|left)"
)
_ORDERS_A_SUM = re.compile(r"\b(?:add|subtract|multiply|divide|calculate)(?:ing)? [^.\n=]*:\s*+\Z")
_SEARCHED = 24  # sentences from the end
_PREAMBLE = 4  # sentences of courtesy or headings before an opening answer
_LABEL = 30  # characters
_NEARER = 0.2  # of the question's words, by which one sentence is more to the point than another
_MOST_OF_IT = 0.7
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
    return sentence.text.count(" ") < 2 and value.answer in before and not _ORDERS_A_SUM.search(before)


def opens_next_item(reply: Passage, last: Sentence) -> bool:
    """Whether the text ends on "8." after a step 7."""
    number = last.text.removesuffix(".")
    is_label = number != last.text and number.isascii() and number.isdigit() and len(number) <= 2
    return is_label and f"\n{int(number) - 1}. " in reply.text[-LONG_WORKING:]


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
        results = list(
            _statements(
                reply, start, end, pick, choices, thorough=bool(check) or _may_be_a_remark(reply, last)
            )
        )
        if last is not None:
            results = [each for each in results if each.said.value.start <= last.value.start]
            sentence = sentence_at(reply, last.value.start).text
            results.append(_Result(last, sentence, is_set_apart=last.stressed and " " not in sentence))
        return reduce(partial(_prevailing, reply, end), results).said if results else None

    return conclude


class _Result(NamedTuple):
    said: Conclusion
    sentence: str
    is_set_apart: bool = False  # in bold, on its own or before its explanation


def _may_be_a_remark(reply: Passage, last: Conclusion | None) -> bool:
    """Most workings end plainly on their result, which spares a search for an earlier one."""
    if last is None or not last.sure or reply.cut_off or "**" in reply.text:
        return True
    line = reply.text[reply.text.rfind("\n", 0, last.value.start) + 1 : reply.end]
    return not (last.stressed or "=" in line) or supposes(lower(sentence_at(reply, last.value.start).text))


def _retracts(reply: Passage, said: Conclusion) -> bool:
    return bool(reply.cues.retracts.search(reply.ending(said.value.end, 3 * LINE_LIMIT)))


def works_on(reply: Passage, start: int, end: int | None = None) -> bool:
    """Whether a further step, and not only a check, begins after `start`."""
    return bool(_NEXT_STEP.search(reply.text, start, end or reply.end))


def _role(reply: Passage, value: Value, end: int | None) -> Literal["result", "operand"] | None:
    """What the value is in the last sum after it that holds it."""
    if "=" not in reply.text[value.end : end]:
        return None
    for sentence in islice(last_sentences(reply, value.end, end), _SEARCHED):
        terms, sign, result = sentence.text.rpartition("=")
        if sign and not is_aside(sentence.text, reply.cues):
            if value.answer in numerals.given_numbers(result):
                return "result"
            if value.answer in numerals.given_numbers(terms):
                return "operand"
    return None


def _prevailing(reply: Passage, end: int | None, earlier: _Result, later: _Result) -> _Result:
    """A later value replaces a stated result only if the working goes on to it. Otherwise it is a remark."""
    said, last = earlier.said, later.said
    if said.value.answer == last.value.answer:
        firm = last.firm or (said.firm and _role(reply, said.value, end) != "operand")
        sure = said.sure or (last.sure and last.value.start > said.value.start)
        placed_at = said if said.firm and not last.stressed else last  # any step after it still counts
        both = placed_at._replace(sure=sure, firm=firm, stressed=last.stressed or said.stressed)
        return _Result(both, later.sentence, earlier.is_set_apart or later.is_set_apart)
    if later.is_set_apart and not is_item(reply, sentence_at(reply, last.value.start)):
        return later
    if _retracts(reply, said):
        return later
    plain = lower(later.sentence)
    closer = overlap(plain, reply.question) - overlap(earlier.sentence, reply.question)
    if supposes(plain) and not (closer >= 0 and "if " in lower(reply.question) and not earlier.is_set_apart):
        return earlier
    concludes = bool(reply.cues.concludes.match(plain))
    is_sum = "=" in reply.text[said.value.end : last.value.start]
    is_step = is_sum and works_on(reply, said.value.end, last.value.end)
    role = _role(reply, said.value, last.value.end)
    is_checked = earlier.is_set_apart and last.value.answer in numerals.given_numbers(reply.question)
    if is_checked and not (concludes or is_step):
        return earlier  # a sum that leads back to the question
    if is_step or role == "operand":
        return later
    if not earlier.is_set_apart:
        if concludes or closer > -_NEARER or (is_sum and not said.firm):
            return later
        return earlier._replace(said=said._replace(sure=said.sure and not is_sum))
    # An explanation may fail to come to the answer that it follows, and come to another.
    contradicts = (
        is_sum
        and role is None
        and last.stressed
        and answers(plain, reply.question)
        and _role(reply, last.value._replace(end=said.value.end), None) == "result"
    )
    if (
        last.firm
        or contradicts
        or (last.stressed and ((closer > 0 and (is_sum or not said.firm)) or "=" in plain))
        or (concludes and closer == 0)
    ):
        return later._replace(said=last._replace(sure=last.sure and not said.firm, firm=False))
    return earlier


def _last_result(
    reply: Passage, start: int, end: int | None, pick: Picker, choices: Choices
) -> Conclusion | None:
    last: Conclusion | None = None
    begun = reply.text.rfind("\n####", start, reply.end) if reply.cut_off else -1
    if begun > start and "\n" not in reply.text[begun + 1 : reply.end]:
        end = end or begun  # the token limit may have cut this marker's value
    said = (each for each in last_sentences(reply, start, end) if not is_aside(each.text, reply.cues))
    remark: Conclusion | None = None  # counts only if nothing else does
    for index, sentence in enumerate(islice(said, LOOKED_AT)):
        if not (picked := pick(sentence.text, reply.question, choices)):
            continue
        here = _weigh(reply, sentence, picked, index)
        if last is None and _only_remarks(reply, sentence, here):
            remark = remark or here
        elif last is None and remark and not here.sure:
            return remark
        elif last is None:
            last = here
            if here.stressed or "=" in sentence.text:
                break
        elif here.value.answer == last.value.answer:
            return last._replace(sure=True)
        elif here.sure and reply.cues.concludes.match(lower(sentence.text)):
            # A plain last sentence may go on from the conclusion before it, or only remark on it.
            return last._replace(sure=False) if last.sure and not here.firm else here._replace(sure=here.firm)
    return last or remark


def _only_remarks(reply: Passage, sentence: Sentence, said: Conclusion) -> bool:
    """Whether a sentence only says what would be in another case, or says again what the question gives."""
    if said.closes or said.firm or "=" in sentence.text or not sentence.text.endswith("."):
        return False
    plain = lower(sentence.text)
    if supposes(plain):
        return "would" in plain and not _ASKS_ABOUT_A_CASE.search(reply.question)
    is_given = said.value.answer in numerals.given_numbers(reply.question)
    return (
        is_given and "," not in plain and not (said.stressed or answers(plain, reply.question, _MOST_OF_IT))
    )


def _weigh(reply: Passage, sentence: Sentence, picked: Pick, index: int) -> Conclusion:
    """How plainly the sentence, which has `index` others after it, gives the response's result."""
    value, said = placed(picked, sentence), lower(sentence.text)
    concludes = bool(reply.cues.concludes.match(said))
    bare = not concludes and is_bare(picked, sentence) and opens_line(reply, sentence)
    bare = bare and not (opens_next_item(reply, sentence) or said.startswith("|"))
    is_end = sentence.end == reply.end and not reply.cut_off and not _DENIES.search(said)
    is_result = (concludes and said[-1] == ".") or (bare and "=" not in said and not dangles(said))
    if is_result and bare and reply.end - reply.start >= LONG_WORKING:  # it may be the start of a next step
        is_result = repeats(reply, value, sentence)
    if picked.sure and is_end and is_result and not reply.at_ceiling:
        return Conclusion(value, sure=True, stressed=True, closes=True)
    bold = is_bold(picked, sentence)
    is_sum = "=" in said
    is_given = not is_sum and value.answer in numerals.given_numbers(reply.question)
    on_point = answers(said, reply.question) if reply.question else said.startswith("therefore")
    stressed = concludes or bold or bare or (on_point and not is_given)
    is_last = is_sum or (index == 0 and not is_given and not (reply.ends_openly and sentence.start))
    sure = (picked.sure and (stressed or on_point or is_last)) or (
        concludes and on_point and "," not in said[12:]
    )
    firm = picked.sure and index < 2 and concludes and (on_point or bold) and not is_sum
    if (
        is_sum
        and picked.sure
        and index == 0
        and not reply.question
        and _ONE_STEP.fullmatch(reply.text, reply.start, sentence.end)
    ):
        firm = True
    return Conclusion(value, sure, firm, stressed)


def _statements(
    reply: Passage, start: int, end: int | None, pick: Picker, choices: Choices, *, thorough: bool
) -> Iterator[_Result]:
    """Each value that is given as a result, and not only worked out, from the first to the last."""
    opening = _opening_sentence(reply, start)
    recent = list(islice(last_sentences(reply, start, end), _SEARCHED * thorough))[::-1]
    if opening and (stated := _opening_result(reply, opening, pick, choices)):
        yield stated
    for sentence in recent:
        if opening and sentence.start <= opening.start:
            continue
        if stated := _statement(reply, sentence, pick, choices, opens=False):
            yield stated


def _opening_sentence(reply: Passage, start: int) -> Sentence | None:
    """The first that is no heading, label or courtesy."""
    for sentence in islice(first_sentences(reply, start), _PREAMBLE):
        is_label = sentence.text.endswith(":") or sentence.text.startswith(("#", "```"))
        if is_label and len(sentence.text) < _LABEL:
            continue
        if any(map(str.isdigit, sentence.text)) or not text.is_talk(sentence.text, reply.cues):
            return sentence
    return None


def _opening_result(reply: Passage, first: Sentence, pick: Picker, choices: Choices) -> _Result | None:
    if leading := _LEADING_NUMBER.match(first.text):
        if _LISTS_ON.search(reply.text, first.start + leading.end(), reply.end):
            return None
        first = Sentence(first.start, leading[0])
    return _statement(
        reply, Sentence(first.start, _REASON.split(first.text, 1)[0]), pick, choices, opens=True
    )


def _statement(
    reply: Passage, sentence: Sentence, pick: Picker, choices: Choices, *, opens: bool
) -> _Result | None:
    """A value in bold, in the question's words, said again after its sum, or first and on its own."""
    plain, has_bold = lower(sentence.text), "**" in sentence.text or "bf{" in sentence.text
    is_sum = "=" in plain
    if (is_sum and not has_bold) or _TITLE.match(sentence.text) or dangles(sentence.text.rstrip("*")):
        return None
    if is_aside(plain, reply.cues) or is_working(plain) or (supposes(plain) and not has_bold):
        return None
    picked = pick(sentence.text, reply.question, choices)
    if picked is None or not picked.sure:
        return None
    on_point, is_prose = answers(plain, reply.question), not (is_sum or is_item(reply, sentence))
    is_explained = bool(_EXPLAINS.match(reply.text, sentence.end, reply.end))
    said = Conclusion(placed(picked, sentence), sure=True, stressed=True)
    is_labelled = any(map(str.isalpha, sentence.text[: picked.value.start]))  # as "Boxes: 3" opens a working
    if opens and is_prose and is_bare(picked, sentence) and (has_bold or not is_labelled):
        return _Result(said._replace(firm=True), plain, is_set_apart=True)
    is_given = picked.value.answer in numerals.given_numbers(reply.question)
    if is_bold(picked, sentence) and not sentence.text.count("**") % 2 and (on_point or not is_given):
        firm = is_prose and (opens or on_point or is_explained or bool(reply.cues.concludes.match(plain)))
        return _Result(said._replace(firm=firm), plain, is_set_apart=True)
    if is_given or not is_prose:
        return None
    before = reply.text[max(reply.start, sentence.start - BRIEF // 2) : sentence.start].rpartition("=")
    is_restated = bool(before[1]) and picked.value.answer in numerals.given_numbers(before[2][:_LABEL])
    commits = bool(_COMMITS.search(plain))
    subject = _NAMES_THE_RESULT.match(plain[: picked.value.start]) if opens else None
    names_it = subject is not None and overlap(subject[1], reply.question) > 0
    # A review that works nothing out gives its answer first, and its reasons after.
    is_verdict = (
        opens and on_point and reply.earlier is not None and not _WORKS_OUT.search(reply.text, sentence.end)
    )
    if on_point or commits or names_it or (is_explained and (opens or is_restated)):
        leads = opens and sentence.end < reply.end and overlap(plain, reply.question) >= _ALL_OF_IT
        is_set_apart = is_explained or commits or names_it or is_verdict
        return _Result(said._replace(firm=is_explained or leads), plain, is_set_apart)
    return _Result(said._replace(stressed=False), plain) if is_restated else None
