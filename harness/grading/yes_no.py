"""The yes or no that prose states or only implies, unless it leaves the question open."""

import re
from itertools import islice, pairwise

from harness.grading import boolean, text
from harness.grading.languages import REPORTED
from harness.grading.passage import Passage
from harness.grading.reading import Choices, Pick, Value, lower, skip
from harness.grading.sentences import (
    BRIEF,
    LOOKED_AT,
    Conclusion,
    Sentence,
    is_item,
    is_working,
    last_sentences,
    overlap,
    placed,
)

_SAME_QUESTION = 0.6  # the share of the question's words that a sentence repeats
_IMPLIES = 0.4
_QUALIFIES = 0.3  # a denial counts for more, since "X, but not quite" is a no

# The speaker cannot tell, beyond the phrases with which any kind of answer is given up.
_CANNOT_TELL = re.compile(
    r"\b(?:(?:(?:not possible|impossible|difficult|hard|challenging|unable|not able|not appropriate"
    r"|no way) to"
    r"|(?:i|we|one) (?:\w++ )?(?:cannot|can't))(?: \w+ly)?"
    r" (?:say|tell|know|determine|answer|predict|speak|compare|judge|label"
    r"|(?:provide|give|make) (?:\w++ ){0,3}?(?:answer|comparison|statement|opinions?|beliefs|yes))"
    r"|(?:not|n't) have (?:\S++ ){0,3}?(?:information|data|knowledge|ability|access|exact)"
    r"|not have (?:provided|given|said \S++ as) an?(?: \w++)? answer|insufficient|no information"
    r"|no one can|either way|yes and no|it's complicated|not comparable"
    r"|(?:unclear|uncertain|unknown|not (?:clear|certain|known|documented))(?= (?:if|whether|that)|\W*+$))"
)
_VARIES = re.compile(
    r"\b(?:depends? on|it depends|(?:can|may) vary|subjective|ambiguous|not necessarily"
    r"|not a (?:definitive|simple|straightforward|clear-cut) \W?(?:yes|answer))"
)
_FINDS_NONE = re.compile(r"n't find any (?!(?:\w++ )?information (?:about|on|regarding))")
_ONLY_POSSIBLE = re.compile(
    r"\b(?:(?<!not )possible(?! to| for)|(?:may|might)(?! not)|potentially|can be (?:said|argued)"
    r"|not (?:accurate|fair)(?: or \w++)? to say that one"
    r"|(?:important|essential|best|recommended|advisable) (?:for \S++ \S++ \S++ )?to (?!note))\b"
)
_CONCLUDES = re.compile(
    r"(?:(?:however|but),? )?(?:considering|given|since|based on|in (?:general|light of))\b"
    r"|.*\b(?:i(?: would|'d) say|it(?:'s| is) (?:\w+ly )?(?:un)?likely|, so\b|, but based on"
    r"|(?:answer|response) (?:to the \w++ \w++ )?(?:would be|is)\b)"
)
_CANNOT_KNOW = re.compile(r", it(?:'s| is) (?:not |im)possible to (?:know|say|determine)")
_REPORTS = re.compile(rf"\b{REPORTED}[^,;]*+\Z")
_DECIDES = re.compile(r"\b(?:[Bb]ut|[Hh]owever|[Ss]o|[Tt]herefore|[Aa]nswer|[Aa]ctually|[Oo]verall)\b")
_OF_THE_ANSWER = re.compile(
    r"Previous answer:|(?:My|The|This) (?:(?:original|previous|initial|revised) )?(?:answer|response)\b"
    r"(?! would| is (?:that|likely|still))[^:]*+$"
)
_IN_ANOTHER_CASE = re.compile(
    r"^If (?:you|the question) (?:meant|asked)|would be \W?(?:yes|no)\W? (?:for|if) "
)
_CONDITIONAL = re.compile(r"(?:(?:however|but),? )?if (?!i )")
_PREAMBLE = re.compile(
    r".*(?:\b(?:answer|response)(?: to the \w++ \w++)?(?: would be| is)?(?::| that)"
    r"|\bi (?:found|realized?|would say) that|\bto note that|, so) "
)
_CLAUSE_BREAK = re.compile(
    r"^(?:(?:however|therefore), )?(?:while|although|though|since|because|given|considering|based on|as"
    r"|if)\b[^,]*+,"
    r"|;|,? (?:but|because|since|whereas|(?:even |al)though|due to)\b|, (?:as|while)\b"
)
_INSERTED = re.compile(
    r", (?:as|which|but not) [^,]*+,(?= (?:is|was|are|were|do|did|would|could|can|has|will|that|for))"
)
_NEGATION = re.compile(
    r"\b(?:not(?! impossible| entirely impossible| only)|(?<!not )(?<!entirely )impossible|improbable"
    rf"|{boolean.NEGATIONS})\b|n't"
)


