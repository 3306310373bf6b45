"""A verdict in plain words, and the table of the causes that it rests on."""

from collections.abc import Sequence

from harness.analysis.causes import CAUSES, Causes
from harness.analysis.cell import CellAnalysis
from harness.analysis.intervals import Shift, excludes_zero, within
from harness.analysis.verdict import LEAST_RIGHT, Label, Obstacle, moves
from harness.report.cell_gating import level, points
from harness.tables import UNDEFINED, Table, percent

LABELS: dict[Label, str] = {
    "real gain": "the model gave better answers",
    "real harm": "the model gave worse answers",
    "confounded gain": "answers got better, but only wrong ones were revised, so any retry would gain",
    "format repair": "more responses were finished, or in the form the scorer wants",
    "format loss": "fewer responses were finished, or in the form the scorer wants",
    "mixed": "the answers changed the score, and so did their format",
    "churn": "many answers changed, but gains and losses cancel",
    "inert": "hardly any answer changed, and the score stayed",
    "too little data": "the rows neither show a cause nor rule one out",
    "depends on the reading": "responses whose answer had to be guessed could change the verdict",
    "no verdict": "too few responses are there, finished or right to name a cause",
}
MEANINGS = {
    "answers": "the model answered differently",
    "unfinished": "it finished, or stopped finishing",
    "scoring": "the same answers were read differently",
}
_OBSTACLES: dict[Obstacle, tuple[str, str]] = {
    "no rows": ("No row has a response on both sides.", "See the notes for the rows that were left out."),
    "no texts": (
        "The log holds verdicts and no responses, so the change cannot be split into causes.",
        "Keep the responses' text to see its cause.",
    ),
    "unfinished": (
        "Most rows are unfinished on both sides, so they say little about the answers.",
        "Raise the token budget.",
    ),
    "few right": (
        f"Under {LEAST_RIGHT} answers are right on each side, too few to name a cause.",
        "Use more rows, or check the gold and the kind of answer.",
    ),
}
_NEXT: dict[Label, str] = {
    "real gain": "Report the part that the answers hold.",
    "real harm": "Read the rows that went from right to wrong.",
    "confounded gain": "Revise every row, right ones too, to measure self-correction.",
    "mixed": "Report the causes apart.",
    "churn": "Expect single answers to differ, and the score to stay.",
    "inert": "Treat the two sides as the same.",
    "depends on the reading": "Read the doubtful rows, or let a model settle them with --judge.",
}


def with_interval(shift: Shift | None) -> str:
    return UNDEFINED if shift is None else f"{points(shift.value)} {bounds(shift.interval)}"


def lead(analysis: CellAnalysis) -> list[str]:
    """What happened to the score, which cause holds it and how surely, and what to do next."""
    causes, before, after = analysis.causes, analysis.accuracies[0], analysis.accuracies[-1]
    score = (
        f"The score went from {percent(before)} to {percent(after)} on {causes.total.n:,} rows:"
        f" {_amount(causes.total)}."
    )
    return [score] * bool(causes.total.n) + [reason(analysis), _next_step(analysis)]


def reason(analysis: CellAnalysis) -> str:
    verdict, causes = analysis.verdict, analysis.causes
    if verdict.obstacle:
        return _OBSTACLES[verdict.obstacle][0]
    answers, form = _answers(analysis), _format(analysis)
    match verdict.label:
        case "depends on the reading":
            as_read, *rivals = verdict.candidates
            return (
                f"As read it is {as_read}, with {answers}; but the answer is a guess in {analysis.doubtful:,}"
                f" rows, which could make it {' or '.join(rivals)}."
            )
        case "real gain" | "real harm" | "confounded gain":
            besides = f"; {form} too" if moves(causes.format, analysis.rules) else ""
            return f"{LABELS[verdict.label].capitalize()}, worth {_amount(causes.answers)}{besides}."
        case "format repair" | "format loss":
            alone = causes.answers and within(causes.answers.interval, analysis.rules.inert_margin)
            return f"The {'cause' if alone else 'larger cause'} is format: {form}, against {answers}."
        case "mixed":
            return f"Both kinds of cause are at work: {answers}; and {form}."
        case "too little data":
            return f"No cause is shown or ruled out: {answers}, and {_amount(causes.format)} from format."
    changed = f"{percent(causes.changed)} of answers changed, to no net effect"
    return f"{changed}: {answers}" + (f"; {form}." if _opposed(causes) else ".")


def causes_table(analysis: CellAnalysis) -> Table:
    causes = analysis.causes
    shifts = {name: getattr(causes, name) for name in CAUSES if analysis.data.has_texts}
    rows = [
        [
            name,
            *((points(shift.value), bounds(shift.interval)) if shift else [UNDEFINED] * 2),
            MEANINGS.get(name, ""),
        ]
        for name, shift in (shifts | {"total": causes.total if causes.total.n else None}).items()
    ]
    title = f"Causes of the change, over all {causes.total.n} rows"
    return Table(title, ["cause", "points", level(analysis), "meaning"], rows, cause_notes(analysis))


