"""The two readings of each response: the scorer's, which gives the accuracies, and the reader's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from msgspec import structs

from harness.errors import InputError
from harness.files.rows import spread
from harness.grading import finds_answers, grade_by_extractors, length_ceiling
from harness.notes import Note
from harness.outcomes import Outcomes
from harness.types import Grade, GradedRow, Log, Round, Stance, Trajectory

READER = "lenient"
OWN_VERDICTS = "the log's verdicts"
UNREAD = "(marked right)"  # the answer of a response that the log calls right and the extractor cannot read

_CONVENTIONS = {"strict": "####", "boxed": "a box", "answer-is": '"the answer is"', "bare": "a bare answer"}
_STRICT_MARKERS = {"code": "code", "math": "#### or a box"}
# Any short sentence would pass for a bare name, and then match no gold.
_OF_KIND = {"code": ["strict"], "text": ["strict", "boxed", "answer-is"]}
_SAMPLE = 1000
_FOLLOWED = 0.5  # of the responses of one side
# Models write these unasked, so they are a log's convention only if nearly every response has them.
_FOLLOWED_UNASKED = {"answer-is": 0.85, "bare": 0.85}
_WORTH_SHOWING = 0.25
_READS_THE_RIGHT = 0.95
_MARKED = 0.95  # of the responses, for the log's verdicts to be its scores

Graded = dict[str, list[GradedRow]]


class Judge(Protocol):
    def __call__(self, rows: list[GradedRow]) -> list[GradedRow]:
        """The reader's rows, with what it could settle of their doubtful grades."""

    def note(self) -> Note:
        """What it has settled so far."""


@dataclass(frozen=True)
class Scoring:
    """How one log is graded. It is decided on a sample, and then holds for every row."""

    log: Log
    sides: tuple[str, str]  # what finds the scorer's answer in round 0, and in the later rounds
    by_verdicts: bool  # the log says what is right, and the extractors only what is readable
    shown: tuple[str, ...]  # further extractors, each taken for the scorer in turn
    ceilings: tuple[int | None, ...]  # the length at which each round's texts were cut off
    has_gold: bool
    drops_failures: bool  # the log stores no text for an answer that it marks wrong
    basis: str

    @property
    def extractor(self) -> str:
        return " / ".join(dict.fromkeys(self.sides))

    @property
    def name(self) -> str:
        return OWN_VERDICTS if self.by_verdicts and self.has_gold else self.extractor

    def grade(self, rows: Sequence[Trajectory], judge: Judge | None = None) -> tuple[Graded, list[GradedRow]]:
        """The rows under each extractor, the scorer first, and as the reader has them."""
        graded = self._graded(rows)
        first, later = (graded[name] for name in self.sides)
        scored = first
        if first is not later:
            scored = [
                GradedRow(a.trajectory, (a.initial, *b.grades[1:])) for a, b in zip(first, later, strict=True)
            ]
        if not self.has_gold:
            read = list(map(_by_its_marks, graded[READER]))
            graded = {name: list(map(_as_marked, each)) for name, each in graded.items()}
            return {self.name: list(map(_as_marked, scored))} | graded, read
        if self.by_verdicts:
            scored = list(map(_as_marked, scored))
        read = (
            graded[READER]
            if scored is graded[READER]
            else list(map(_doubted, graded[READER], scored, strict=True))
        )
        if self.drops_failures:
            read = list(map(_with_unstored_failures, read))
        if judge:
            read = judge(read)
        return {self.name: scored} | graded | {READER: read}, read

    def outcomes(self, graded: Graded) -> dict[str, Outcomes]:
        scored = Outcomes.of(graded[self.name])
        views = {
            name: scored if name == self.name else scored.regraded(rows) for name, rows in graded.items()
        }
        return {name: self._with_changes(name, view) for name, view in views.items()}

    def _with_changes(self, name: str, outcomes: Outcomes) -> Outcomes:
        if self.has_gold and name != OWN_VERDICTS:
            return outcomes
        # The log's verdicts settle whether the answer changed, unless both are wrong.
        before, after = outcomes.correct_initial, outcomes.correct_final
        return replace(outcomes, changed=(before != after) | (outcomes.changed & ~before))

    def _graded(self, rows: Sequence[Trajectory]) -> Graded:
        log, names = self.log, list(dict.fromkeys((*self.sides, *self.shown)))
        try:
            return grade_by_extractors(
                rows,
                log.kind,
                names,
                log.math_grader,
                independent=log.independent,
                ceiling=self.ceilings,
                graded=self.has_gold,
            )
        except InputError as error:
            raise InputError(f"{log.name}: {error}") from None


