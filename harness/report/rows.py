"""The rows behind each figure: all of them as a table, and as many with their texts as a page can hold."""

import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np

from harness.analysis.causes import CAUSES, doubtful_rows, rewritten_rows, steps_by_cause
from harness.analysis.cell import CellAnalysis
from harness.report.row_words import MOVES, STATES, why_unreadable
from harness.results import CellResult
from harness.tables import Table
from harness.types import CodeTests, Gold, Grade, GradedRow, Round, Stance

# The moves that change the score, and the paper's margin that each belongs to.
MARGIN_OF = {
    "wrong-right": "content",
    "right-wrong": "content",
    "unparseable-right": "recover",
    "right-unparseable": "loss",
}

PAGE_BYTES = 16_000_000  # of rows, shared equally among the cells
CELL_ROWS = 5_000
TEXT_LENGTH = 8_000
_LABEL_LENGTH = 200
_MOVED_WEIGHT = 5  # rows kept of a kind that moves a cause, for each one of a kind that does not

Json = dict[str, Any]
Readings = tuple[GradedRow, GradedRow]  # one row, as the scorer has it and as the reader has it


class Traits(NamedTuple):
    """What the tables count of one row. It comes from their arrays, so a filter cannot disagree with them."""

    move: str
    total: int  # what it adds to the score
    steps: tuple[int, ...]  # and to each cause; none in a log of verdicts alone
    doubtful: bool
    rewritten: bool  # the reader finds another answer
    stopped: bool  # a side is unfinished, which need not move a cause
    answer: str  # by the scorer: "changed", "kept" or "unparseable"
    split: str
    reasons: tuple[str, ...] = ()  # why the scorer finds no answer, before and after

    @property
    def causes(self) -> dict[str, int]:
        return {name: step for name, step in zip(CAUSES, self.steps, strict=False) if step}

    @property
    def shown_under(self) -> list[str]:
        """Each choice of the page's first filter that holds this row."""
        steps = self.causes | ({"total": self.total} if self.total else {})
        ways = [f"{name}-{'up' if step > 0 else 'down'}" for name, step in steps.items()]
        flags = [name for name in ("doubtful", "rewritten", "stopped") if getattr(self, name)]
        return ["all", *steps, *ways, *flags, self.move, *filter(None, [MARGIN_OF.get(self.move)])]


@dataclass(frozen=True)
class Rows:
    """What one pass over a cell's rows gathers. A large log is graded again on each pass."""

    counts: Counter[Traits]
    page: Json  # the kinds of row with their full counts, and the rows that the page holds
    table: Table  # with no rows, unless they were asked for

    @cached_property
    def shown(self) -> Counter[str]:
        """How many rows each choice of the page's first filter holds."""
        shown = Counter[str]()
        for traits, count in self.counts.items():
            shown.update(dict.fromkeys(traits.shown_under, count))
        return shown

    @cached_property
    def reasons(self) -> tuple[Counter[str], Counter[str]]:
        """Why answers were unparseable, before and after."""
        sides = Counter[str](), Counter[str]()
        for traits, count in self.counts.items():
            for side, reason in zip(sides, traits.reasons, strict=True):
                side.update({reason: count} if reason else {})
        return sides

    @property
    def count_twice(self) -> int:
        """Rows in which the scorer and the reader move in opposite ways."""
        return sum(count for traits, count in self.counts.items() if 2 in map(abs, traits.steps))


