"""Spots a model that gives one answer whatever the question. Its cell would look merely inert."""

from collections import Counter
from collections.abc import Sequence

from harness.types import GradedRow

_SHARE = 0.4  # guessing between two options gives each wrongly a quarter of the time
_FEWEST = 8


def sameness_notes(rows: Sequence[GradedRow]) -> list[str]:
    wrong = Counter(row.initial.answer for row in rows if row.initial.parseable and not row.initial.correct)
    most = max(wrong.values(), default=0)
    if most < max(_FEWEST, _SHARE * len(rows)):
        return []
    return [
        f"{most:,} of {len(rows):,} first answers are one and the same wrong answer. The model may be copying"
        " the prompt's example, or favouring one option: try another prompt."
    ]
