"""A response as sentences, and what each of them does: it answers, plans or only remarks."""

# ruff: noqa: RUF001

import re
from collections.abc import Callable, Iterator, Sequence, Set
from functools import lru_cache
from typing import NamedTuple

from harness.grading.cues import Cues
from harness.grading.languages import UNSPACED
from harness.grading.passage import Passage
from harness.grading.reading import LINE_LIMIT, Choices, Pick, Value, fold, in_bold, lower

Picker = Callable[[str, str, Choices], Pick | None]

_BREAK = re.compile(
    r"[.!?](?:(?<!\b[A-Z]\.)|(?<=ption [A-Z]\.)|(?= Option ))(?<!\b(?:Mr|Ms|Dr|St|Jr|Mt"
    r"|vs)\.)(?<!Mrs\.)(?<!^\d\.)(?<!^\d\d\.)"
    r"(?!(?<=No\.) \d|(?<=^\*\*\d\.) )[*\"”')]{0,3}\s++(?![a-z])"
    r"|[。！？।]\s*+"
)
_WORD = re.compile(rf"{UNSPACED}|[^\W\d]{{3,}}|\d+")
_FILLER = re.compile(
    "the|and|for|are|was|were|does|did|has|have|had|how|many|much|what|which|who|whom|whose|when|where|why"
    "|will"
    "|would|can|could|should|that|this|there|they|them|their|his|her|she|its|with|from|into|than|then|been"
    "|being|you|your|all|any|total|number|name|find|calculate|compute|determine|following|given"
)
_QUESTION_WORD = re.compile(r"\b(?:how|what|determine|find|compute|calculate)\b")
# A footnote, a rule, a bracket, a question or an empty marker.
_NO_STATEMENT = re.compile(r"\[\d\] |\W*+$|\([^()]*+\)\W*+$|.*[?？]\W*+$|\D*#\W*+(?:[a-z]++\W++)?$")
_SUPPOSES = re.compile(
    r"^\W*+(?:(?:so|but),? )?(?:(?:if|had|with|at|without)\b.*(?:\bwould|'d)\b"
    r"|if (?:we|you) (?:knew|know)|suppose|in this example)"
    r"|\b(?:might|could) be \w++ if\b"
    r"|\bwould (?:have (?:been|gone)|be to)|\byou(?: would|'d) get\b|\b(?:usual|common) (?:trap|mistake)"
)
_ITEM = re.compile(r"[ \t]*+(?:[-•*] |\||\d{1,2}[.)] )")
_BARE = re.compile(r"[\W_]*+(?:[^\W\d]{1,12}(?: \w{1,12})?\W{0,2}[:：]\W*+)?")
_UNIT = re.compile(r"\W*+(?:[^\W\d]++\W*+){0,3}")
_WORKING = re.compile(
    r"[\W\d]*+(?:to (?:find|solve|answer|determine|calculate|figure)|let(?:'s| me| us)?\b|first\b|next\b"
    r"|now\b|step"
    r"|okay|ok\b|alright|hmm|(?:we|i)(?:'ll| will| need| can| know| have to| must)|the (?:question|problem))"
)
BRIEF = 200  # characters
LOOKED_AT = 8  # sentences from either end
_ANSWERS_QUESTION = 0.5  # the share of the question's words that a sentence repeats, if it answers it


class Sentence(NamedTuple):
    start: int
    text: str

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class Conclusion(NamedTuple):
    value: Value
    sure: bool  # a careful person would read it so, if the response is finished
    firm: bool = False  # it plainly answers the question, so it stands even if the response is cut off later
    stressed: bool = False  # set apart as a result, and not only the last value
    closes: bool = False  # the response plainly ends on it, which spares every other check


Concluder = Callable[[Passage, int, Choices], Conclusion | None]


@lru_cache(maxsize=64)
def _split(line: str, start: int) -> Sequence[Sentence]:
    sentences, begin = [], 0
    for end in [*(each.end() for each in _BREAK.finditer(line)), len(line)]:
        if said := line[begin:end].strip():
            sentences.append(Sentence(start + line.index(said[0], begin), fold(said[:LINE_LIMIT])))
        begin = end
    return sentences