def cause_notes(analysis: CellAnalysis) -> list[str]:
    notes = []
    least, most = (each.value for each in analysis.causes.had_they_finished)
    if least != most:
        notes.append(
            f"Had every response finished, answers would be {points(least)} at worst"
            f" and {points(most)} at best."
        )
    if analysis.doubtful:
        notes.append(f"Doubtful rows, where an answer had to be guessed: {analysis.doubtful:,}.")
    tokens, answers = analysis.data.outcomes.revision_tokens, analysis.causes.answers
    if tokens is not None and answers:
        gain = analysis.tokens_a_gain
        each = (
            "and gained no answers on balance" if gain is None else f"or {gain:,.0f} for each answer gained"
        )
        chance = "" if gain is None or excludes_zero(answers.interval) else ", if that gain is real"
        notes.append(f"Revising generated {tokens.sum():,.0f} tokens, {each}{chance}.")
    return notes


def rounds_table(analysis: CellAnalysis) -> Table | None:
    if len(analysis.accuracies) < 3:
        return None
    rows = [
        [str(index), percent(accuracy), *cause_cells(causes, analysis.data.has_texts)]
        for index, (accuracy, causes) in enumerate(zip(analysis.accuracies, analysis.rounds, strict=True))
        if index
    ]
    first = percent(analysis.accuracies[0])
    note = f"In points against round 0, at {first}. A row that stopped keeps its answer."
    return Table("Rounds", ["round", "score", "total", *CAUSES], rows, [note])


def comparison_table(pairs: Sequence[CellAnalysis]) -> Table:
    rows = [
        [each.id, str(each.margins.n), *cause_cells(each.causes, each.data.has_texts), each.verdict.label]
        for each in pairs
    ]
    note = "The last answers under two templates, paired by question, in points."
    return Table("Templates compared", ["cell", "n", "total", *CAUSES, "verdict"], rows, [note])


def cause_cells(causes: Causes, is_split: bool) -> list[str]:
    """The total, then each cause, with their intervals."""
    shifts = [causes.total, *(getattr(causes, name) if is_split else None for name in CAUSES)]
    return [with_interval(shift if causes.total.n else None) for shift in shifts]


def bounds(interval: Sequence[float]) -> str:
    """A bound that rounds to zero keeps its sign, which tells whether the interval holds zero."""
    return f"[{100 * interval[0]:+.1f}, {100 * interval[1]:+.1f}]"


def _amount(shift: Shift | None) -> str:
    return UNDEFINED if shift is None else f"{points(shift.value)} points {bounds(shift.interval)}"


def _answers(analysis: CellAnalysis) -> str:
    answers, (least, most) = analysis.causes.answers, analysis.causes.had_they_finished
    if answers is None:
        return "no row finished on both sides, so nothing known of the answers"
    said = f"{_amount(answers)} from changed answers"
    rests_on_who_finished = least.interval[0] <= 0 <= most.interval[1]
    if excludes_zero(answers.interval) and rests_on_who_finished:
        return f"{said} (unsettled: {points(least.value)} to {points(most.value)} had all responses finished)"
    return said


def _format(analysis: CellAnalysis) -> str:
    """The larger of its two causes, and the other where that matters too."""
    causes = analysis.causes
    finished = "more" if causes.unfinished.value > 0 else "fewer"
    parts = [
        (causes.scoring, "from the same answers being scored differently"),
        (causes.unfinished, f"from {finished} responses being finished"),
    ]
    parts.sort(key=lambda part: -abs(part[0].value))
    larger, smaller = (f"{_amount(shift)} {words}" for shift, words in parts)
    if _opposed(causes):
        return f"{larger}, offset by {smaller}"
    return f"{larger} and {smaller}" if moves(parts[1][0], analysis.rules) else larger


def _opposed(causes: Causes) -> bool:
    both = (causes.scoring, causes.unfinished)
    return both[0].value * both[1].value < 0 and all(excludes_zero(each.interval) for each in both)


def _next_step(analysis: CellAnalysis) -> str:
    verdict, causes = analysis.verdict, analysis.causes
    if verdict.obstacle:
        return _OBSTACLES[verdict.obstacle][1]
    if verdict.items_needed:
        return f"At these rates about {verdict.items_needed:,} rows would have an even chance to settle it."
    if verdict.label == "too little data":
        return "More rows alone would not settle it: see the notes."
    if verdict.label in _NEXT:
        return _NEXT[verdict.label]
    if abs(causes.unfinished.value) > abs(causes.scoring.value):
        return (
            "Let both sides finish, with a larger budget or an end to loops, before comparing their answers."
        )
    return "Score both sides with an extractor that reads both, such as lenient, before reporting a change."