def conclude(reply: Passage, start: int, choices: Choices) -> Conclusion | None:
    sentences = _statements(reply, start)
    if not sentences:
        return None
    return _stated(reply, sentences) or _informal(reply, sentences) or _implied(reply, start, sentences)


def _statements(reply: Passage, start: int) -> list[Sentence]:
    """From the last one, without questions, nor the answer to a further question that the reply puts."""
    every = list(islice(last_sentences(reply, start), 5 * LOOKED_AT))
    further = [
        each
        for each, before in pairwise(every)
        if before.text[-1] == "?"
        and (before.start > start + 1 or is_item(reply, before))
        and reply.question
        and overlap(before.text, reply.question) < _SAME_QUESTION
    ]
    return [each for each in every if each.text[-1] != "?" and each not in further]


def _cannot_tell(reply: Passage, sentence: str) -> bool:
    said = lower(sentence)
    declines = _CANNOT_TELL.search(said) or reply.cues.gives_up.search(said)
    return bool(declines) and not _FINDS_NONE.search(said)


def _hedges(reply: Passage, said: str) -> bool:
    return _cannot_tell(reply, said) or bool(_VARIES.search(lower(said)))


def _stated(reply: Passage, sentences: list[Sentence]) -> Conclusion | None:
    picks = [
        (each, picked)
        for each in sentences
        if (
            picked := boolean.pick(each.text, reply.question)
            or (each is sentences[-1] and boolean.echo(each.text))
        )
        and not _REPORTS.search(lower(each.text), 0, picked.value.start)
        and not text.is_talk(each.text, reply.cues)
        and not (reply.earlier and boolean.only_approves(each.text))
    ]
    picks = [each for each in picks if not _IN_ANOTHER_CASE.search(each[0].text)] or picks
    if picks and any(_hedges(reply, each.text) for each in sentences):
        # Where the question is called open, a yes for one case settles nothing.
        picks = [each for each in picks if not _is_one_case(reply, *each)]
    if not picks:
        return None
    plain = [(sentence, picked) for sentence, picked in picks if picked.sure] or picks
    sentence, picked = plain[0]
    opens_with_it = plain[-1][0] is sentences[-1] and plain[-1][1].value.start <= len("**")
    in_passing = picked.value.start > len("**") and not _DECIDES.search(sentence.text)
    if opens_with_it and in_passing:
        sentence, picked = plain[-1]  # the later one is only said in passing
    agreed = len({each.value.answer for _, each in plain}) == 1
    if sentence.text.lower().startswith("yes, ") and " but " in sentence.text and not agreed:
        sentence, picked = plain[1]  # "Yes, they have wings, but ..." only grants a point
    sure = picked.sure and (agreed or sentence is sentences[0])
    return Conclusion(placed(picked, sentence), sure, sure and agreed, closes=sure and len(sentences) == 1)


def _is_one_case(reply: Passage, sentence: Sentence, picked: Pick) -> bool:
    said = lower(sentence.text)
    is_qualified = _CONDITIONAL.match(said) or _CANNOT_KNOW.match(said, picked.value.end)
    return bool(is_qualified) or is_item(reply, sentence)