def gather_rows(cell: CellResult, budget: int, *, listed: bool) -> Rows:
    """`budget` is in bytes, for the texts on the page. `listed` asks for the table of all rows."""
    known = _traits(cell.analysis)
    turns, signals = _turns(known), list(cell.analysis.data.outcomes.signals)
    counts, lines, drawn = Counter[Traits](), [], []
    for place, (some, (scored, read)) in enumerate(zip(known, _readings(cell), strict=True)):
        traits = some._replace(reasons=tuple(why_unreadable(scored.at(end), read.at(end)) for end in (0, -1)))
        counts[traits] += 1
        if listed:
            lines.append(_line(traits, (scored, read), signals))
        if place in turns:
            drawn.append((turns[place], place, traits, (scored, read)))
    kinds, held = {traits: index for index, traits in enumerate(counts)}, {}
    for turn, place, traits, readings in sorted(drawn, key=lambda each: each[:2]):
        if turn and budget <= 0:
            break
        held[place] = {"number": place + 1, "kind": kinds[traits], **_row(readings)}
        budget -= len(json.dumps(held[place]))
    page = {"kinds": [_kind(*each) for each in counts.items()], "rows": [held[each] for each in sorted(held)]}
    return Rows(counts, page, Table("Rows", (*_COLUMNS, *signals), lines))


def _readings(cell: CellResult) -> Iterable[Readings]:
    if cell.analysis.data.has_texts:
        return zip(cell.rows, cell.read or cell.rows, strict=True)
    marked = (
        GradedRow(row.trajectory, tuple(Grade("", correct=each.correct) for each in row.grades))
        for row in cell.rows
    )
    return ((row, row) for row in marked)


def _traits(analysis: CellAnalysis) -> list[Traits]:
    outcomes, view = analysis.data.outcomes, analysis.readings.against_first(-1)
    has_texts = analysis.data.has_texts
    unread = 2 if has_texts else 1  # with no text, what is not right is only known to be wrong
    before = np.select([outcomes.correct_initial, outcomes.parsed_initial], [0, 1], unread)
    after = np.select([outcomes.correct_final, outcomes.parsed_final], [0, 1], unread)
    moves, steps = list(MOVES), np.column_stack(steps_by_cause(view))
    answers = np.select([~outcomes.bothok, outcomes.changed], [0, 1], 2)
    columns: list[Any] = [
        [moves[each] for each in (3 * before + after).tolist()],
        steps.sum(axis=1).tolist(),
        map(tuple, steps.tolist()) if has_texts else [()] * len(steps),
        doubtful_rows(view).tolist(),
        rewritten_rows(view).tolist(),
        view.unfinished.any(axis=1).tolist(),
        [("unparseable", "changed", "kept")[each] for each in answers.tolist()],
        ["dev" if each else "holdout" for each in outcomes.dev.tolist()],
    ]
    return list(map(Traits, *columns, strict=True))


def _turns(rows: Sequence[Traits]) -> dict[int, float]:
    """By row, when it joins the page: a seeded sample that begins with one row of each kind."""
    by_kind = defaultdict(list)
    for place, traits in enumerate(rows):
        by_kind[traits].append(place)
    turns = []
    for traits, places in by_kind.items():
        drawn = random.Random(traits.move).sample(places, min(len(places), CELL_ROWS))
        weight = _MOVED_WEIGHT if traits.total or traits.causes or traits.doubtful else 1
        turns += [(rank / weight, place) for rank, place in enumerate(drawn)]
    return {place: turn for turn, place in sorted(turns)[:CELL_ROWS]}


def _state(grade: Grade) -> str:
    if not grade.parseable:
        return "unparseable"
    return "right" if grade.correct else "wrong"


def _outcome(read: Grade) -> str:
    """By the reader."""
    if read.stance in (Stance.UNFINISHED, Stance.WITHDRAWN):
        return str(read.stance)
    return "right" if read.correct else "wrong"


_COLUMNS = (
    *("id", "split", "margin", "gold"),
    *(f"{side} {part}" for side in ("initial", "final") for part in ("answer", "state", "reason")),
    *("cause", *CAUSES, "doubtful"),
    *(f"{side} reader {part}" for side in ("initial", "final") for part in ("answer", "outcome")),
)


def _line(traits: Traits, readings: Readings, signals: Sequence[str]) -> list[str]:
    scored, read = readings
    row = scored.trajectory
    line = [row.name, traits.split, MARGIN_OF.get(traits.move, ""), _gold(row.rounds[0].gold)]
    for grade, reason in zip((scored.initial, scored.final), traits.reasons, strict=True):
        line += [_short(grade.answer or ""), _state(grade), reason]
    steps = list(map(str, traits.steps)) or [""] * len(CAUSES)
    line += [" and ".join(traits.causes), *steps, str(int(traits.doubtful))]
    for grade in (read.initial, read.final):
        line += [_short(grade.answer or ""), _outcome(grade)]
    return line + [repr(float(row.signals[name])) if name in row.signals else "" for name in signals]


