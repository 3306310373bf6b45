"""Where a response may state its answer. Each finder yields candidates from the last to the first."""

# ruff: noqa: RUF001

import re
from collections.abc import Iterator
from functools import cache
from heapq import merge
from typing import NamedTuple

from harness.grading.languages import BOUNDARY, ENGLISH, OTHERS, REPORTED
from harness.grading.passage import Passage
from harness.grading.reading import LABEL, LINE_LIMIT, Place, lower

ANSWER_TAGS = (
    *(
        (f"<{name}>", f"</{name}>")
        for name in ("answer", "ANSWER", "Answer", "final_answer", "final-answer", "final", "result")
    ),
    *((f"<{name}>", f"</{name}>") for name in ("solution", "SOLUTION", "output", "choice", "ans")),
    ("[ANSWER]", "[/ANSWER]"),
    ("[answer]", "[/answer]"),
    ("<|begin_of_box|>", "<|end_of_box|>"),
    ("[[", "]]"),
    ("<<<", ">>>"),
    ("Guess:", "\nProbability"),  # a common prompt for verbalized confidence
)
_TAGGED = re.compile(
    "|".join(
        rf"{re.escape(opening)}\s*+((?:(?!{re.escape(opening)}).){{1,{LINE_LIMIT}}}?){re.escape(closing)}"
        for opening, closing in ANSWER_TAGS
    ),
    re.DOTALL,
)
_JSON_FIELD = re.compile(
    r"""["'](?:(?:final|correct|selected|predicted|revised|my)[ _]?)?"""
    r"""(?:(?P<answer>answer|ans|答案)(?:[ _]?(?:letter|choice|value))?"""
    r"""|choice|option|result|prediction|label|value)"""
    r"""["']\s{0,9}:\s{0,9}(?:"(?P<double>(?:[^"\\]|\\.){0,1000}+)"|'(?P<single>[^'\n]{0,1000}+)'"""
    r"""|\[(?P<list>[^\[\]]{1,1000}+)\]|(?P<bare>[^\s"'{\[][^\n}"]{0,100}?)(?=,?\s*+(?:["'}\n]|\Z)))""",
    re.IGNORECASE,
)

_BRACE = re.compile(r"\\.|[{}]", re.DOTALL)
_BOX_OPENING = re.compile(r"\\boxed\s{0,3}\{")
_ADVERB = (
    r"(?:,? (?:still|indeed|therefore|thus|then|actually|in fact|clearly|simply|(?:most )?likely"
    r"|probably)\b,?){0,2}(?: to be\b)?"
)
_AFTER_LABEL = r"[\s*_:：]{0,12}(?:```\w{0,12}\s++)?"
_PHRASE = re.compile(
    r"nswer(?: (?:to|for) (?:the|this|your) (?:question|problem)| choice| option| here"
    r"| \([\w /]{1,20}\)(?=:))?[*_]{0,3}"
    rf"(?:(?: still| therefore)? (?:{ENGLISH.links})\b(?: the same(?=:))?{_ADVERB}"
    r"|(?P<colon> ?[:：=]| [-–—](?= ))|(?=[(\[])|(?P<heading>(?=[ \t\r]*+\n)))" + _AFTER_LABEL,
    re.IGNORECASE,
)
# The words before "answer" that make it no statement of this response's own answer.
_NOT_ASSERTED = re.compile(
    r"(?:\b(?:if|whether|unless|suppose|assume|assuming"
    rf"|(?:(?:n't|not|no longer) (?:think|believe|mean)|{REPORTED})(?: that)?)"
    r" (?:the|my|our|your) (?:\w+ )?|\b(?:incorrect|wrong|common|tempting|naive|long) )a\Z",
    re.IGNORECASE,
)
_IN_ANOTHER_CASE = re.compile(r"\b(?:If (?!I )[^.\n]*\b(?:instead|had|were|asked|meant)\b|Had )[^.\n]*+\Z")
_FOR_ANOTHER_CASE = re.compile(r"\S++ (?:for|if|only) ")
_OLD_LABEL = re.compile(r"\b(?:previous|original|initial|old|earlier) a\Z", re.IGNORECASE)
_NEW_LABEL = re.compile(r"\b(?:corrected|revised|updated|new|final) answer\W{0,2}:", re.IGNORECASE)
_ONLY_A_HEADING = re.compile(r"(?:\A|\n)[\W\d]{0,9}(?:\w++ ){0,2}a\Z", re.IGNORECASE)
_FOREIGN_NOUNS = {noun: language for language in OTHERS for noun in language.nouns.split("|")}
_ASCII_NOUNS = [noun for noun in _FOREIGN_NOUNS if noun.isascii()]
_PAIR = re.compile(r"(?<!#)##(?!#)([^#\n]{1,1000}+)##(?!#)")
_SPACE = re.compile(r"\s*")