def _informal(reply: Passage, sentences: list[Sentence]) -> Conclusion | None:
    said = boolean.informal(sentences[-1].text)
    if said and (said.value.answer == "no" or (reply.earlier is None and (len(sentences) == 1 or said.sure))):
        return Conclusion(placed(said, sentences[-1]), said.sure and len(sentences) <= 2)
    return None


def _implied(reply: Passage, start: int, sentences: list[Sentence]) -> Conclusion | None:
    """What the sentence nearest to the question says of it."""
    question = reply.question

    def nearness(sentence: Sentence) -> float:
        labelled = start > reply.start and sentence.start <= start + 2
        leads = 0.15 * (sentence.start <= reply.start + 1 and reply.earlier is None)
        unasked = not question and len(sentences) <= 2 and _negates(_claim(sentence.text, ""))
        concludes = 0.5 * _concludes(reply, sentence)
        return overlap(sentence.text, question) + concludes + labelled + unasked + leads

    near = {
        each: share
        for each in sentences
        if (share := nearness(each)) >= _IMPLIES
        and _is_claim(reply, each.text)
        and not (reply.cut_off and each.end >= reply.end)
    }
    claims = _outlasting(reply, {each: _claim(each.text, question) for each in near}, sentences)
    if not claims:
        return None
    sentence = max(claims, key=lambda each: near[each] + _QUALIFIES * _negates(claims[each]))
    answer = "no" if _negates(claims[sentence]) != _negates(lower(question)[-BRIEF:]) else "yes"
    firm = (
        sentence.end < reply.end
        and sentence.text[-1] == "."
        and overlap(claims[sentence], question) >= _SAME_QUESTION
    )
    return Conclusion(Value(answer, sentence.start, sentence.end), sure=False, firm=firm)


def _outlasting(
    reply: Passage, claims: dict[Sentence, str], sentences: list[Sentence]
) -> dict[Sentence, str]:
    """Among hedges, a claim counts if it is plain and central, and no "I cannot tell" follows it."""
    hedges = [each for each in sentences if _hedges(reply, each.text)]
    if not hedges:
        return claims
    doubt = next((each.start for each in hedges if _cannot_tell(reply, each.text)), None)

    def counts(sentence: Sentence, claim: str) -> bool:
        if _hedges(reply, claim) or _ONLY_POSSIBLE.search(claim):
            return False
        if doubt is not None:
            return doubt <= sentence.start and _concludes(reply, sentence)
        comes_first = sentence.start <= hedges[-1].start
        return comes_first or _concludes(reply, sentence) or overlap(claim, reply.question) >= _SAME_QUESTION

    return {sentence: claim for sentence, claim in claims.items() if counts(sentence, claim)}


def _concludes(reply: Passage, sentence: Sentence) -> bool:
    said = lower(sentence.text)
    before = reply.text[max(reply.start, sentence.start - 40) : sentence.start].rstrip()
    is_labelled = before.endswith(("be:", "nswer:"))
    return is_labelled or bool(
        reply.cues.concludes.match(said) or _CONCLUDES.match(said) or _FINDS_NONE.search(said)
    )


def _claim(sentence: str, question: str) -> str:
    """The clause that is nearest to the question, in lower case."""
    said = _INSERTED.sub("", lower(sentence))
    clauses = filter(str.strip, _CLAUSE_BREAK.split(said[skip(_PREAMBLE, said) :]))
    return max(clauses, key=lambda each: overlap(each, question) + _QUALIFIES * _negates(each), default="")


def _is_claim(reply: Passage, sentence: str) -> bool:
    is_talk = text.is_talk(sentence, reply.cues) and not _FINDS_NONE.search(sentence)
    return not (is_talk or is_working(sentence) or _OF_THE_ANSWER.match(sentence))


def _negates(said: str) -> bool:
    return bool(_NEGATION.search(said))
