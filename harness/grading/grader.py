"""Response and gold in, verdict out."""

import gc
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import product

from msgspec.structs import replace

from harness.errors import InputError, NotRecorded
from harness.grading import text
from harness.grading.denials import offers_nothing
from harness.grading.extractors import BUILT_IN, Extractor, resolve_extractor
from harness.grading.gold import accepted_answers
from harness.grading.kinds import MULTI_SELECT, AnswerKind, answer_kind
from harness.grading.naming import may_mean, names
from harness.grading.passage import Passage
from harness.grading.reading import LINE_LIMIT, Choices, Found
from harness.grading.verdicts import verdict, with_verdict
from harness.types import (
    Extraction,
    Grade,
    GradedRow,
    Kind,
    MathGrader,
    Reason,
    Response,
    Round,
    Stance,
    Trajectory,
)

READER = "lenient"

_UNPARSEABLE = {reason: Grade(None, reason) for reason in Reason}
_STANCES = {Reason.FAILED_CALL: Stance.FAILED} | dict.fromkeys(
    (
        *(Reason.EMPTY, Reason.CUT_OFF, Reason.LOOPING, Reason.UNCLOSED_THINKING),
        *(Reason.ECHOED, Reason.PLACEHOLDER, Reason.UNRUN_CODE),
    ),
    Stance.UNFINISHED,
)
# A careful person might find an answer where the reader gives one of these.
_UNSURE = (Reason.NO_ANSWER, Reason.AFFIRMED, Reason.NO_SINGLE_VALUE, Reason.RETRACTED)
_MOST_SANDBOXES = 8


