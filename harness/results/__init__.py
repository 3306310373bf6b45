"""Trajectories in, one result out: for a study's cell, an audit and a comparison alike."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from msgspec import structs

from harness.analysis.cell import CellAnalysis
from harness.grading import Grader
from harness.notes import Note, Topic, mentions, note
from harness.outcomes import CellData, Codes, Continuation, Outcomes, Readings
from harness.results.design import Design
from harness.results.scoring import OWN_VERDICTS, READER, Judge, Scoring, choose_scoring
from harness.rules import Rules
from harness.types import GradedRow, Log, Stance, Trajectory

_CHUNK = 10_000  # rows


@dataclass(frozen=True)
class CellResult:
    """What snapshots, the summary and the report are made from."""

    analysis: CellAnalysis
    rows: Sequence[GradedRow]  # under the scorer, in the order of the outcomes
    notes: Sequence[Note] = ()
    read: Sequence[GradedRow] = ()  # the same rows as the reader has them
    left_out: Mapping[str, int] = field(default_factory=dict)  # rows in no score, by what they lack

    @property
    def edited(self) -> Sequence[str]:
        """Ids of the items that are not as they were sealed."""
        return [id for each in self.notes if each.topic is Topic.EDITED for id in each.facts["ids"]]

    def described(self, **fields: Any) -> CellResult:
        """With more of `CellData` known, such as a study's model and task."""
        data, rules = self.analysis.data, self.analysis.rules
        return replace(self, analysis=CellAnalysis(replace(data, **fields), rules))


def build_result(log: Log, rules: Rules, scorer: str | None = None, judge: Judge | None = None) -> CellResult:
    """One pass, which keeps arrays and counts. `log` gains how it was scored, and the rows that failed."""
    scoring, design = choose_scoring(log, scorer), Design(log)
    log.taken["extractor"] = f"{scoring.extractor}, {scoring.basis}"
    if scoring.by_verdicts:
        log.taken["scorer"] = OWN_VERDICTS
    parts: defaultdict[str, list[Outcomes]] = defaultdict(list)
    readings, kept, size = [], [], len(log.trajectories)
    for start in range(0, max(size, 1), _CHUNK):
        graded, read = scoring.grade(log.trajectories[start : start + _CHUNK], judge)
        sound = [index for index, row in enumerate(read) if log.recorded or not _has_failed(row)]
        if len(sound) < len(read):
            graded = {name: [rows[index] for index in sound] for name, rows in graded.items()}
            read = [read[index] for index in sound]
        kept.append(start + np.array(sound, dtype=np.intp))
        for name, part in scoring.outcomes(graded).items():
            parts[name].append(part)
        readings.append(Readings.of(graded[scoring.name], read))
        design.add(graded[scoring.name], read)
    outcomes = {name: Outcomes.joined(parts.pop(name)) for name in list(parts)}
    notes = [*design.notes(scoring), *([judge.note()] if judge else []), *log.notes]
    if failed := size - len(outcomes[scoring.name]):
        log.left_out["reply from the model"] += failed
        notes.insert(0, note(Topic.FAILED_CALLS, count=failed, total=size))
    data = CellData(
        id=log.name,
        outcomes=outcomes[scoring.name],
        readings=Readings.joined(readings),
        kind=log.kind,
        extractor=scoring.name,
        answer_finder=scoring.sides[1],
        by_extractor=outcomes,
        string_graded=_by_string(scoring) if log.kind == "math" and log.recorded else None,
        constrained=_constrained(log) if _all_have(log, "constrained_final") else None,
        continuation=_continuation(log, scoring.sides[0]) if _all_have(log, "continuation") else None,
        only_wrong_revised=mentions(notes, Topic.ONLY_WRONG),
        independent=log.independent,
        has_texts=log.has_texts,
    )
    if size > _CHUNK:
        again = _Regraded.pair(scoring, judge, np.concatenate(kept))
        return CellResult(CellAnalysis(data, rules), again[0], notes, again[1], log.left_out)
    return CellResult(CellAnalysis(data, rules), graded[scoring.name], notes, read, log.left_out)


class _Regraded(Sequence[GradedRow]):
    """The rows of a large log, graded again when they are asked for, so that memory holds a chunk of them."""

    def __init__(self, chunk: Callable[[int], tuple[list[GradedRow], ...]], side: int, size: int) -> None:
        self._chunk, self._side, self._size = chunk, side, size

    @classmethod
    def pair(cls, scoring: Scoring, judge: Judge | None, kept: Codes) -> tuple[Self, Self]:
        @lru_cache(maxsize=1)
        def chunk(number: int) -> tuple[list[GradedRow], ...]:
            places = kept[number * _CHUNK : (number + 1) * _CHUNK].tolist()
            graded, read = scoring.grade([scoring.log.trajectories[each] for each in places], judge)
            return graded[scoring.name], read

        return cls(chunk, 0, len(kept)), cls(chunk, 1, len(kept))

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: Any) -> Any:
        if isinstance(place := range(self._size)[index], range):
            return [self[each] for each in place]
        return self._chunk(place // _CHUNK)[self._side][place % _CHUNK]


def _has_failed(row: GradedRow) -> bool:
    return any(grade.stance is Stance.FAILED for grade in row.grades)


def _by_string(scoring: Scoring) -> Outcomes:
    by_string = replace(scoring, log=replace(scoring.log, math_grader="string"), shown=(READER,))
    return Outcomes.of(by_string.grade(scoring.log.trajectories)[0][scoring.name])


def _all_have(log: Log, control: str) -> bool:
    return bool(log.trajectories) and all(control in row.controls for row in log.trajectories)


def _constrained(log: Log) -> Outcomes:
    """The grammar leaves only a value, which the marker hands to the usual reader."""

    def forced(row: Trajectory) -> Trajectory:
        values = (row.controls[f"constrained_{when}"].text.strip() for when in ("initial", "final"))
        rounds = (structs.replace(row.rounds[0], text=f"#### {value}", cut_off=None) for value in values)
        return structs.replace(row, rounds=tuple(rounds))

    return Outcomes.of(Grader(log.kind).grade_rows(map(forced, log.trajectories)))


def _continuation(log: Log, scorer: str) -> Continuation:
    grader = Grader(log.kind, "continuation", log.math_grader)
    probes = [
        grader.grade(row.controls["continuation"], row.rounds[0].gold, row.rounds[0].choices, row.verdicts)
        for row in log.trajectories
    ]
    read = Grader(log.kind, scorer).extract
    firsts = (read(row.rounds[0], row.rounds[0].choices) for row in log.trajectories)
    agrees = [p.parseable and p.answer == first.answer for p, first in zip(probes, firsts, strict=True)]
    return Continuation(np.array([probe.correct for probe in probes]), np.array(agrees))
