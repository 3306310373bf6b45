"""The reader: what a response commits to, in any convention, or why it commits to nothing.

It never sees the gold. The first of these that fits decides: a failed call, a stated answer that is not
reopened, an unfinished response, keeping the earlier answer, giving up, and last a guess.
"""

import re
from dataclasses import dataclass, field
from itertools import islice

from harness.grading import (
    choice,
    code,
    declining,
    endings,
    markers,
    numeric,
    sentences,
    stances,
    text,
    working,
)
from harness.grading.convention import last_answer, may_be_cut
from harness.grading.kinds import AnswerKind
from harness.grading.markers import Candidate
from harness.grading.numerals import POINT_GROUPS_DIGITS
from harness.grading.passage import Passage, is_failed_call
from harness.grading.reading import Choices, Found, Place, Reading, Value, fold, lower
from harness.grading.unmarked import UNUSABLE, Attempts, Unmarked, from_prose
from harness.types import Reason

_MOST_CANDIDATES = 60
_TRAILING = 4  # characters after an answer that can only be punctuation
_CLOSING = 9  # characters that close a box, or a JSON object and its fence
_UNIT = 20  # characters of a unit at most

_HEDGED = re.compile(r".{0,30}(?:\bor\b|或)")
_FINAL_LABEL = re.compile(r"final answer\W*+(?:is\W*+)?\Z|(?:\A|\n)\W*+answer\W*+\Z")
_WORDY = re.compile(r"(?!\W*+\d++ \w++ (?:and )?\d)(?:[^a-z]*+[a-z]++){4}")
_GUESSES = re.compile(r"\b(?:guess|closest|had to (?:choose|pick)|assum(?:e|ing))\b")
_OTHERWISE = re.compile(r"(?:If not|Otherwise), (?:then )?the answer \w++ (?:be )?\Z")
_DIGITS = re.compile(r"\d+")
_POINTED_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")


def why_unanswered(reply: Passage, kind: AnswerKind, choices: Choices, seen: Reason | None = None) -> Reason:
    """Why one convention finds no answer; `seen` is what was wrong with its marker, if there was one."""
    said = commitment(reply, kind, choices)
    if isinstance(said, Reason) and said is not Reason.NO_ANSWER:
        return said
    return seen or reply.broken or Reason.NO_MARKER


def commitment(reply: Passage, kind: AnswerKind, choices: Choices) -> Found | Reason:
    """The answer that a careful person would take from the reply, or the reason for none."""
    if reply.commitment is None:
        said = last_answer(kind.markers, reply, kind, choices)
        if not (isinstance(said, Found) and _is_last_word(said, reply, kind)):
            said = _Reader(reply, kind, choices, said).read()
        elif reply.end >= working.LONG_WORKING and kind.name == "numeric" and endings.is_forced(reply, said):
            said = said._replace(doubtful=True, may_be_unfinished=True)
        if isinstance(said, Found) and kind.name == "numeric" and "." in reply.text[said.end - 4 : said.end]:
            said = _with_grouping_points(said, reply)
        reply.commitment = said
    return reply.commitment


def _is_last_word(marked: Found, reply: Passage, kind: AnswerKind) -> bool:
    if kind.name in ("math", "text") and " " in reply.text[slice(*marked.span or (0, 0))]:
        return False  # it may say that there is no answer
    return "def " in marked.answer if kind.name == "code" else reply.end - marked.end < _TRAILING


def _with_grouping_points(found: Found, reply: Passage) -> Found:
    """In German or Spanish, 70.000 is seventy thousand."""
    written = reply.text[slice(*found.span or (0, 0))]
    grouped = _POINTED_THOUSANDS.fullmatch(written) and POINT_GROUPS_DIGITS.search(reply.text)
    return found._replace(answer=written.replace(".", "")) if grouped else found