def _kind(traits: Traits, count: int) -> Json:
    passes = {
        "show": traits.shown_under,
        "reason": list(filter(None, traits.reasons)),
        "answer": [traits.answer],
        "split": [traits.split],
    }
    shown = {"move": MOVES[traits.move], "causes": traits.causes, "doubtful": traits.doubtful}
    return {"count": count, "passes": passes, **shown}


def _row(readings: Readings) -> Json:
    scored, read = readings
    row = scored.trajectory
    rounds = zip(row.rounds, scored.grades, read.grades, strict=True)
    return {
        "id": _short(row.name),
        "question": _pieces(_posed(row.question, row.rounds[0].choices), None),
        "gold": _gold(row.rounds[0].gold),
        "signals": {name: f"{value:.3g}" for name, value in row.signals.items()},
        "rounds": [_round(*each, first=row.rounds[0]) for each in rounds],
    }


def _posed(question: str, choices: Sequence[str]) -> str:
    """With its options, unless it lists them itself or only their letters are known."""
    are_letters = "".join(choices) == ascii_uppercase[: len(choices)]
    if are_letters or all(each in question.partition("\n")[2] for each in choices):
        return question
    return "\n".join([question, *map("{}. {}".format, ascii_uppercase, choices, strict=False)]).strip()


def _round(round: Round, scored: Grade, read: Grade, *, first: Round) -> Json:
    remarks = {
        "It keeps the earlier answer.": read.stance is Stance.KEPT,
        "Doubtful: it states no clear answer, so this reading is a guess.": read.doubtful,
        "A judge model settled this reading.": read.judged,
        "It hit the token limit.": round.cut_off,
        f"The grader gave up ({scored.trouble}), so it counts as wrong.": scored.trouble,
        f"The program could not run here: {scored.obstacle}.": scored.obstacle,
        f"The gold on this side is {_gold(round.gold)}.": round.gold != first.gold,
        f"Its options: {_short(_posed('', round.choices))}": round.choices != first.choices,
    }
    return {
        "scorer": [_short(scored.answer or ""), STATES[_state(scored)]],
        "reader": [_short(read.answer or ""), _outcome(read)],
        "reason": why_unreadable(scored, read),
        "remarks": [remark for remark, applies in remarks.items() if applies],
        "text": _pieces(round.text, read.span or scored.span),
    }


def _pieces(text: str, span: tuple[int, int] | None) -> list[tuple[str, str]]:
    """Each is its role and its text. A browser counts offsets in UTF-16 units, so it is given none."""
    start, end = span or (len(text), len(text))
    parts = [("", text[:start]), ("answer", text[start:end]), ("", text[end:])]
    if len(text) > TEXT_LENGTH:
        share = TEXT_LENGTH // sum(len(part) > _LABEL_LENGTH for _, part in parts)
        parts = [piece for role, part in parts for piece in _clipped(role, part, share)]
    return [(role, part) for role, part in parts if part]


def _clipped(role: str, text: str, length: int) -> list[tuple[str, str]]:
    """Both ends of a long text, and between them how much is left out."""
    half = length // 2
    gap = ("gap", f"{len(text) - 2 * half:,} characters left out")
    return [(role, text)] if len(text) <= length else [(role, text[:half]), gap, (role, text[-half:])]


def _gold(gold: Gold | None) -> str:
    if isinstance(gold, CodeTests):
        return "passes its tests"
    return _short(" / ".join(gold) if isinstance(gold, tuple) else gold or "")


def _short(text: str) -> str:
    half = _LABEL_LENGTH // 2
    return text if len(text) <= _LABEL_LENGTH else f"{text[:half]} ... {text[-half:]}"
