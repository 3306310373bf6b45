"""What a reply commits to where no marker or label holds its answer."""

import re
from dataclasses import dataclass

from harness.grading import choice, declining, endings, numerals, numeric, sentences, stances, text, working
from harness.grading.kinds import AnswerKind
from harness.grading.passage import Passage
from harness.grading.reading import LINE_LIMIT, Choices, Found, fold, lower
from harness.grading.sentences import Conclusion, Sentence
from harness.types import Reason

UNUSABLE = (Reason.NO_SINGLE_VALUE, Reason.NOT_AN_OPTION)
_LEADS_TO_A_VALUE = re.compile(r"[^.\n]*(?:[$=]| is| are| equals)")
# After a result, the reply begins to announce it, or to say how it has been improved.
_WORKING_IS_OVER = re.compile(
    r"[^\d\n]{0,40}\n\s*+(?:The final(?: answer(?: is)?)?(?:\W|boxed)*+\Z"
    r"|I(?:'ve)? (?:made (?:a few|some|the following)|added|rephrased)"
    r"|Th(?:e|is) (?:improve|revised|changes))"
)
_SURE_SIGNS = 2  # of lack
_MOST_OF_IT = 0.6  # the share of the question that a review must repeat, to answer it anew


@dataclass(slots=True)
class Attempts:
    """The markers and labels after the last one that holds an answer."""

    unusable: Reason | None = None  # what is wrong with the last
    cut: str | None = None  # the start of the value in which the text breaks off
    heading: int | None = None  # where the text after the last label begins


def from_prose(said: Conclusion, *, doubtful: bool = False, open_ended: bool = False) -> Found:
    return Found(said.value.answer, said.value[1:], True, False, doubtful, open_ended)


