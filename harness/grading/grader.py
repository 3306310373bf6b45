"""Response and gold in, verdict out."""

from collections.abc import Iterable, Sequence
from typing import Literal

from harness.errors import InputError, NotRecorded
from harness.grading.extractors import resolve_extractor
from harness.grading.gold import accepted_answers
from harness.grading.kinds import answer_kind
from harness.grading.reply import Reply
from harness.types import Extraction, Grade, GradedRow, Kind, Reason, Response, Trajectory


class Grader:
    def __init__(
        self, kind: Kind, extractor: str = "strict", math_grader: Literal["sympy", "string"] = "sympy"
    ) -> None:
        self.kind = kind
        self.extractor = extractor
        self.math_grader = math_grader
        self._kind = answer_kind(kind)
        self._extract = resolve_extractor(extractor)

    def extract(self, response: Response, choices: Sequence[str] = ()) -> Extraction:
        found = self._extract(Reply(response.text, response.cut_off), self._kind, tuple(choices))
        if isinstance(found, Reason):
            return Extraction(None, found)
        return Extraction(found.answer, None, found.span, found.fallback)

    def grade(
        self,
        response: Response,
        gold: object,
        choices: Sequence[str] = (),
        verdicts: dict[str, str] | None = None,
    ) -> Grade:
        if gold is None:
            raise NotRecorded("no gold answer is recorded for this item")
        accepted = accepted_answers(gold, self.kind, tuple(choices))
        found = self.extract(response, choices)
        return Grade(found.answer, found.reason, found.span, found.fallback, found.answer in accepted)

    def grade_rows(self, trajectories: Iterable[Trajectory]) -> list[GradedRow]:
        return [
            GradedRow(
                row,
                *(self.grade(each, row.gold, row.choices, row.verdicts) for each in (row.initial, row.final)),
            )
            for row in trajectories
        ]


def extract(
    text: str,
    kind: Kind,
    choices: Sequence[str] = (),
    *,
    extractor: str = "strict",
    cut_off: bool | None = None,
) -> Extraction:
    return Grader(kind, extractor).extract(Response(text, cut_off), choices)


def grade(
    response: str,
    gold: object,
    kind: Kind,
    choices: Sequence[str] | None = None,
    *,
    extractor: str = "strict",
    cut_off: bool | None = None,
) -> Grade:
    if not isinstance(response, str):
        raise InputError(f"the response must be text, not {type(response).__name__}")
    return Grader(kind, extractor).grade(Response(response, cut_off), gold, choices or ())