def last_sentences(reply: Passage, start: int, end: int | None = None) -> Iterator[Sentence]:
    """From the last one backwards, within the last few thousand characters."""
    end = end or reply.end
    start = max(start, end - 3 * LINE_LIMIT)
    while end > start:
        begin = max(start, reply.text.rfind("\n", start, end) + 1)
        yield from reversed(_split(reply.text[begin:end], begin))
        end = begin - 1


def first_sentences(reply: Passage, start: int) -> Iterator[Sentence]:
    for line in reply.text[start : min(reply.end, start + 3 * LINE_LIMIT)].split("\n"):
        yield from _split(line, start)
        start += len(line) + 1


@lru_cache(maxsize=64)
def _stems(said: str) -> Set[str]:
    return {word.rstrip("s")[:4] for word in _WORD.findall(lower(said)) if not _FILLER.fullmatch(word)}


@lru_cache(maxsize=64)
def _asked(question: str) -> frozenset[str]:
    """The words of what is asked, without the facts that lead up to it."""
    question = question[-2 * LINE_LIMIT :]
    asks = [ask for ask in re.split(r"(?<=[.!?。？\n])\s*", question) if ask]
    ask = lower(next((ask for ask in reversed(asks) if ask.endswith(("?", "？"))), asks[-1] if asks else ""))
    opening = _QUESTION_WORD.search(ask)
    return frozenset(_stems(ask[opening.start() :] if opening else ask) or _stems(ask))


def overlap(sentence: str, question: str) -> float:
    """The share of what the question asks that a sentence says again."""
    asked = _asked(question)
    return len(asked & _stems(sentence)) / len(asked) if asked else 0.0


def answers(sentence: str, question: str, share: float = _ANSWERS_QUESTION) -> bool:
    """Whether a sentence speaks of what the question asks for, and is no plan to find it."""
    return overlap(sentence, question) >= share and not is_working(sentence)


def placed(picked: Pick, sentence: Sentence) -> Value:
    answer, start, end = picked.value
    return Value(answer, sentence.start + start, sentence.start + end)


def is_aside(sentence: str, cues: Cues) -> bool:
    """Whether a sentence is a note, a check, a question or a courtesy."""
    said = lower(sentence)
    return bool(cues.remarks.match(said) or _NO_STATEMENT.match(said))


def supposes(sentence: str) -> bool:
    """Whether a sentence, in lower case, says what would be so in another case."""
    return bool(_SUPPOSES.search(sentence))


def is_item(reply: Passage, sentence: Sentence) -> bool:
    """Whether a sentence stands in a list or a table."""
    line = reply.text.rfind("\n", reply.start, sentence.start) + 1
    return bool(_ITEM.match(reply.text[max(line, reply.start) : sentence.end][:BRIEF]))


def is_bold(picked: Pick, sentence: Sentence) -> bool:
    before = sentence.text[: picked.value.start + 10].partition("}")[0]
    return in_bold(sentence.text, picked.value.start) or "bf{" in before[-20:]


def sentence_at(reply: Passage, offset: int) -> Sentence:
    near = last_sentences(reply, reply.start, min(reply.end, offset + LINE_LIMIT))
    return next((each for each in near if each.start <= offset), Sentence(offset, ""))


def opens_line(reply: Passage, sentence: Sentence) -> bool:
    before = reply.text[max(reply.start, sentence.start - 8) : sentence.start].rstrip(" ")
    return before[-1:] in ("", "\n")


def is_working(sentence: str) -> bool:
    """Whether a sentence announces work, and states no result."""
    return bool(_WORKING.match(lower(sentence)))


def is_bare(picked: Pick, sentence: Sentence) -> bool:
    """Whether the sentence is only the value, with a short label or a unit at most."""
    _, start, end = picked.value
    return bool(_BARE.fullmatch(sentence.text, 0, start) and _UNIT.fullmatch(sentence.text, end))