@dataclass(slots=True)
class Unmarked:
    reply: Passage
    kind: AnswerKind
    choices: Choices
    attempts: Attempts
    earlier: tuple[Passage, Found] | None  # the last round whose answer still stood

    def read(self) -> Found | Reason:
        reply, kind, attempts = self.reply, self.kind.name, self.attempts
        if stances.echoes(reply, kind):
            return reply.broken or Reason.ECHOED
        if reply.looping and kind != "text":
            return reply.broken or Reason.LOOPING
        start = (kind in ("text", "boolean") and attempts.heading) or reply.start
        said = self.kind.conclude(reply, start, self.choices)
        is_formula = kind == "numeric" and said is not None and numeric.is_in_formula(reply.text, said.value)
        is_sound = not is_formula and attempts.unusable is None and attempts.cut is None
        if said and said.closes and is_sound and not (reply.broken or endings.still_thinking(reply, said)):
            return from_prose(said)
        cut = Reason.CUT_OFF if attempts.cut is not None else None
        if unfinished := reply.broken or cut or endings.stops_short(reply, kind, said):
            if said and not is_formula and self._stands(said):
                return from_prose(said, doubtful=not said.sure)
            return unfinished
        if self.keeps(said):
            return Reason.AFFIRMED
        if self._gives_up(said):
            return Reason.GAVE_UP
        if said is None or self._only_quotes(said):
            return attempts.unusable or (Reason.RETRACTED if stances.finds_fault(reply) else Reason.NO_ANSWER)
        if kind != "text" and stances.disowns(reply, said.value.end) and not said.closes:
            return Reason.RETRACTED
        if attempts.unusable in UNUSABLE and (not said.sure or self._is_step_or_example(said)):
            return attempts.unusable
        has_several = kind == "numeric" and self._is_one_of_several(said)
        return Reason.NO_SINGLE_VALUE if is_formula or has_several else self._guess(said)

    def _is_step_or_example(self, said: Conclusion) -> bool:
        """Where the final line holds no single value, a step before it or an example is none either."""
        heading = self.attempts.heading
        is_step = heading and said.value.end <= heading and not said.stressed
        return bool(is_step) or sentences.supposes(lower(self._sentence(said).text))

    def _is_one_of_several(self, said: Conclusion) -> bool:
        whole, end = self.reply.text, self.reply.end
        is_pair = not said.sure and numeric.is_pair(whole[:end], said.value)
        return is_pair or numeric.is_range(whole, said.value)

    def _guess(self, said: Conclusion) -> Found:
        reply = self.reply
        open_ended = not said.firm and (reply.at_ceiling or (not said.sure and reply.ends_openly))
        # After "my answer is correct", a number that is not set apart may be only a remark.
        remark = (
            self.kind.name in ("numeric", "math")
            and not said.stressed
            and reply.earlier is None
            and stances.keeps(reply, reply.start)
        )
        is_guess = not said.sure or remark or (open_ended and not reply.text.endswith("#"))
        doubtful = is_guess or self._is_contested(said)
        return from_prose(said, doubtful=doubtful, open_ended=open_ended and is_guess)

    def _sentence(self, said: Conclusion) -> Sentence:
        return sentences.sentence_at(self.reply, said.value.start)

    def _is_contested(self, said: Conclusion) -> bool:
        """Whether a result that is only the last value has a rival, or a turn of thought around it."""
        reply = self.reply
        if said.firm or self.kind.name not in ("numeric", "math"):
            return False
        start, sentence = self._sentence(said)
        if sentence.startswith(("However", "But ")) or (not said.stressed and declining.signs_of_lack(reply)):
            return True
        is_sum = "=" in sentence and (said.stressed or self.kind.name == "numeric")
        if is_sum or stances.endorses_anew(sentence) or (said.stressed and self._is_plain(sentence)):
            return False
        before = numerals.given_numbers(reply.text[max(reply.start, start - working.LONG_WORKING) : start])
        rivals = before - numerals.given_numbers(reply.question)
        return bool(rivals) and said.value.answer.lstrip("-") not in before

    def _is_plain(self, sentence: str) -> bool:
        """Whether more than a word or two of the question shows that the sentence gives the result."""
        if "**" in sentence or sentence.count(" ") < 2 or self.reply.cues.concludes.match(lower(sentence)):
            return True
        return sentences.answers(sentence, self.reply.question, _MOST_OF_IT)

    def _gives_up(self, said: Conclusion | None) -> bool:
        """A name, a yes, a letter or a program stands, whatever doubts about other things follow it."""
        kind = self.kind.name
        if said and kind in ("numeric", "math"):
            return declining.gives_up(self.reply, said) or self._lacks_something(said)
        if said is None or not (said.sure or kind == "boolean"):
            return declining.gives_up(self.reply, said)
        if kind == "choice":
            by_letter = self.reply.text[said.value.start : said.value.end] in said.value.answer
            if not (said.firm and by_letter) or declining.rejects_all(self.reply):
                return declining.gives_up(self.reply, said)
            options = choice.options_of(self.reply.question, self.choices)
            return declining.coins_option(self.reply, self.reply.text[: self.reply.end], said.value, options)
        return kind == "text" and declining.opens_declining(self.reply, said)

    def _lacks_something(self, said: Conclusion) -> bool:
        """Whether a working ends on what is missing, and not on its result."""
        sentence = self._sentence(said)
        ends_on_it = said.sure and sentence.end == self.reply.end and (said.stressed or "=" in sentence.text)
        return not (said.firm or ends_on_it) and declining.signs_of_lack(self.reply) >= _SURE_SIGNS

    def _only_quotes(self, said: Conclusion) -> bool:
        """Whether a value is only the question's, or that of an earlier answer which the reply rejects."""
        reply, kind = self.reply, self.kind.name
        if kind not in ("numeric", "math", "choice"):
            return False
        whole = reply.text[reply.start : reply.end].strip()
        if kind != "choice" and "=" in whole:
            return False
        sentence = self._sentence(said).text
        if stances.endorses_anew(sentence):
            return False
        is_old = self.earlier is not None and self.earlier[1].answer == said.value.answer
        reports = stances.speaks_of_earlier(sentence)
        is_mention = is_old and not (said.sure or said.stressed)
        if is_mention and (stances.finds_fault(reply) or declining.signs_of_lack(reply)):
            return True
        if kind == "choice":
            return is_old and (reports or choice.contrasts(sentence)) and stances.finds_fault(reply)
        is_given = said.value.answer in numerals.given_numbers(reply.question)
        if (is_old or is_given or reports) and self.earlier is not None and stances.finds_fault(reply):
            return reports or not (
                said.firm or (is_old and sentences.answers(sentence, reply.question, _MOST_OF_IT))
            )
        return is_given and not (said.sure or said.stressed) and sentence != whole

    def _stands(self, said: Conclusion) -> bool:
        """Whether an unfinished reply had given its answer before it broke off."""
        reply = self.reply
        if said.sure and _WORKING_IS_OVER.match(reply.text, said.value.end, reply.end):
            return True
        # The working is done once its marker has begun to repeat the result.
        begun = reply.text[said.value.end : reply.end].rpartition("####")
        at_marker = said.sure and bool(begun[1]) and said.value.answer.startswith(begun[2].strip())
        if not (said.firm or at_marker) or (self.attempts.cut is not None and said.value.end == reply.end):
            return False
        is_step = self.kind.name in ("numeric", "math") and (
            working.works_on(reply, said.value.end)
            or _LEADS_TO_A_VALUE.fullmatch(reply.text, said.value.end, reply.end)
        )
        return not (is_step or stances.retracts(reply, said.value.end))

    def keeps(self, said: Conclusion | None) -> bool:
        """Whether the reply keeps the earlier answer, and gives none of its own."""
        reply = self.reply
        if not stances.keeps(reply, reply.start) or (
            reply.earlier is None and declining.gives_up(reply, said)
        ):
            return False
        # A review that found a fault may approve of some steps before it comes to a new result.
        reworked = said and said.sure and stances.retracts(reply, reply.start)
        return not (
            said and (self._restates(said) or (reworked and not stances.keeps(reply, said.value.start)))
        )

    def _restates(self, said: Conclusion) -> bool:
        """Whether a review that keeps its answer also gives one, and does not only explain the old one."""
        reply, earlier = self.reply, self.earlier
        if earlier is None or not said.sure:
            is_mention = self.kind.name == "choice" and reply.earlier is not None and not said.firm
            return said.sure and not (is_mention and not choice.endorses(self._sentence(said).text))
        before, answer = earlier
        if self.kind.name == "text":
            given = before.text[slice(*answer.span or (0, 0))]
            first = next(sentences.first_sentences(reply, said.value.start)).text
            differs = not text.rewords(given, reply.text[said.value.start : said.value.end])
            return differs and text.is_short(given) and sentences.answers(first, reply.question)
        if self.kind.name == "choice" and said.value.answer != answer.answer:
            lead = reply.text[max(reply.start, said.value.start - 20) : said.value.start]
            return choice.endorses(lead.rpartition(":")[2].rpartition(". ")[2])
        if self.kind.name not in ("numeric", "math") or said.firm or (answer.doubtful and said.stressed):
            return True
        if said.value.answer == answer.answer:
            return True
        # Any other number is a new answer only if it is no part of the question or of the old working.
        old = numerals.given_numbers(fold(f"{reply.question}\n{before.text[-3 * LINE_LIMIT :]}"))
        review = fold(reply.text[reply.start : reply.end])
        is_brief = len(review) < 300 and answer.answer in numerals.given_numbers(review)
        if said.value.answer in old or is_brief:
            return False
        if "=" in review and self.kind.name == "numeric":
            return said.stressed or not reply.question
        sentence = self._sentence(said).text
        concludes = reply.cues.concludes.match(lower(sentence)) or "**" in sentence
        return bool(concludes) or sentences.answers(sentence, reply.question, _MOST_OF_IT)