class Candidate(NamedTuple):
    start: int
    end: int
    place: Place
    open: bool  # it runs to the end of the text, so the token limit may have cut it


def hashes(reply: Passage) -> Iterator[Candidate]:
    """The rest of the line after each `####`, or the response's last line where a bare marker heads it."""
    text, limit = reply.text, reply.end
    while (marker := text.rfind("####", reply.start, limit)) >= 0:
        start = marker + 4
        end = _line_end(text, start, limit)
        if end < limit and text[marker - 1 : marker] in "\n" and LABEL.fullmatch(text, start, end):
            below = _skip_space(text, end)
            if below < limit and _line_end(text, below, limit) == reply.end:
                start, end = below, reply.end
        closing = end == reply.end or (end == limit and not text[end : end + 80].strip("# \r\n"))
        yield _line(reply, start, end, Place.CLOSING if closing else Place.HEADING)
        limit = marker
        while limit > reply.start and text[limit - 1] == "#":
            limit -= 1


def boxes(reply: Passage) -> Iterator[Candidate]:
    r"""What each `\boxed{}` holds. A box that never closes runs to the end of the text."""
    text, limit = reply.text, reply.end
    while (marker := text.rfind("\\boxed", reply.start, limit)) >= 0:
        if opening := _BOX_OPENING.match(text, marker):
            start = opening.end()
            end = _closing_brace(text, start, min(limit, start + LINE_LIMIT))
            if end is not None:
                yield Candidate(start, end, Place.ENCLOSED, False)
            elif limit == reply.end:
                yield Candidate(start, min(limit, start + LINE_LIMIT), Place.UNCLOSED, True)
        limit = marker


def hashes_and_boxes(reply: Passage) -> Iterator[Candidate]:
    return merge(boxes(reply), hashes(reply), key=lambda candidate: -candidate.start)


def phrases(reply: Passage) -> Iterator[Candidate]:
    """The rest of the line after each "answer is" or "Answer:", in any language."""
    text, limit = reply.text, reply.end
    labels = _english_labels(reply)
    if not (text.isascii() and " the " in text):
        labels = merge(labels, _foreign_labels(reply), key=lambda label: -label.start())
    for label in labels:
        if label.end() > limit:
            continue
        end = _line_end(text, label.end(), limit)
        if end < reply.end and "\n" in label[0]:
            place = Place.ALONE  # "Corrected answer:" may head a whole new working
        else:
            place = Place.LABELLED if end == reply.end and label.lastgroup else Place.PHRASE
        yield _line(reply, label.end(), end, place)
        limit = label.start() - label[0].startswith("nswer")


def _english_labels(reply: Passage) -> Iterator[re.Match[str]]:
    text, marker = reply.text.replace("NSWER", "nswer"), reply.end
    while (marker := text.rfind("nswer", reply.start, marker)) >= 0:
        if label := _PHRASE.match(text, marker, reply.end):
            before = text[max(reply.start, marker - 48) : marker]
            replaced = _OLD_LABEL.search(before[-12:]) and (
                text.startswith('"', label.end())
                or _NEW_LABEL.search(text, max(reply.start, marker - 200), marker)
            )
            supposed = "would be" in label[0] and (
                _IN_ANOTHER_CASE.search(text, max(reply.start, marker - 200), marker)
                or _FOR_ANOTHER_CASE.match(text, label.end())
            )
            if not (replaced or supposed or _NOT_ASSERTED.search(before)) and (
                label["heading"] is None or _ONLY_A_HEADING.search(before)
            ):
                yield label


