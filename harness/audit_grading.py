"""Which extractors an audit uses, and the log's rows graded under each."""

from collections.abc import Sequence
from dataclasses import replace

from harness.errors import InputError
from harness.grading import Grader
from harness.importers.kinds import spread
from harness.importers.log import Log
from harness.outcomes import Outcomes
from harness.types import Grade, GradedRow, Trajectory

_CONVENTIONS = {"strict": "####", "boxed": "a box", "answer-is": '"the answer is"', "bare": "a bare answer"}
_FOLLOWED = 0.5  # of the first answers or of the revisions
_WORTH_SHOWING = 0.25
UNREAD = "(marked right)"  # the answer of a response that the log calls right and the extractor cannot read

Graded = dict[str, list[GradedRow]]


def choose_extractors(log: Log, given: str | None) -> tuple[list[str], str]:
    """The extractors to try, the headline one first, and why it is the headline."""
    sample = spread(log.trajectories, 1000)
    names = ["strict"] if log.kind == "code" else list(_CONVENTIONS)
    shares = {name: _shares_read(Grader(log.kind, name), sample) for name in names}
    followed = [name for name in names if max(shares[name]) >= _FOLLOWED]
    if given is not None:
        headline, basis = given, f"{given}, as given"
    elif followed:
        headline = max(followed, key=lambda name: sum(shares[name]))
        marker = (
            {"code": "a code block", "math": "#### or a box"}.get(log.kind) if headline == "strict" else None
        )
        before, after = shares[headline]
        basis = (
            f"{headline}: the log follows {marker or _CONVENTIONS[headline]},"
            f" in {before:.0%} of first answers and {after:.0%} of revisions"
        )
    else:
        headline, basis = "lenient", "lenient: no answer convention is followed by half of either round"
    common = [name for name in names if max(shares[name]) >= _WORTH_SHOWING]
    return list(dict.fromkeys([headline, "strict", *common, "lenient"])), basis


def _shares_read(grader: Grader, rows: Sequence[Trajectory]) -> tuple[float, float]:
    before = sum(grader.extract(row.initial, row.choices).answer is not None for row in rows)
    after = sum(grader.extract(row.final, row.choices).answer is not None for row in rows)
    return before / len(rows), after / len(rows)


def grade_log(log: Log, extractors: Sequence[str]) -> Graded:
    if log.uses_verdicts:
        return {name: _as_marked(log, Grader(log.kind, name)) for name in extractors}
    return grade_against_gold(log, log.trajectories, extractors)


def grade_against_gold(log: Log, rows: Sequence[Trajectory], extractors: Sequence[str]) -> Graded:
    graders = {name: Grader(log.kind, name) for name in extractors}
    try:
        return {name: grader.grade_rows(rows) for name, grader in graders.items()}
    except InputError:
        for row in rows:  # only to name the row at fault
            try:
                graders[extractors[0]].grade_rows([row])
            except InputError as error:
                raise InputError(f"{log.name}, id {row.id:.40}: {error}") from None
        raise


def _as_marked(log: Log, grader: Grader) -> list[GradedRow]:
    """The extractor says what is readable, and the log says what is right. What is right was readable."""
    graded = []
    for row, verdicts in zip(log.trajectories, log.verdicts, strict=True):
        grades = []
        for response, correct in zip((row.initial, row.final), verdicts, strict=True):
            found = grader.extract(response, row.choices)
            if correct and found.answer is None:
                grades.append(Grade(UNREAD, fallback=True, correct=True))
            else:
                grades.append(Grade(found.answer, found.reason, found.span, found.fallback, bool(correct)))
        graded.append(GradedRow(row, *grades))
    return graded


def outcomes_of(rows: Sequence[GradedRow], log: Log) -> Outcomes:
    outcomes = Outcomes.of(rows)
    if not log.uses_verdicts:
        return outcomes
    # The log's verdicts settle whether the answer changed, unless both are wrong.
    before, after = outcomes.correct_initial, outcomes.correct_final
    return replace(outcomes, changed=(before != after) | (outcomes.changed & ~before))
