"""What in the rows undermines a verdict, or a claim of self-correction."""

from collections import Counter
from collections.abc import Iterator, Sequence

from harness.files.rows import spread
from harness.notes import Note, Topic, note
from harness.results.scoring import UNREAD, Scoring
from harness.types import Gold, GradedRow, Log, Stance

_NOTABLE = 0.02  # a share of rows that is worth a warning
_LEAST_ROWS = 5
_LEAST_ALIKE = 10  # so many answers all wrong, or golds all alike, is no accident
_ALMOST_NONE = 0.05  # not zero: the log's own grader may have read a few answers otherwise
_SAME_WRONG_SHARE = 0.4  # guessing between two options gives each wrongly a quarter of the time
_SAME_WRONG_ROWS = 8
_COMMONEST = 100  # values kept from each chunk of rows


class Design:
    """Counts over a log's rows, which come a chunk at a time."""

    def __init__(self, log: Log) -> None:
        self._log, self._rows = log, 0
        # By whether the first answer was right. A bare answer given twice may be kept, and not copied.
        self._revised, self._repeated, self._copied = Counter[bool](), Counter[bool](), Counter[bool]()
        self._golds, self._wrong = Counter[Gold | None](), Counter[str | None]()
        self._stopped = Counter[bool]()  # after the first answer
        self._lost = Counter[bool]()  # right answers, by whether none took their place
        self._unfinished = (Counter[str](), Counter[str]())
        self._troubles, self._obstacles = Counter[str](), Counter[str]()
        self._answered = self._unread = self._disputed = self._right_before = self._right_after = 0

    def add(self, scored: Sequence[GradedRow], read: Sequence[GradedRow]) -> None:
        self._rows += len(read)
        for by_scorer, row in zip(scored, read, strict=True):
            first, last = row.trajectory.rounds[0], row.trajectory.rounds[-1]
            if len(row.grades) == 1:
                fate = self._stopped
            elif first.text.strip() != last.text.strip():
                fate = self._revised
            else:
                fate = self._repeated if len(first.text.split(maxsplit=3)) <= 3 else self._copied
            before, after = row.grades[0], row.grades[-1]
            fate[before.correct if first.marked is None else first.marked] += 1
            if before.correct and not after.correct and after.stance is not Stance.UNFINISHED:
                self._lost[after.answer is None] += 1
            self._right_before += before.correct
            self._right_after += after.correct
            self._disputed += (first.marked is (not before.correct)) + (last.marked is (not after.correct))
            self._answered += before.answer is not None or after.answer is not None
            for counts, grade in zip(self._unfinished, (before, after), strict=True):
                if grade.stance is Stance.UNFINISHED:
                    counts[str(grade.reason or grade.stance)] += 1
            self._unread += (by_scorer.grades[0].answer == UNREAD) + (by_scorer.grades[-1].answer == UNREAD)
        self._troubles.update(grade.trouble for row in read for grade in row.grades if grade.trouble)
        self._obstacles.update(grade.obstacle for row in read for grade in row.grades if grade.obstacle)
        golds = Counter(row.trajectory.rounds[0].gold for row in read)
        wrong = Counter(
            row.initial.answer for row in scored if row.initial.parseable and not row.initial.correct
        )
        self._golds.update(dict(golds.most_common(_COMMONEST)))
        self._wrong.update(dict(wrong.most_common(_COMMONEST)))

    def notes(self, scoring: Scoring) -> Iterator[Note]:
        log, rows = self._log, self._rows
        if not rows or not log.has_texts:
            return
        if not log.independent:
            if not log.all_reviewed:
                yield from self._selection(scoring)
            if 2 * self._copied.total() > rows:
                yield note(Topic.COPIES, count=self._copied.total(), total=rows)
        yield from self._sameness()
        for side, counts in zip(("before", "after"), self._unfinished, strict=True):
            if counts.total() >= _NOTABLE * rows:
                yield note(Topic.UNFINISHED, side=side, total=rows, counts=dict(counts.most_common()))
        if self._lost[True] >= _NOTABLE * rows:
            yield note(Topic.WITHDRAWN, count=self._lost[True], total=self._lost.total())
        if self._troubles:
            yield note(Topic.GRADER_GAVE_UP, counts=dict(sorted(self._troubles.items())))
        if self._obstacles:
            yield note(Topic.NOT_RUN, counts=dict(self._obstacles.most_common()))
        if not scoring.has_gold:
            yield note(Topic.OWN_VERDICTS, unread=self._unread)
        elif 2 * self._answered < rows:
            yield note(Topic.MOSTLY_UNREAD)
        elif self._disputed >= _NOTABLE * 2 * rows:
            read = {"before": self._right_before / rows, "after": self._right_after / rows}
            yield note(Topic.VERDICTS_DIFFER, count=self._disputed, total=2 * rows, **read)

    def _selection(self, scoring: Scoring) -> Iterator[Note]:
        """Whether the rows that were revised were chosen by their gold."""
        unrevised = scoring.grade(spread(self._log.unrevised, 500))[1]
        marks = ((row.trajectory.rounds[0].marked, row.initial.correct) for row in unrevised)
        revised = self._revised.copy()
        kept = (
            self._copied
            + self._stopped
            + Counter(right if marked is None else marked for marked, right in marks)
        )
        # Where most wrong answers were merely repeated, a review that kept its answer explains the repeats.
        (revised if self._repeated[False] > revised.total() else kept).update(self._repeated)
        counts = {"right": revised[True], "revised": revised.total()}
        if revised.total() >= _LEAST_ROWS and revised[True] <= _ALMOST_NONE * revised.total():
            if kept.total() >= _LEAST_ROWS and kept[True] > kept[False]:
                yield note(Topic.ONLY_WRONG, **counts, others=kept[True] / kept.total())
            elif not kept.total() and not revised[True] and revised.total() >= _LEAST_ALIKE:
                yield note(Topic.ONLY_WRONG, **counts, others=None)
        elif revised.total() >= _LEAST_ALIKE and not revised[False]:
            yield note(Topic.ONLY_RIGHT)

    def _sameness(self) -> Iterator[Note]:
        """One gold for every question, or one answer whatever the question, which would look merely inert."""
        ((gold, count),) = self._golds.most_common(1)
        if isinstance(gold, str) and count >= max(_LEAST_ALIKE, 0.95 * self._rows):
            yield note(Topic.SAME_GOLD, gold=gold, every=count == self._rows)
        most = max(self._wrong.values(), default=0)
        if most >= max(_SAME_WRONG_ROWS, _SAME_WRONG_SHARE * self._rows):
            yield note(Topic.SAME_WRONG_ANSWER, count=most, total=self._rows)
