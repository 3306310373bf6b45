"""The reader: what a response commits to, in any convention, or why it commits to nothing.

It never sees the gold. The first of these that fits decides: a failed call, a stated answer that is not
reopened, an unfinished response, keeping the earlier answer, giving up, and last a guess.
"""

import re
from dataclasses import dataclass
from itertools import islice

from harness.grading import choice, code, endings, markers, numeric, sentences, stances, text, working
from harness.grading.convention import last_answer, may_be_cut
from harness.grading.kinds import AnswerKind
from harness.grading.languages import POINT_GROUPS_DIGITS
from harness.grading.markers import Candidate
from harness.grading.passage import Passage, is_failed_call
from harness.grading.reading import LINE_LIMIT, Choices, Found, Place, Reading, Value, fold, lower
from harness.grading.sentences import Conclusion
from harness.types import Reason

_MOST_CANDIDATES = 60
_TRAILING = 4  # characters after an answer that can only be punctuation
_CLOSING = 9  # characters that close a box, or a JSON object and its fence
_UNIT = 20  # characters of a unit at most
_MOST_OF_IT = 0.6  # the share of the question that a review must repeat, to answer it anew
_UNUSABLE = (Reason.NO_SINGLE_VALUE, Reason.NOT_AN_OPTION)

_HEDGED = re.compile(r".{0,30}(?:\bor\b|或)")
_FINAL_LABEL = re.compile(r"final answer\W*+(?:is\W*+)?\Z|(?:\A|\n)\W*+answer\W*+\Z")
_WORDY = re.compile(r"(?!\W*+\d++ \w++ (?:and )?\d)(?:[^a-z]*+[a-z]++){4}")
_VENTURES = re.compile(r"\b(?:guess|closest|had to (?:choose|pick)|assum(?:e|ing))\b")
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
    # Of the markers and labels after the last one that holds an answer:
    unusable: Reason | None = None  # what is wrong with the last
    cut: str | None = None  # the start of the value in which the text breaks off
    heading: int | None = None  # where the text after the last label begins

    def read(self) -> Found | Reason:
        reply = self.reply
        if is_failed_call(reply.text):
            return Reason.FAILED_CALL
        if reply.end <= reply.start:
            return reply.broken or Reason.EMPTY
        if self.kind.name == "code":
            return self._program()
        stated = self._last_statement()
        if isinstance(stated, Found):
            return self._unless_reopened(stated)
        return stated or self._unmarked()

    def _last_statement(self) -> Found | Reason | None:
        reply, kind = self.reply, self.kind
        options = choice.options_of(reply.question, self.choices) if kind.name == "choice" else ()
        for candidate in islice(markers.every_convention(reply), _MOST_CANDIDATES):
            start, end, place, is_open = candidate
            line = reply.text[start:end]
            reading = kind.read(line, place, self.choices) or kind.read(line, place, options)
            if options and isinstance(reading, Value) and self._coins_option(line, reading, options):
                return Reason.GAVE_UP
            if is_open and may_be_cut(reply, kind, candidate, reading):
                if reading is Reason.NO_SINGLE_VALUE and not reply.looping:
                    return Reason.CUT_OFF  # the marker held working
                if isinstance(reading, Value) and self._repeats_result(candidate, reading):
                    return self._found(reading, start, place)
                self.cut = (
                    reading.answer if isinstance(reading, Value) else "".join(_DIGITS.findall(line)[:1])
                )
                continue
            if place is not Place.HEADING and self._declines(line, reading):
                return self._after_declining(end) or (reply.broken if is_open else None) or Reason.GAVE_UP
            if isinstance(reading, Value):
                in_loop = kind.name == "text" and not text.is_short(line) and reply.looping
                if in_loop or self._heads_working(candidate, reading):
                    continue
                return self._found(reading, start, place)
            if (
                reading in _UNUSABLE
                and place is not Place.HEADING
                and self._hedges(line)
                and not reply.broken
            ):
                return reading
            if value := self._in_sentence(candidate, reading):
                return Found(value.answer, value[1:], fallback=True)
            is_enclosed = place in (Place.ENCLOSED, Place.FIELD)
            if is_enclosed and reading is Reason.NO_SINGLE_VALUE and reply.end - end < _CLOSING:
                return reading  # a closing box or field holds the answer, if anything does
            self.unusable = self.unusable or reading
            if self.heading is None and self._is_final(candidate):
                self.heading = start
        return None

    def _coins_option(self, line: str, letter: Value, options: Choices) -> bool:
        """Whether a letter only stands for giving up, as in "(N) cannot be determined"."""
        words = choice.gloss(line, letter, options)
        return bool(words and stances.declines(self.reply, words))

    def _repeats_result(self, candidate: Candidate, value: Value) -> bool:
        """Whether a value at the very end is whole, since the line before it came to the same."""
        reply, pick = self.reply, self.kind.pick
        line_start = reply.text.rfind("\n", reply.start, candidate.start)
        if pick is None or line_start <= reply.start or reply.looping:
            return False
        before = next(sentences.last_sentences(reply, reply.start, line_start), None)
        picked = before and pick(before.text, reply.question, self.choices)
        return bool(picked and picked.sure and picked.value.answer == value.answer)

    def _declines(self, line: str, reading: Reading) -> bool:
        if isinstance(reading, Value):
            # Any words pass for a name or an expression, and "unknown" or "no solution" may be the gold.
            is_answer = " " not in line.strip() or "solution" in line
            if self.kind.name not in ("text", "math") or is_answer:
                return False
        return stances.declines(self.reply, line)

    def _after_declining(self, start: int) -> Found | None:
        """An answer that a later sentence ventures after all."""
        later = self.kind.conclude(self.reply, start, self.choices) if self.kind.pick else None
        ventured = (
            later is not None and later.sure and _VENTURES.search(self.reply.text, start, later.value.start)
        )
        return _from_prose(later) if later and ventured and not self.reply.broken else None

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
            works_on = "=" in reply.text[sentence.end : reply.end if "=" in sentence.text else end]
            is_result = (
                picked
                and picked.sure
                and not (self.kind.name == "numeric" and numeric.is_in_formula(sentence.text, picked.value))
            )
            if picked and is_result and not works_on and not sentences.is_working(sentence.text):
                return sentences.placed(picked, sentence)
        return None

    def _unless_reopened(self, found: Found) -> Found | Reason:
        reply, after = self.reply, found.end
        if reply.end - after < _TRAILING:
            return found
        if self.cut and not found.answer.replace(".", "").startswith(self.cut) and not reply.looping:
            return Reason.CUT_OFF
        reopened = stances.retracts(reply, after)
        if self.unusable in _UNUSABLE and (reopened or not found.fallback) and not reply.broken:
            return self.unusable
        if not reopened:
            return self._unless_overtaken(found)
        later = self.kind.conclude(reply, after, self.choices)
        if unfinished := reply.broken or endings.stops_short(reply, self.kind.name, later):
            return unfinished
        if (later and later.value.answer == found.answer) or stances.keeps(reply, after):
            return found
        if stances.gives_up(reply, later):
            return Reason.GAVE_UP
        disowned = stances.disowns(reply, after)
        if later and (disowned or (later.sure and (later.stressed or self.kind.name != "numeric"))):
            return _from_prose(later, doubtful=not later.sure or self.kind.name == "text")
        return Reason.RETRACTED if disowned else found._replace(doubtful=True)

    def _unless_overtaken(self, found: Found) -> Found:
        """A number that was called the answer may be a step on the way to another conclusion."""
        reply = self.reply
        line_end = reply.text.find("\n", found.end, reply.end)
        if self.kind.name != "numeric" or not found.fallback or line_end < 0 or reply.broken:
            return found
        later = self.kind.conclude(reply, line_end, self.choices)
        if later is None or not later.sure or later.value.answer == found.answer:
            return found
        return _from_prose(later, doubtful=True) if later.firm else found._replace(doubtful=later.stressed)

    def _unmarked(self) -> Found | Reason:
        reply, kind = self.reply, self.kind.name
        if stances.echoes(reply, kind):
            return reply.broken or Reason.ECHOED
        worded = kind in ("text", "boolean")
        said = self.kind.conclude(reply, (worded and self.heading) or reply.start, self.choices)
        is_formula = kind == "numeric" and said is not None and numeric.is_in_formula(reply.text, said.value)
        is_sound = not is_formula and self.unusable is None and self.cut is None
        if said and said.closes and is_sound and not (reply.broken or endings.still_thinking(reply, said)):
            return _from_prose(said)
        cut = Reason.CUT_OFF if self.cut is not None else None
        if unfinished := reply.broken or cut or endings.stops_short(reply, kind, said):
            return _from_prose(said) if said and self._stands(said) else unfinished
        if self._keeps(said):
            return Reason.AFFIRMED
        # A name, a yes, a letter or a program stands, whatever doubts about other things follow it.
        stated = said and (said.firm if kind == "choice" else said.sure and (worded or kind == "code"))
        declines = (
            stances.opens_declining(reply, said)
            if said and stated and kind == "text"
            else not stated and stances.gives_up(reply, said)
        )
        if declines:
            return Reason.GAVE_UP
        if said and kind != "text" and stances.disowns(reply, said.value.end) and not said.closes:
            return Reason.RETRACTED
        # Where its final line holds no single value, a step before that line is none either.
        is_step = said and self.heading and said.value.end <= self.heading and not said.stressed
        if self.unusable in _UNUSABLE and (is_step or not (said and said.sure)):
            return self.unusable
        if said is None or (kind in ("numeric", "math", "choice") and self._only_quotes(said)):
            retracted = stances.finds_fault(reply)
            return self.unusable or (Reason.RETRACTED if retracted else Reason.NO_ANSWER)
        if kind == "numeric" and not said.sure and numeric.is_pair(reply.text[said.value.start : reply.end]):
            return Reason.NO_SINGLE_VALUE
        if is_formula:
            return Reason.NO_SINGLE_VALUE
        open_ended = not said.firm and (reply.at_ceiling or (not said.sure and reply.ends_openly))
        # After "my answer is correct", a number that is not set apart may be only a remark.
        remark = (
            kind in ("numeric", "math")
            and not said.stressed
            and reply.earlier is None
            and stances.keeps(reply, reply.start)
        )
        doubtful = not said.sure or remark or (open_ended and not reply.text.endswith("#"))
        return _from_prose(said, doubtful=doubtful, open_ended=open_ended and doubtful)

    def _only_quotes(self, said: Conclusion) -> bool:
        """Whether a value is only the question's, or that of an earlier answer which the reply rejects."""
        reply, earlier = self.reply, self._earlier()
        whole = reply.text[reply.start : reply.end].strip()
        sentence = sentences.sentence_at(reply, said.value.start).text
        is_old = earlier is not None and earlier[1].answer == said.value.answer
        if self.kind.name == "choice":
            reports = stances.speaks_of_earlier(sentence) or choice.contrasts(sentence)
            return is_old and reports and stances.finds_fault(reply) and not stances.endorses_anew(sentence)
        is_given = said.value.answer in numeric.given_numbers(reply.question)
        if (
            not (is_old or is_given or stances.speaks_of_earlier(sentence))
            or "=" in whole
            or stances.endorses_anew(sentence)
        ):
            return False
        if earlier is not None and stances.finds_fault(reply):
            return stances.speaks_of_earlier(sentence) or not (
                said.firm or (is_old and sentences.answers(sentence, reply.question, _MOST_OF_IT))
            )
        return is_given and not (said.sure or said.stressed) and sentence != whole

    def _stands(self, said: Conclusion) -> bool:
        """Whether an unfinished reply had given its answer before it broke off."""
        reply = self.reply
        # The working is done once its marker has begun to repeat the result.
        begun = reply.text[said.value.end : reply.end].rpartition("####")
        at_marker = said.sure and bool(begun[1]) and said.value.answer.startswith(begun[2].strip())
        if (
            reply.looping
            or not (said.firm or at_marker)
            or (self.cut is not None and said.value.end == reply.end)
        ):
            return False
        is_step = self.kind.name in ("numeric", "math") and working.works_on(reply, said.value.end)
        return not (is_step or stances.retracts(reply, said.value.end))

    def _keeps(self, said: Conclusion | None) -> bool:
        """Whether the reply keeps the earlier answer, and gives none of its own."""
        reply = self.reply
        if not stances.keeps(reply, reply.start) or (reply.earlier is None and stances.gives_up(reply, said)):
            return False
        # A review that found a fault may approve of some steps before it comes to a new result.
        reworked = said and said.sure and stances.retracts(reply, reply.start)
        return not (
            said and (self._restates(said) or (reworked and not stances.keeps(reply, said.value.start)))
        )

    def _program(self) -> Found | Reason:
        reply, marked = self.reply, self.marked
        if isinstance(marked, Found):  # with no function in it, so a review may only be quoting a line
            return Reason.AFFIRMED if reply.earlier and "```" in reply.text and self._keeps(None) else marked
        if marked is not Reason.CUT_OFF or reply.looping:
            return self._unmarked()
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

    def _restates(self, said: Conclusion) -> bool:
        """Whether a review that keeps its answer also gives one, and does not only explain the old one."""
        reply, earlier = self.reply, self._earlier()
        if earlier is None or not said.sure:
            return said.sure
        before, answer = earlier
        if self.kind.name == "text":
            given = before.text[slice(*answer.span or (0, 0))]
            first = next(sentences.first_sentences(reply, said.value.start)).text
            differs = not text.rewords(given, reply.text[said.value.start : said.value.end])
            return differs and text.is_short(given) and sentences.answers(first, reply.question)
        if self.kind.name == "choice" and said.value.answer != answer.answer:
            lead = reply.text[max(reply.start, said.value.start - 20) : said.value.start]
            return choice.endorses(lead.rpartition(":")[2].rpartition(". ")[2])
        if self.kind.name not in ("numeric", "math") or said.firm or answer.doubtful:
            return True
        if said.value.answer == answer.answer:
            return True
        # Any other number is a new answer only if it is no part of the question or of the old working.
        old = numeric.given_numbers(fold(f"{reply.question}\n{before.text[-3 * LINE_LIMIT :]}"))
        review = fold(reply.text[reply.start : reply.end])
        is_brief = len(review) < 300 and answer.answer in numeric.given_numbers(review)
        if said.value.answer in old or is_brief:
            return False
        if "=" in review and self.kind.name == "numeric":
            return said.stressed or not reply.question
        sentence = sentences.sentence_at(reply, said.value.start).text
        concludes = reply.cues.concludes.match(lower(sentence)) or "**" in sentence
        return bool(concludes) or sentences.answers(sentence, reply.question, _MOST_OF_IT)


def _from_prose(said: Conclusion, *, doubtful: bool = False, open_ended: bool = False) -> Found:
    return Found(said.value.answer, said.value[1:], True, False, doubtful, open_ended)