class Grader:
    """Reads and judges one kind of answer under one extractor. `markers` are a user's own, for the reader."""

    def __init__(
        self,
        kind: Kind,
        extractor: str = "strict",
        math_grader: MathGrader = "sympy",
        graded: bool = True,
        markers: Iterable[str] = (),
    ) -> None:
        if math_grader not in ("sympy", "string"):
            raise InputError(f"unknown math grader {math_grader!r}: use sympy or string")
        self.kind = kind
        self.extractor = extractor
        self._graded = graded
        self._kind = answer_kind(kind)
        self._extract = resolve_extractor(extractor)
        self._is_reader = extractor == READER
        self._markers: list[Extractor] = [resolve_extractor(name) for name in markers if name not in BUILT_IN]
        self._keeps_verdicts = kind == "code" or (kind == "math" and math_grader == "sympy")

    def extract(self, response: Response, choices: Sequence[str] = ()) -> Extraction:
        found = self._extract(Passage(response.text, response.cut_off), self._kind, tuple(choices))
        if isinstance(found, Found):
            return Extraction(
                found.answer,
                None,
                found.span,
                found.fallback,
                explicit=found.explicit,
                doubtful=found.doubtful,
                may_be_unfinished=found.may_be_unfinished,
            )
        if not self._is_reader:
            return Extraction(None, found)
        return Extraction(
            None, found, stance=_STANCES.get(found, Stance.WITHDRAWN), doubtful=found in _UNSURE
        )

    def grade(
        self,
        response: Response,
        gold: object,
        choices: Sequence[str] = (),
        verdicts: dict[str, str] | None = None,
        *,
        question: str = "",
        previous: Response | None = None,
    ) -> Grade:
        """`verdicts` is this item's own store of sandbox and sympy verdicts, which is read and filled."""
        key = _Key(self._kind, gold, tuple(choices), {} if verdicts is None else verdicts)
        earlier = None if previous is None else Passage(previous.text, previous.cut_off, question)
        reply = Passage(response.text, response.cut_off, question, earlier)
        replies = [earlier, reply] if earlier and self._is_reader else [reply]
        return self._grade_rounds(replies, [key] * len(replies))[-1]

    def grade_rows(self, trajectories: Iterable[Trajectory]) -> list[GradedRow]:
        return _grade_rows([self], trajectories)[0]

    def _grade_rounds(self, replies: list[Passage], keys: list[_Key]) -> list[Grade]:
        grades: list[Grade] = []
        for index, reply in enumerate(replies):
            key = keys[index]
            found = self._extract(reply, key.kind, key.choices)
            if not self._is_reader:
                grade = self._judge(found, reply, key) if isinstance(found, Found) else _UNPARSEABLE[found]
            elif index and key is keys[index - 1] and _is_repeated(reply, replies[index - 1]):
                grade = grades[-1]
            elif isinstance(found, Found) and not found.doubtful:
                grade = key.grades.get(found) or self._judge(found, reply, key)
                if self.kind == "text" and self._graded and not (found.fallback or grade.correct):
                    grade = self._by_its_words(grade, found, reply, key)
                if grade.reason is Reason.NO_ANSWER:
                    grade = self._unsettled(grade.reason, reply, key, grades[-1] if reply.earlier else None)
            else:
                grade = self._unsettled(found, reply, key, grades[-1] if reply.earlier else None)
            grades.append(grade)
        return grades

    def _by_its_words(self, grade: Grade, found: Found, reply: Passage, key: _Key) -> Grade:
        """A marked text may be a sentence about its answer, or another name that holds it."""
        naming = names(reply, found, key.accepted)
        if naming.correct and text.is_sentence(reply.text[slice(*found.span or (0, 0))]):
            return replace(grade, correct=True)
        return replace(grade, doubtful=True, may_be_right=True) if naming.may_be_right else grade

    def _unsettled(self, found: Found | Reason, reply: Passage, key: _Key, earlier: Grade | None) -> Grade:
        """The reader's grade where it has only a guess, or no answer."""
        if self.kind == "text" and isinstance(found, Reason) and not reply.broken:
            # "Sorry", "Error" and "Correct" are also titles and labels.
            whole = text.normalize(reply.text[reply.start : reply.end][:LINE_LIMIT])
            if whole in key.accepted:
                return self._judge(Found(whole, (reply.start, reply.end), True, explicit=False), reply, key)
        if found is Reason.AFFIRMED and earlier is not None and earlier.stance is not Stance.FAILED:
            stance = Stance.UNFINISHED if earlier.stance is Stance.UNFINISHED else Stance.KEPT
            reason = None if earlier.parseable else found
            return replace(earlier, reason=reason, span=None, fallback=True, explicit=False, stance=stance)
        if isinstance(found, Reason) and found not in _UNSURE:
            return Grade(None, found, stance=_STANCES.get(found, Stance.WITHDRAWN))
        for marker in self._markers:
            if isinstance(marked := marker(reply, key.kind, key.choices), Found):
                return self._judge(marked, reply, key)
        possible = may_mean(reply, key.kind, key.accepted, key.choices)
        if isinstance(found, Found):
            guess = self._judge(found, reply, key)
            return replace(guess, may_be_right=guess.correct or guess.may_be_right or possible)
        return Grade(
            None,
            found,
            stance=Stance.WITHDRAWN,
            doubtful=True,
            may_be_unfinished=reply.ends_openly,
            # A review that says nothing of the answer may mean to keep it.
            may_be_right=possible or (found is Reason.NO_ANSWER and earlier is not None and earlier.correct),
        )

    def _judge(self, found: Found, reply: Passage, key: _Key) -> Grade:
        grade = key.grades.get(found)
        if grade is not None:
            return grade
        answer, span, fallback, explicit, doubtful, may_be_unfinished = found
        correct = may_be_right = False
        if self._graded and not self._keeps_verdicts:
            if key.gold is None:
                raise NotRecorded("the gold answer is not at hand")
            if fallback and self.kind == "text":
                correct, doubtful, may_be_right = names(reply, found, key.accepted)
                if not correct and (reason := offers_nothing(reply, found)):
                    return Grade(
                        None,
                        reason,
                        stance=Stance.WITHDRAWN,
                        doubtful=doubtful,
                        may_be_right=doubtful and may_be_right,
                    )
            else:
                correct = answer in key.accepted
        grade = Grade(
            answer, None, span, fallback, explicit, Stance.ANSWERED, doubtful, may_be_unfinished, correct
        )
        if may_be_right and doubtful:
            grade = replace(grade, may_be_right=True)
        if self._graded and self._keeps_verdicts:
            grade = with_verdict(grade, verdict(self.kind, answer, key.gold, key.verdicts))
        key.grades[found] = grade
        return grade


def _is_repeated(reply: Passage, earlier: Passage) -> bool:
    return reply.text == earlier.text and reply.cut_off == earlier.cut_off


