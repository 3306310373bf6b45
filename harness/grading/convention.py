"""The last answer that a reply gives in one convention, such as `####` or a box."""

import re

from harness.grading import markers
from harness.grading.kinds import AnswerKind, Finder
from harness.grading.markers import Candidate
from harness.grading.passage import Passage
from harness.grading.reading import Choices, Found, Place, Reading, Value
from harness.types import Reason

# After a value, a closing mark or a whole further word shows that the token limit did not cut it.
_SETTLED = re.compile(r"[)\]}]|\*\*|\.\s|.{0,40}?[A-Za-z]{2}[\s.,]")
_PLAIN_NUMBER = re.compile(r"#### ([1-9][0-9]{0,30})")


def last_answer(finder: Finder, reply: Passage, kind: AnswerKind, choices: Choices) -> Found | Reason | None:
    """The last candidate of one convention that attempts an answer; None where none does."""
    findings = reply.findings
    if finder not in findings:
        possible = markers.NEEDLES.get(finder, "") in reply.text
        findings[finder] = _search(finder, reply, kind, choices) if possible else None
    return findings[finder]


def _search(finder: Finder, reply: Passage, kind: AnswerKind, choices: Choices) -> Found | Reason | None:
    if finder is markers.hashes and kind.name == "numeric" and not reply.cut_off:
        # Most responses end in "#### 42", and an audit reads hundreds of thousands.
        plain = _PLAIN_NUMBER.fullmatch(
            reply.text, reply.text.rfind("#### ", reply.start, reply.end), reply.end
        )
        if plain and (reply.cut_off is False or not reply.looping):
            return Found(plain[1], plain.span(1))
    seen = None
    cut = None
    for candidate in finder(reply):
        start, end, place, is_open = candidate
        if cut is not None and not _repeats(reply.text, candidate, cut):
            break
        reading = kind.read(reply.text[start:end], place, choices)
        if is_open and may_be_cut(reply, kind, candidate, reading):
            if not reply.looping:
                cut = candidate
            continue
        if isinstance(reading, Value):
            return Found(reading.answer, (start + reading.start, start + reading.end))
        if reading is Reason.PLACEHOLDER:
            seen = reading
        elif reading is not None:
            return reading
    return Reason.CUT_OFF if cut is not None else seen


def may_be_cut(reply: Passage, kind: AnswerKind, candidate: Candidate, reading: Reading) -> bool:
    if reply.cut_off is False:
        return False
    if candidate.place is Place.UNCLOSED:
        return True
    if not (reply.cut_off or reply.looping):
        return False
    if not isinstance(reading, Value):
        return True
    # A number may go on, but an option's letter is whole, unless it could be a word of the sentence.
    written = reply.text[candidate.start + reading.start : candidate.start + reading.end]
    is_letter = kind.name == "choice" and written == reading.answer
    if is_letter and (candidate.place is not Place.PHRASE or written not in "AI"):
        return False
    return not _SETTLED.match(reply.text, candidate.start + reading.end)


def _repeats(whole: str, earlier: Candidate, cut: Candidate) -> bool:
    """Whether the cut candidate had only begun to say again what stands right before it."""
    adjacent = cut.start - earlier.end < 16
    return adjacent and whole[earlier.start : earlier.end].startswith(whole[cut.start : cut.end])