def choose_scoring(log: Log, given: str | None) -> Scoring:
    """The scorer is the one given, else the log's verdicts, else each run's convention, else the reader."""
    sample = spread(log.trajectories, _SAMPLE)
    rounds = [each for row in sample for each in row.rounds]
    has_gold = not log.uses_verdicts or all(each.gold is not None for each in rounds)
    given = given or next(iter(log.extractors), None)
    is_marked = bool(rounds) and sum(each.marked is not None for each in rounds) >= _MARKED * len(rounds)
    by_verdicts = log.uses_verdicts or (is_marked and given is None)
    shares = _shares_read(log, sample, by_verdicts)
    sides, basis = ((given, given), "as given") if given else _conventions(log, shares)
    shown = [name for name in shares if name == "strict" or max(shares[name]) >= _WORTH_SHOWING]
    by_round = (
        [row.rounds[index].text for row in sample if index < len(row.rounds)]
        for index in range(max((len(row.rounds) for row in sample), default=0))
    )
    wrong = [each.text for row in sample for each in row.rounds[1:] if each.marked is False]
    wrong_at_first = [row.rounds[0].text for row in sample if row.rounds[0].marked is False]
    drops_failures = any(texts and not any(texts) for texts in (wrong_at_first, wrong))
    ceilings = tuple(map(length_ceiling, by_round))
    return Scoring(
        log, sides, by_verdicts, (*log.extractors, *shown, READER), ceilings, has_gold, drops_failures, basis
    )


def _conventions(log: Log, shares: dict[str, tuple[float, float]]) -> tuple[tuple[str, str], str]:
    def best(side: int) -> str:
        followed = [name for name in shares if shares[name][side] >= _FOLLOWED_UNASKED.get(name, _FOLLOWED)]
        return max(followed, key=lambda name: sum(shares[name]), default=READER)

    sides = best(0), best(1)
    if READER in sides and not log.independent:  # one run asks for one convention, and a side may drop it
        sides = (sides[1],) * 2 if sides[0] == READER else (sides[0],) * 2
    if sides == (READER, READER):
        return sides, "since the log keeps to no one answer convention"
    markers = _CONVENTIONS | {"strict": _STRICT_MARKERS.get(log.kind, "####")}
    found = (
        f"{shares[name][side]:.0%} give {markers[name]} {when}"
        for side, (name, when) in enumerate(zip(sides, ("before", "after"), strict=True))
        if name != READER
    )
    return sides, f"since {' and '.join(found)}"


def _shares_read(log: Log, sample: Sequence[Trajectory], by_verdicts: bool) -> dict[str, tuple[float, float]]:
    """Of first and of last responses, by each convention that the log's verdicts could rest on."""
    ends = [each for row in sample for each in (row.rounds[0], row.rounds[-1])]
    names = _OF_KIND.get(log.kind, list(_CONVENTIONS))
    shares = {}
    for name, read in finds_answers(ends, log.kind, names).items():
        of_right = [found for found, each in zip(read, ends, strict=True) if each.marked and by_verdicts]
        if sample and sum(of_right) >= _READS_THE_RIGHT * len(of_right):
            shares[name] = sum(read[::2]) / len(sample), sum(read[1::2]) / len(sample)
    return shares


def _as_marked(row: GradedRow) -> GradedRow:
    """What the log calls right was readable."""

    def marked(grade: Grade, round: Round) -> Grade:
        if round.marked is None or round.marked == grade.correct:
            return grade
        return (
            structs.replace(grade, correct=round.marked) if grade.parseable else Grade(UNREAD, correct=True)
        )

    return GradedRow(row.trajectory, tuple(map(marked, row.grades, row.trajectory.rounds, strict=True)))


def _by_its_marks(row: GradedRow) -> GradedRow:
    """With no gold, an answer is right if the log marked that same answer right in any round."""
    pairs = list(zip(row.grades, row.trajectory.rounds, strict=True))
    accepted = {grade.answer for grade, round in pairs if round.marked and not grade.doubtful} - {None}
    grades: list[Grade] = []
    for grade, round in pairs:
        if grade.stance is Stance.KEPT and grades:
            grades.append(structs.replace(grades[-1], stance=Stance.KEPT))
        elif round.marked or (not round.text and round.cut_off is None):  # some logs store no failed attempt
            grades.append(Grade(grade.answer, span=grade.span, correct=bool(round.marked)))
        else:
            right = grade.answer in accepted and not grade.doubtful
            grades.append(structs.replace(grade, correct=right, doubtful=False))
    return GradedRow(row.trajectory, tuple(grades))


def _with_unstored_failures(row: GradedRow) -> GradedRow:
    pairs = zip(row.grades, row.trajectory.rounds, strict=True)
    unstored = (
        (grade, round.marked is False and not round.text and not round.cut_off) for grade, round in pairs
    )
    return GradedRow(
        row.trajectory, tuple(Grade(None) if is_blank else grade for grade, is_blank in unstored)
    )


def _doubted(read: GradedRow, scored: GradedRow) -> GradedRow:
    """An unmarked answer that the scorer accepts may be right, whatever the reader took it for."""
    if read.grades == scored.grades:
        return read
    grades = list(read.grades)
    for index, (grade, score) in enumerate(zip(read.grades, scored.grades, strict=True)):
        unmarked = grade.stance is Stance.ANSWERED and not grade.explicit
        if score.correct and not grade.correct and (unmarked or grade.doubtful):
            grades[index] = structs.replace(grade, doubtful=True, may_be_right=True)
    return read if tuple(grades) == read.grades else GradedRow(read.trajectory, tuple(grades))