class _Key:
    """What one item's answers are judged by. `kind` shows only whether the gold has several letters."""

    __slots__ = ("accepted", "choices", "gold", "grades", "kind", "verdicts")

    def __init__(self, kind: AnswerKind, gold: object, choices: Choices, verdicts: dict[str, str]) -> None:
        self.gold = gold
        self.choices = choices
        self.verdicts = verdicts
        self.grades: dict[Found, Grade] = {}  # extractors often agree
        self.accepted = (
            () if gold is None or kind.name == "code" else accepted_answers(gold, kind.name, choices)
        )
        several = kind.name == "choice" and any(len(letters) > 1 for letters in self.accepted)
        self.kind = MULTI_SELECT if several else kind


def grade_by_extractors(
    trajectories: Iterable[Trajectory],
    kind: Kind,
    extractors: Iterable[str],
    math_grader: MathGrader = "sympy",
    *,
    independent: bool = False,
    ceiling: Sequence[int | None] | None = None,
    graded: bool = True,
) -> dict[str, list[GradedRow]]:
    """The same rows under each extractor, in one pass that shares their common work.

    `independent` rounds are separate runs, so none has an earlier answer. `ceiling` holds each round's
    `length_ceiling`. Unless `graded`, answers are only read, for a log that has no gold.
    """
    names = list(dict.fromkeys(extractors))
    graders = [Grader(kind, name, math_grader, graded, names) for name in names]
    return dict(zip(names, _grade_rows(graders, trajectories, independent, ceiling or ()), strict=True))


def finds_answers(rounds: Sequence[Round], kind: Kind, extractors: Iterable[str]) -> dict[str, list[bool]]:
    """Whether each extractor finds an answer in each round. They share their work on its text."""
    reading = answer_kind(kind)
    replies = [(Passage(each.text, each.cut_off), tuple(each.choices)) for each in rounds]
    found = {}
    for name in extractors:
        extract = resolve_extractor(name)
        found[name] = [isinstance(extract(reply, reading, choices), Found) for reply, choices in replies]
    return found


def _grade_rows(
    graders: list[Grader],
    trajectories: Iterable[Trajectory],
    independent: bool = False,
    ceiling: Sequence[int | None] = (),
) -> list[list[GradedRow]]:
    if not graders:
        return []
    kind = graders[0]._kind

    def grade_row(row: Trajectory) -> list[GradedRow]:
        first = row.rounds[0]
        keys: list[_Key] = []
        replies: list[Passage] = []
        try:
            for index, each in enumerate(row.rounds):
                shared = index and each.gold == first.gold and each.choices == first.choices
                keys.append(
                    keys[0] if shared else _Key(kind, each.gold, each.choices, {} if index else row.verdicts)
                )
                earlier = replies[-1] if index and not independent else None
                limit = ceiling[index] if index < len(ceiling) else None
                replies.append(Passage(each.text, each.cut_off, row.question, earlier, limit))
            graded = [grader._grade_rounds(replies, keys) for grader in graders]
        except (InputError, NotRecorded) as error:
            raise type(error)(f"item {row.id}: {error}") from None
        if kind.name in ("text", "math"):
            for grades, index in product(graded, range(1, len(row.rounds))):
                if _restates(first.text, row.rounds[index].text, grades[0], grades[index], kind.name):
                    grades[index] = replace(grades[index], answer=grades[0].answer)
        return [GradedRow(row, tuple(grades)) for grades in graded]

    if kind.name == "code":
        with ThreadPoolExecutor(min(_MOST_SANDBOXES, os.cpu_count() or 1)) as pool:
            rows = list(pool.map(grade_row, trajectories))
    else:
        with collector_paused():
            rows = list(map(grade_row, trajectories))
    return [[row[index] for row in rows] for index in range(len(graders))]


@contextmanager
def collector_paused() -> Iterator[None]:
    """Grades form no cycles, and collecting while a million are made costs a fifth of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _restates(first: str, later: str, before: Grade, after: Grade, kind: Kind) -> bool:
    """Whether a revision is the first answer in other words, which is no change of answer."""
    if after.answer is None or before.answer is None or after.answer == before.answer:
        return False
    if after.correct or before.correct:
        return after.correct and before.correct
    if kind != "text" or not (after.fallback and before.span and after.span):
        return False
    return text.rewords(first[slice(*before.span)], later[slice(*after.span)])
