"""The option, name or program that a response gives with no marker."""

import re
from itertools import islice, takewhile

from harness.grading import choice, code, text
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
    overlap,
    placed,
)

Picks = list[tuple[Sentence, Pick]]  # from the last to the first

_THIS_IS_IT = re.compile(
    r"[^\n]*?\b(?:(?:This|That)(?: option)? is (?:correct|right|the (?:correct )?answer)\b|Correct[.!])"
)
_NAME_TO_COME = re.compile(r"\b(?:(?:is|was)(?: actually| the)?|called|named)[ *]*+$")
_WAVERS = re.compile(r"\b(?:actually|however|not)\b")
_LABEL = 5  # characters before a letter that labels its line


def among_options(pick: Picker) -> Concluder:
    """For options, which a response may go through one by one before or after it chooses."""

    def conclude(reply: Passage, start: int, choices: Choices) -> Conclusion | None:
        picks = [
            (sentence, picked)
            for sentence in islice(last_sentences(reply, start), 5 * LOOKED_AT)
            if not sentence.text.endswith("?") and (picked := pick(sentence.text, reply.question, choices))
        ]
        if not picks:
            return None
        if not _agree(picks):
            picks = [each for each in picks if not _is_discussion(reply, *each)] or picks
        return (
            _closing_letter(reply, picks)
            or _endorsed(reply, picks, choices)
            or _opening_option(reply, start, picks)
            or _last_option(reply, start, picks)
        )

    return conclude


def _is_discussion(reply: Passage, sentence: Sentence, picked: Pick) -> bool:
    remarks = is_aside(sentence.text, reply.cues) and not is_bare(picked, sentence)
    return remarks or choice.contrasts(sentence.text)


def _lettered(picks: Picks) -> Picks:
    return [(sentence, picked) for sentence, picked in picks if _is_letter(sentence, picked)]


def _agree(picks: Picks) -> bool:
    return len({picked.value.answer for _, picked in picks}) == 1


def _lists(lettered: Picks) -> bool:
    return len({picked.value.answer for _, picked in lettered if picked.value.start < _LABEL}) > 1


def _may_head_a_list(reply: Passage, sentence: Sentence, picked: Pick) -> bool:
    is_first = not reply.text[reply.start : sentence.start].strip()
    is_label = picked.value.start < _LABEL or sentence.text.lstrip("*#- ").startswith("Option A:")
    return picked.value.answer == "A" and is_label and not is_first


def _closing_letter(reply: Passage, picks: Picks) -> Conclusion | None:
    """A letter on its own at the very end, as in "Therefore she is 60. (B)"."""
    sentence, picked = picks[0]
    is_alone = sentence.end == reply.end and _is_letter(sentence, picked) and is_bare(picked, sentence)
    begins_a_list = _may_head_a_list(reply, sentence, picked) and not sentence.text.startswith("(")
    is_listed = _lists(_lettered(picks)) or (is_item(reply, sentence) and not _agree(picks))
    if not is_alone or begins_a_list or reply.cut_off or is_listed:
        return None
    return Conclusion(placed(picked, sentence), picked.sure, picked.sure)


def _endorsed(reply: Passage, picks: Picks, choices: Choices) -> Conclusion | None:
    """The option last said to be the one, in words or in bold."""
    lettered, options = _lettered(picks), choice.options_of(reply.question, choices)
    bold = [each for each in picks if is_bold(each[1], each[0]) and not is_item(reply, each[0])]
    for sentence, picked in lettered if _agree(lettered) else picks:
        by_letter = _is_letter(sentence, picked)
        is_plain = by_letter or sentence.end == reply.end or is_bold(picked, sentence)
        concludes = is_plain and reply.cues.concludes.match(lower(sentence.text))
        endorsed = (
            choice.endorses(sentence.text, options)
            or (by_letter and _THIS_IS_IT.match(reply.text, sentence.end))
            or (not _agree(bold) and choice.favours(sentence.text))
        )
        if (concludes or endorsed) and not is_working(sentence.text):
            firm = picked.sure and (by_letter or is_bold(picked, sentence))
            return Conclusion(placed(picked, sentence), picked.sure, firm)
    if not _agree(bold) or _may_head_a_list(reply, *bold[0]):
        return None
    sentence, picked = bold[0]
    return Conclusion(placed(picked, sentence), picked.sure, picked.sure)


