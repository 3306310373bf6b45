"""The option, yes or no, name or program that a response gives with no marker."""

from itertools import islice

from harness.grading import boolean, choice, code, text
from harness.grading.passage import Passage
from harness.grading.reading import LINE_LIMIT, Choices, Pick, Value, lower
from harness.grading.sentences import (
    BRIEF,
    LOOKED_AT,
    Concluder,
    Conclusion,
    Picker,
    Sentence,
    first_sentences,
    is_bare,
    is_working,
    last_sentences,
    overlap,
    placed,
)

_IMPLIES = 0.4  # the share of the question's words that a sentence repeats, if it implies a yes or no


def among_options(pick: Picker) -> Concluder:
    """For options, which a response may go through one by one before or after it chooses."""

    def conclude(reply: Passage, start: int, choices: Choices) -> Conclusion | None:
        picks = [
            (sentence, picked)
            for sentence in islice(last_sentences(reply, start), 5 * LOOKED_AT)
            if not sentence.text.endswith("?") and (picked := pick(sentence.text, reply.question, choices))
        ]
        lettered = [(sentence, picked) for sentence, picked in picks if _is_letter(sentence, picked)]
        alone = len({picked.value.answer for _, picked in lettered or picks}) == 1
        for sentence, picked in lettered if alone and lettered else picks:
            is_last, by_letter = sentence.end == reply.end, _is_letter(sentence, picked)
            concludes = (by_letter or is_last) and reply.cues.concludes.match(lower(sentence.text))
            if (concludes or choice.endorses(sentence.text)) and not is_working(sentence.text):
                return Conclusion(placed(picked, sentence), picked.sure, picked.sure and by_letter)
        if not picks:
            return None
        sentence, picked = (lettered or picks)[-1]
        leads = picked.value.start < 4 and not reply.text[start : sentence.start].strip()
        lists = sum(each.value.start < 4 for _, each in lettered) > 1 and picked.value.answer == "A"
        if leads and not lists and picked.sure and (lettered or sentence.end == reply.end):
            return Conclusion(placed(picked, sentence), sure=True, firm=True)
        sentence, picked = (lettered or picks)[0]
        is_last = sentence.end == reply.end
        if not (lettered or is_last or alone):
            return None
        is_brief = reply.end - start < BRIEF or not reply.ends_openly
        plain = (alone and bool(lettered or (is_last and is_brief))) or (
            is_last and bool(lettered) and not lists and is_bare(picked, sentence)
        )
        return Conclusion(
            placed(picked, sentence), picked.sure and plain, picked.sure and alone and bool(lettered)
        )

    return conclude


def _is_letter(sentence: Sentence, picked: Pick) -> bool:
    return sentence.text[picked.value.start : picked.value.end].strip("(")[:1] in picked.value.answer and (
        picked.value.end - picked.value.start == 1 or len(picked.value.answer) > 1
    )


def yes_or_no(reply: Passage, start: int, choices: Choices) -> Conclusion | None:
    """A closing or opening yes or no, else what the sentence nearest to the question implies."""
    cues = reply.cues
    sentences = [each for each in islice(last_sentences(reply, start), 5 * LOOKED_AT) if each.text[-1] != "?"]
    picks = [
        (each, picked)
        for each in sentences
        if (picked := boolean.pick(each.text, reply.question))
        and not text.is_talk(each.text, cues)
        and not (reply.earlier and boolean.only_approves(each.text))
    ]
    if picks:
        plain = [(sentence, picked) for sentence, picked in picks if picked.sure] or picks
        sentence, picked = plain[0]
        agreed = len({each.value.answer for _, each in plain}) == 1
        if sentence.text.lower().startswith("yes, ") and " but " in sentence.text and not agreed:
            sentence, picked = plain[1]  # "Yes, they have wings, but ..." only grants a point
        sure = picked.sure and (agreed or sentence is sentences[0])
        return Conclusion(
            placed(picked, sentence), sure, sure and agreed, closes=sure and len(sentences) == 1
        )

    if sentences and (informal := boolean.informal(sentences[-1].text)):
        is_no = informal.value.answer == "no"
        if is_no or (len(sentences) == 1 and reply.earlier is None):
            return Conclusion(placed(informal, sentences[-1]), informal.sure and len(sentences) <= 2)
    if sentences and boolean.is_undecided(sentences[0].text):
        return None

    def nearness(sentence: Sentence) -> float:
        said = lower(sentence.text)
        labelled = start > reply.start and sentence.start <= start + 2
        leads = 0.15 * (sentence.start <= reply.start + 1 and reply.earlier is None)
        unasked = not reply.question and len(sentences) <= 2 and boolean.implied(said, "") == "no"
        return (
            overlap(said, reply.question)
            + 0.3 * bool(cues.concludes.match(said))
            + labelled
            + unasked
            + leads
        )

    for sentence in sorted(sentences, key=nearness, reverse=True)[:3]:
        unsaid = is_working(sentence.text) or cues.gives_up.search(lower(sentence.text))
        if nearness(sentence) >= _IMPLIES and not unsaid and not text.is_talk(sentence.text, cues):
            answer = boolean.implied(sentence.text, reply.question)
            return Conclusion(Value(answer, sentence.start, sentence.end), sure=False)
    return None


def in_words(reply: Passage, start: int, choices: Choices) -> Conclusion | None:
    """Whatever the response says from its first sentence that is more than courtesy or review."""
    cues = reply.cues
    first = next((each for each in first_sentences(reply, start) if not text.is_talk(each.text, cues)), None)
    if first is None:
        return None
    stated = reply.text[first.start : min(reply.end, first.start + 10 * LINE_LIMIT)]
    if not (answer := text.normalize(stated)):
        return None
    complete = first.end < reply.end and not is_working(first.text)
    firm = complete and not reply.looping and not cues.retracts.search(lower(stated))
    return Conclusion(Value(answer, first.start, first.start + len(stated)), True, firm)


def program(reply: Passage, start: int, choices: Choices) -> Conclusion | None:
    value = code.unfenced(reply.text, start, reply.end)
    return value and Conclusion(value, sure=True)