@dataclass(slots=True)
class _Reader:
    """Reads one reply that does not simply end in its marker."""

    reply: Passage
    kind: AnswerKind
    choices: Choices
    marked: Found | Reason | None  # what `strict` makes of it
    attempts: Attempts = field(default_factory=Attempts)

    def read(self) -> Found | Reason:
        reply = self.reply
        if is_failed_call(reply.text):
            return Reason.FAILED_CALL
        if reply.end <= reply.start:
            return reply.broken or Reason.EMPTY
        if self.kind.name == "code":
            return self._program()
        if reply.broken and stances.wavers(reply):
            return reply.broken
        stated = self._last_statement()
        if isinstance(stated, Found):
            return self._unless_reopened(stated)
        return stated or self._unmarked().read()

    def _last_statement(self) -> Found | Reason | None:
        reply, kind = self.reply, self.kind
        options = choice.options_of(reply.question, self.choices) if kind.name == "choice" else ()
        for candidate in islice(markers.every_convention(reply), _MOST_CANDIDATES):
            start, end, place, is_open = candidate
            if start > (working.unrun_code(reply) or start):
                continue  # only what the program would print
            line = reply.text[start:end]
            reading = kind.read(line, place, self.choices) or kind.read(line, place, options)
            if kind.name == "numeric" and isinstance(reading, Value) and numeric.is_in_formula(line, reading):
                reading = Reason.NO_SINGLE_VALUE
            if (
                options
                and isinstance(reading, Value)
                and declining.coins_option(reply, line, reading, options)
            ):
                return Reason.GAVE_UP
            if is_open and may_be_cut(reply, kind, candidate, reading):
                if reading is Reason.NO_SINGLE_VALUE and not reply.looping:
                    return Reason.CUT_OFF  # the marker held working
                if isinstance(reading, Value) and self._repeats_result(candidate, reading):
                    return self._found(reading, start, place)
                self.attempts.cut = (
                    reading.answer if isinstance(reading, Value) else "".join(_DIGITS.findall(line)[:1])
                )
                continue
            if place is not Place.HEADING and self._declines(line, reading):
                return self._after_declining(end) or (reply.broken if is_open else None) or Reason.GAVE_UP
            if isinstance(reading, Value):
                in_loop = kind.name == "text" and not text.is_short(line) and reply.looping
                lists_options = kind.name == "choice" and choice.heads_list(reply.text, start + reading.start)
                if in_loop or lists_options or self._heads_working(candidate, reading):
                    continue
                return self._found(reading, start, place)
            if reading in UNUSABLE and place is not Place.HEADING and self._hedges(line) and not reply.broken:
                return reading
            if (
                kind.name == "numeric"
                and self._is_final(candidate)
                and numeric.lists_amounts(reply.text, start, reply.end)
            ):
                return reply.broken or Reason.NO_SINGLE_VALUE
            if value := self._in_sentence(candidate, reading):
                return Found(value.answer, value[1:], fallback=True)
            is_enclosed = place in (Place.ENCLOSED, Place.FIELD)
            if is_enclosed and reading is Reason.NO_SINGLE_VALUE and reply.end - end < _CLOSING:
                return reading  # a closing box or field holds the answer, if anything does
            self.attempts.unusable = self.attempts.unusable or reading
            if self.attempts.heading is None and self._is_final(candidate):
                self.attempts.heading = start
        return None

    def _repeats_result(self, candidate: Candidate, value: Value) -> bool:
        """Whether a value at the very end is whole, since the sentence before it came to the same."""
        reply, pick = self.reply, self.kind.pick
        line_start = reply.text.rfind("\n", reply.start, candidate.start)
        end = max(line_start, reply.text.rfind(". ####", reply.start, candidate.start) + 1)
        if pick is None or end <= reply.start or reply.looping:
            return False
        before = next(sentences.last_sentences(reply, reply.start, end), None)
        picked = before and pick(before.text, reply.question, self.choices)
        return bool(picked and picked.sure and picked.value.answer == value.answer)

    def _declines(self, line: str, reading: Reading) -> bool:
        if isinstance(reading, Value):
            # Any words pass for a name or an expression, and "unknown" or "no solution" may be the gold.
            is_answer = " " not in line.strip() or "solution" in line
            if self.kind.name not in ("text", "math") or is_answer:
                return False
            line = line.partition(". ")[0]
        return declining.declines(self.reply, line)

    def _after_declining(self, start: int) -> Found | None:
        """An answer that a later sentence ventures after all."""
        later = self.kind.conclude(self.reply, start, self.choices) if self.kind.pick else None
        ventured = (
            later is not None and later.sure and _GUESSES.search(self.reply.text, start, later.value.start)
        )
        return from_prose(later) if later and ventured and not self.reply.broken else None

    def _heads_working(self, candidate: Candidate, value: Value) -> bool:
        """Whether a label such as "Revised answer:" opens a new working, whose first number is no result."""
        if self.kind.name != "numeric" or candidate.place is not Place.LABELLED:
            return False
        first = next(sentences.first_sentences(self.reply, candidate.start))
        is_value = len(first.text) - value.end < _UNIT and "=" not in first.text
        return not is_value and "=" in self.reply.text[first.end : candidate.end]

    def _hedges(self, line: str) -> bool:
        listed = choice.several(fold(line), self.choices) if self.kind.name == "choice" else None
        return listed is not None or bool(_HEDGED.match(line))

    def _label(self, candidate: Candidate) -> str:
        return lower(self.reply.text[max(self.reply.start, candidate.start - 40) : candidate.start])

    def _is_final(self, candidate: Candidate) -> bool:
        label = self._label(candidate)
        return candidate.place is Place.LABELLED or ":" in label[-6:] or bool(_FINAL_LABEL.search(label))

    def _found(self, value: Value, offset: int, place: Place) -> Found:
        found, marked = Found(value.answer, (offset + value.start, offset + value.end), True), self.marked
        if not isinstance(marked, Found):
            conditional = _OTHERWISE.search(self.reply.text, max(0, offset - 40), offset)
            return found._replace(doubtful=True) if conditional else found
        # Expressions and names are read less surely from a sentence than from the marker before it.
        retold = self.kind.name in ("math", "text") and place in (Place.PHRASE, Place.ALONE)
        if marked.end == found.end or (retold and not stances.retracts(self.reply, marked.end)):
            return marked
        return found._replace(fallback=marked.answer != found.answer)

    def _in_sentence(self, candidate: Candidate, reading: Reading) -> Value | None:
        """The value in a sentence after a marker, "Final answer:" or an echoed placeholder."""
        reply, (start, end, place, _) = self.reply, candidate
        if self.kind.pick is None or reply.broken:
            return None
        if reading is Reason.PLACEHOLDER:
            end = reply.end
        elif (
            place in (Place.HEADING, Place.UNCLOSED)
            or (reading and not _WORDY.match(reply.text, start, end))
            or (place in (Place.PHRASE, Place.ALONE) and not _FINAL_LABEL.search(self._label(candidate)))
        ):
            return None
        for sentence in islice(sentences.first_sentences(reply, start), 2):
            picked = self.kind.pick(
                sentence.text[: max(0, end - sentence.start)], reply.question, self.choices
            )
            if picked is None or not picked.sure:
                continue
            works_on = "=" in reply.text[sentence.end : reply.end if "=" in sentence.text else end]
            is_term = self.kind.name == "numeric" and numeric.is_in_formula(sentence.text, picked.value)
            if not (
                is_term or works_on or sentence.text.endswith(":") or sentences.is_working(sentence.text)
            ):
                return sentences.placed(picked, sentence)
        return None

    def _unless_reopened(self, found: Found) -> Found | Reason:
        reply, after = self.reply, found.end
        if reply.end - after < _TRAILING:
            return found
        if (
            self.attempts.cut
            and not found.answer.replace(".", "").startswith(self.attempts.cut)
            and not reply.looping
        ):
            return Reason.CUT_OFF
        reopened = stances.retracts(reply, after) and not self._faults_only_earlier(found)
        if self.attempts.unusable in UNUSABLE and (reopened or not found.fallback) and not reply.broken:
            return self.attempts.unusable
        if not reopened:
            return self._unless_overtaken(found)
        later = self.kind.conclude(reply, after, self.choices)
        if unfinished := reply.broken or endings.stops_short(reply, self.kind.name, later):
            return unfinished
        if later and later.value.answer == found.answer:
            return found
        if stances.keeps(reply, after):
            earlier = self._earlier()
            returns = later and earlier and later.value.answer == earlier[1].answer
            return from_prose(later) if later and returns else found
        if declining.gives_up(reply, later):
            return Reason.GAVE_UP
        disowned = stances.disowns(reply, after)
        if later and (disowned or (later.sure and (later.stressed or self.kind.name != "numeric"))):
            return from_prose(later, doubtful=not later.sure or self.kind.name == "text")
        if later and later.sure and "=" in sentences.sentence_at(reply, later.value.start).text:
            return from_prose(later, doubtful=True)
        return Reason.RETRACTED if disowned else found._replace(doubtful=True)

    def _faults_only_earlier(self, found: Found) -> bool:
        """Whether a review gives a new answer, and then says only that the old one was wrong."""
        earlier = self._earlier()
        is_new = self.reply.earlier is not None and (earlier is None or earlier[1].answer != found.answer)
        return is_new and stances.faults_only_earlier(self.reply, found.end)

    def _unless_overtaken(self, found: Found) -> Found:
        """A number that was called the answer may be a step on the way to another conclusion."""
        reply = self.reply
        line_end = reply.text.find("\n", found.end, reply.end)
        if self.kind.name != "numeric" or not found.fallback or line_end < 0 or reply.broken:
            return found
        later = self.kind.conclude(reply, line_end, self.choices)
        if later is None or not later.sure or later.value.answer == found.answer:
            return found
        if sentences.supposes(lower(sentences.sentence_at(reply, later.value.start).text)):
            return found
        if later.firm or later.closes:
            return from_prose(later, doubtful=True)
        return found._replace(doubtful=later.stressed)

    def _unmarked(self) -> Unmarked:
        return Unmarked(self.reply, self.kind, self.choices, self.attempts, self._earlier())

    def _program(self) -> Found | Reason:
        reply, marked = self.reply, self.marked
        if isinstance(marked, Found):  # with no function in it, so a review may only be quoting a line
            quotes = reply.earlier and "```" in reply.text and self._unmarked().keeps(None)
            return Reason.AFFIRMED if quotes else marked
        if marked is not Reason.CUT_OFF or reply.looping:
            return self._unmarked().read()
        whole = None if reply.cut_off else code.unclosed_but_whole(reply)
        return Found(whole.answer, whole[1:], fallback=True) if whole else Reason.CUT_OFF

    def _earlier(self) -> tuple[Passage, Found] | None:
        """The last round before this one that gave an answer, if none since has dropped it."""
        earlier = self.reply.earlier
        while earlier is not None:
            said = commitment(earlier, self.kind, self.choices)
            if said is not Reason.AFFIRMED:
                return (earlier, said) if isinstance(said, Found) else None
            earlier = earlier.earlier
        return None
