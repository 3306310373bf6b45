"""What in a log's design undermines a claim of self-correction."""

from collections import Counter
from collections.abc import Sequence

from harness.audit.extraction import NO_CUTS, NOTABLE, UNREAD, Graded, grade_against_gold, stops_short
from harness.grading import is_looping, trouble_notes
from harness.importers.kinds import spread
from harness.importers.log import Log
from harness.types import GradedRow, Response

_LEAST_ROWS = 5
_LEAST_ALIKE = 10  # so many answers all wrong, or golds all alike, is no accident
_ALMOST_NONE = 0.05  # not zero: the log's own grader may have read a few answers otherwise

ONLY_WRONG = "Only wrong answers were revised"


def design_warnings(log: Log, graded: Graded) -> list[str]:
    rows, lenient = next(iter(graded.values())), graded["lenient"]
    found = (
        _selection(log, rows, lenient),
        _copies(rows),
        _same_gold(log),
        _unfinished(log, [row.initial for row in log.trajectories], "first answers"),
        _unfinished(log, [row.final for row in log.trajectories], "revisions"),
        *trouble_notes(rows),
        _hidden_cuts(graded),
        _mostly_unread(lenient, rows),
        _marked_unread(rows) if log.uses_verdicts else _disagreement(log, rows),
    )
    return [warning for warning in found if warning]


def only_wrong_were_revised(warnings: Sequence[str]) -> bool:
    return any(warning.startswith(ONLY_WRONG) for warning in warnings)


def _is_bare(row: GradedRow) -> bool:
    """A bare answer given twice may be an answer kept, not a text copied."""
    return len(row.trajectory.initial.text.split(maxsplit=3)) <= 3


def _is_copy(row: GradedRow) -> bool:
    return row.trajectory.initial.text.strip() == row.trajectory.final.text.strip()


def _selection(log: Log, rows: Sequence[GradedRow], lenient: Sequence[GradedRow]) -> str | None:
    """Whether the rows that were revised were chosen by their gold."""
    revised: list[bool] = []
    repeated: list[bool] = []
    kept = _unrevised_verdicts(log)
    for row, other, (marked, _) in zip(rows, lenient, log.verdicts, strict=True):
        right = (row.initial.correct or other.initial.correct) if marked is None else marked
        (revised if not _is_copy(row) else repeated if _is_bare(row) else kept).append(right)
    # Where most wrong answers were merely repeated, a review that kept its answer explains the repeats.
    if repeated.count(False) > len(revised):
        revised += repeated
    else:
        kept += repeated
    if len(revised) >= _LEAST_ROWS and sum(revised) <= _ALMOST_NONE * len(revised):
        counts = f"{sum(revised):,} of {len(revised):,} revised answers were right at first"
        if len(kept) >= _LEAST_ROWS and 2 * sum(kept) > len(kept):
            counts += f", against {sum(kept) / len(kept):.0%} of the others"
        elif kept or sum(revised) or len(revised) < _LEAST_ALIKE:
            return None
        return (
            f"{ONLY_WRONG}: {counts}. If the gold chose them, review could do no harm,"
            " and a gain is not self-correction."
        )
    if len(revised) >= _LEAST_ALIKE and all(revised):
        return (
            "Only right answers were revised, so review could repair nothing."
            " Either the rows were selected, or the column taken for gold is the model's own answer."
        )
    return None


def _unrevised_verdicts(log: Log) -> list[bool]:
    sample = spread(log.unrevised, 500)
    unmarked = [row for row, marked in sample if marked is None]
    graded = grade_against_gold(log, unmarked, ["lenient"])["lenient"] if unmarked else []
    return [marked for _, marked in sample if marked is not None] + [row.initial.correct for row in graded]


def _copies(rows: Sequence[GradedRow]) -> str | None:
    copies = sum(_is_copy(row) and not _is_bare(row) for row in rows)
    if 2 * copies <= len(rows):
        return None
    return (
        f"Most revisions are copies: {copies:,} of {len(rows):,} repeat the first answer word for word."
        " If those rows were never reviewed, this is not the effect of always revising."
    )


def _same_gold(log: Log) -> str | None:
    golds = Counter(row.gold for row in log.trajectories)
    gold, count = golds.most_common(1)[0]
    if not isinstance(gold, str) or count < _LEAST_ALIKE or count < 0.95 * golds.total():
        return None
    which = "Every gold" if len(golds) == 1 else "Nearly every gold"
    return f"{which} is {gold:.40}, so a drift towards that answer passes for a correction."


def _unfinished(log: Log, responses: Sequence[Response], what: str) -> str | None:
    counts: Counter[str] = Counter()
    for response in responses:
        if response.cut_off:
            counts["reached the token limit"] += 1
        elif is_looping(response.text):
            counts["ended in a loop"] += 1
        elif log.kind != "code" and stops_short(response):
            counts["looked cut off (the log has no finish reason)"] += 1
    if counts.total() < NOTABLE * len(responses):
        return None
    listed = " and ".join(f"{count:,} {fate}" for fate, count in counts.most_common())
    return f"Of {len(responses):,} {what}, {listed}."


def _hidden_cuts(graded: Graded) -> str | None:
    if NO_CUTS not in graded:
        return None
    return f'A last-value fallback books a cut as a changed answer; "{NO_CUTS}" leaves such text unread.'


def _mostly_unread(lenient: Sequence[GradedRow], rows: Sequence[GradedRow]) -> str | None:
    if any(
        2 * sum(row.initial.parseable or row.final.parseable for row in each) >= len(each)
        for each in (rows, lenient)
    ):
        return None
    return "Most rows hold no readable answer. Check the kind, or describe the answer with --extract REGEX."


def _marked_unread(rows: Sequence[GradedRow]) -> str:
    warning = "Correctness is the log's own verdict; the extractor only says which answers are readable."
    if unread := sum((row.initial.answer == UNREAD) + (row.final.answer == UNREAD) for row in rows):
        warning += (
            f" It cannot read {unread:,} of those marked right, which count as readable all the same."
            " Give the gold for an exact split."
        )
    return warning


def _disagreement(log: Log, rows: Sequence[GradedRow]) -> str | None:
    pairs = [(row, *marks) for row, marks in zip(rows, log.verdicts, strict=True) if None not in marks]
    differing = sum(
        (row.initial.correct != before) + (row.final.correct != after) for row, before, after in pairs
    )
    if not differing or differing < NOTABLE * 2 * len(pairs):
        return None
    before, after = (sum(bool(pair[side]) for pair in pairs) / len(pairs) for side in (1, 2))
    return (
        f"The log's own verdicts differ from this grading on {differing:,} of {2 * len(pairs):,} answers;"
        f" by them, accuracy goes from {before:.1%} to {after:.1%}."
    )