def _opening_option(reply: Passage, start: int, picks: Picks) -> Conclusion | None:
    """An option that opens the reply and no list, or that the first sentence gives as the answer."""
    lettered = _lettered(picks)
    sentence, picked = picks[-1]
    before = takewhile(lambda each: each.start < sentence.start, first_sentences(reply, start))
    if (
        not picked.sure
        or is_working(sentence.text)
        or not all(text.is_talk(each.text, reply.cues) and not each.text.endswith(":") for each in before)
    ):
        return None
    is_asked = sentence.end < reply.end and answers(sentence.text, reply.question)
    if _is_letter(sentence, picked):
        is_label = picked.value.start < _LABEL
        opens = not (_lists(lettered) and picked.value.answer == "A") if is_label else is_asked
    else:
        is_alone = picked.value.start < _LABEL and (sentence.end == reply.end or is_bare(picked, sentence))
        is_alone = is_alone or sentence.text[: picked.value.start] in ("It's ", "It is ")
        opens = is_alone or (is_asked and not _agree(lettered))
    return Conclusion(placed(picked, sentence), sure=True, firm=True) if opens else None


def _last_option(reply: Passage, start: int, picks: Picks) -> Conclusion | None:
    lettered = _lettered(picks)
    alone = _agree(lettered or picks)
    follows_list = _lists(lettered) and reply.end - picks[0][0].end < _LABEL
    sentence, picked = (picks if follows_list or not lettered else lettered)[0]
    is_last = sentence.end == reply.end
    labels = [each.value.answer for _, each in lettered if each.value.start < _LABEL]
    only_lists = (
        len(labels) > 1
        and _is_letter(sentence, picked)
        and picked.value.start < _LABEL
        and labels[0] > labels[1]
    )
    if only_lists or not (lettered or is_last or alone):
        return None
    is_brief = reply.end - start < BRIEF or not reply.ends_openly
    plain = (alone and bool(lettered or (is_last and is_brief))) or (
        is_last and bool(lettered) and not _lists(lettered) and is_bare(picked, sentence)
    )
    begins = _may_head_a_list(reply, sentence, picked) or (
        picked.value.answer == "A" and is_last and sentence.text[-1].isalpha()
    )
    return Conclusion(
        placed(picked, sentence),
        picked.sure and plain,
        picked.sure and alone and bool(lettered) and not begins,
    )


def _is_letter(sentence: Sentence, picked: Pick) -> bool:
    return sentence.text[picked.value.start : picked.value.end].strip("(")[:1] in picked.value.answer and (
        picked.value.end - picked.value.start == 1 or len(picked.value.answer) > 1
    )


def in_words(reply: Passage, start: int, choices: Choices) -> Conclusion | None:
    """Whatever the response says from its first sentence that is more than courtesy or review."""
    cues = reply.cues
    first = next((each for each in first_sentences(reply, start) if not text.is_talk(each.text, cues)), None)
    if first is None:
        return None
    stated = reply.text[first.start : min(reply.end, first.start + 10 * LINE_LIMIT)]
    if not (answer := text.normalize(stated)):
        return None
    last = next(last_sentences(reply, start))
    # The answer is yet to come where the text breaks off in a sentence that is as near to the question.
    shares = [overlap(each.text, reply.question) for each in (first, last)]
    trails = (dangles(last.text) and shares[0] <= shares[1]) or _NAME_TO_COME.search(last.text)
    leads_up = (reply.cut_off or reply.ends_openly) and shares[1] > 0 and trails
    complete = first.end < reply.end and not is_working(first.text) and not leads_up
    is_direct = text.is_short(first.text) or answers(first.text, reply.question)
    is_lost = reply.looping and (not is_direct or bool(_WAVERS.search(stated)))
    firm = complete and not is_lost and not cues.retracts.search(lower(stated))
    return Conclusion(Value(answer, first.start, first.start + len(stated)), True, firm)


def program(reply: Passage, start: int, choices: Choices) -> Conclusion | None:
    value = code.unfenced(reply.text, start, reply.end)
    return value and Conclusion(value, sure=True)