def _foreign_labels(reply: Passage) -> list[re.Match[str]]:
    text = lower(reply.text)
    nouns = [noun for noun in (_ASCII_NOUNS if text.isascii() else _FOREIGN_NOUNS) if noun in text]
    labels = (
        label for noun in nouns for label in _foreign_label(noun).finditer(text, reply.start, reply.end)
    )
    return sorted(labels, key=lambda label: -label.start())


@cache
def _foreign_label(noun: str) -> re.Pattern[str]:
    link = rf"(?:{_FOREIGN_NOUNS[noun].links}){BOUNDARY}"
    start = BOUNDARY if noun[0] < "\u0600" else ""  # later scripts join articles and adjectives to the noun
    return re.compile(
        rf"{start}{noun}(?: [^\W\d]++){{0,3}}?[*_】]{{0,3}}(?: ?{link}|(?P<colon> ?[:：])"
        rf"|(?<=】)){_AFTER_LABEL}"
    )


def tags(reply: Passage) -> Iterator[Candidate]:
    """What each pair of answer tags holds."""
    for tagged in reversed(
        list(_TAGGED.finditer(reply.text, max(reply.start, reply.end - 20_000), reply.end))
    ):
        start, end = tagged.span(tagged.lastindex or 0)
        is_list = tagged[0].startswith("[[") and "," in tagged[0]
        if not is_list:
            yield Candidate(start, start + len(reply.text[start:end].rstrip()), Place.ENCLOSED, False)


def json_fields(reply: Passage) -> Iterator[Candidate]:
    """The value of each "answer" key, or else of each like key. The JSON need not be valid."""
    fields = list(_JSON_FIELD.finditer(reply.text, reply.start, reply.end))
    for field in reversed([field for field in fields if field["answer"]] or fields):
        yield Candidate(*field.span(field.lastgroup or 0), Place.FIELD, field.end() == reply.end)


def pairs(reply: Passage) -> Iterator[Candidate]:
    """What each `## X ##` holds."""
    for pair in reversed(list(_PAIR.finditer(reply.text, reply.start, reply.end))):
        yield Candidate(*pair.span(1), Place.ENCLOSED, False)


def whole(reply: Passage) -> Iterator[Candidate]:
    """The response itself, where it is one short line."""
    line = reply.text[reply.start : reply.end].lstrip()
    if 0 < len(line) <= LINE_LIMIT and "\n" not in line:
        yield _line(reply, reply.end - len(line), reply.end, Place.ALONE)


def opening(reply: Passage) -> Iterator[Candidate]:
    """The first line, which continues a prompt that ends in "my final answer is"."""
    start = _skip_space(reply.text, reply.start + reply.text.startswith(":", reply.start))
    yield _line(reply, start, _line_end(reply.text, start, max(start, reply.end)), Place.PHRASE)


# What a text must hold for a finder to be worth starting.
NEEDLES: dict[object, str] = {hashes: "####", boxes: "\\boxed", pairs: "##"}


def every_convention(reply: Passage) -> Iterator[Candidate]:
    text = reply.text
    finders = [phrases]
    if "##" in text:
        finders += hashes, pairs
    if "\\boxed" in text:
        finders.append(boxes)
    if "<" in text or "[" in text or "Guess:" in text:
        finders.append(tags)
    if '":' in text or "':" in text or '" :' in text:
        finders.append(json_fields)
    if len(finders) == 1:
        return phrases(reply)
    return merge(*(finder(reply) for finder in finders), key=lambda candidate: -candidate.start)


def _closing_brace(text: str, start: int, limit: int) -> int | None:
    """The offset of the brace that closes the group whose contents begin at `start`."""
    depth = 1
    for brace in _BRACE.finditer(text, start, limit):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if depth == 0:
            return brace.start()
    return None


def _line(reply: Passage, start: int, end: int, place: Place) -> Candidate:
    reaches_end = end == reply.end and not reply.unclosed and reply.text.find("\n", end) < 0
    return Candidate(start, min(end, start + LINE_LIMIT), place, reaches_end)


def _line_end(text: str, start: int, limit: int) -> int:
    end = text.find("\n", start, limit)
    return limit if end < 0 else end


def _skip_space(text: str, start: int) -> int:
    space = _SPACE.match(text, start)
    return space.end() if space else start
