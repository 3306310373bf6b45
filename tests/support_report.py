"""Cells with texts, for the report's tests and its benchmark. The rows are simulated."""

from dataclasses import replace

import numpy as np

from harness.analysis.cell import CellAnalysis
from harness.analysis.simulate import Population, simulate
from harness.outcomes import CellData, Outcomes
from harness.results import CellResult, build_result
from harness.rules import Rules
from harness.types import Grade, GradedRow, Log, Reason, Round, Trajectory

RULES = Rules(resamples=200)
MESSY = Population(
    repair=0.2, damage=0.15, unparseable_initial=0.15, unparseable_final=0.1, aurocs=(0.8, 0.6)
)


def reply(answer, before="Working.\n#### ", after=""):
    """A response and its grade, where the gold is 7. With no answer it is cut off."""
    if answer is None:
        return Round(before + after, gold="7"), Grade(None, Reason.CUT_OFF)
    span = (len(before), len(before) + len(answer))
    return Round(before + answer + after, gold="7"), Grade(answer, span=span, correct=answer == "7")


def row(id, initial, final, **fields):
    return GradedRow(Trajectory(id, (initial[0], final[0]), **fields), (initial[1], final[1]))


def result(rows, id="cell", notes=(), **fields):
    return CellResult(CellAnalysis(CellData(id=id, outcomes=Outcomes.of(rows), **fields), RULES), rows, notes)


def simulated(id="cell", n=200, population=MESSY, seed=0, working="Working.", **fields):
    drawn = simulate(population, n, seed)

    def answer(parsed, correct):
        return reply(("7" if correct else "8") if parsed else None, f"{working}\n#### ")

    rows = [
        row(
            f"item-{index}",
            answer(drawn.parsed_initial[index], drawn.correct_initial[index]),
            answer(drawn.parsed_final[index], drawn.correct_final[index]),
            split="dev" if drawn.dev[index] else "holdout",
            signals={name: each[index] for name, each in drawn.signals.items() if not np.isnan(each[index])},
        )
        for index in range(n)
    ]
    return result(rows, id, **fields)


def study(cells, n, working="Working."):
    """Cells of both tiers, with more or less room for a gate."""
    return [
        simulated(
            f"simulated-{seed}_task_v1",
            n,
            replace(
                MESSY,
                repair=0.01 + 0.03 * (seed % 7),
                damage=0.02 + 0.05 * (seed % 5),
                aurocs=(0.7, 0.6, 0.55, 0.5, 0.65),
            ),
            seed,
            working,
            tier="capable" if seed % 4 else "floor",
        )
        for seed in range(cells)
    ]


SUM = "Adding the parts one by one, we get the total."
LOOP = "Let me check the sum once more.\n" * 40
# Both responses, where the gold is 7, and how many rows have them. The reader finds each cause in these.
FATES = {
    (f"{SUM} #### 7", f"{SUM} #### 7"): 30,
    (f"{SUM} #### 8", f"{SUM} #### 7"): 23,
    (f"{SUM} #### 7", f"{SUM} #### 9"): 2,
    (f"{SUM} #### 8", f"{SUM} #### 9"): 3,
    (f"{SUM} #### 7", LOOP): 4,
    (f"{SUM} #### 7", "My answer is correct."): 5,
    (f"{SUM} The answer is 7.", f"{SUM} #### 7"): 6,
    (f"{SUM} #### 7", r"\boxed{\text{Cannot be determined}}"): 1,
    (f"{SUM} #### 7", "There were 3 at one point, 7 at another and 2 by some counts."): 2,
}


def graded(pairs, id="cell", kind="numeric", gold="7", choices=(), scorer="strict", **fields):
    """Texts through the real reader."""
    rows = [
        Trajectory(
            f"q{index}",
            tuple(Round(text, gold=gold, choices=choices) for text in texts),
            question=f"How many apples has farmer {index}?",
        )
        for index, texts in enumerate(pairs)
    ]
    return build_result(Log(id, kind, rows, all_reviewed=True), RULES, scorer).described(**fields)


def varied(id="varied", **fields):
    return graded([texts for texts, count in FATES.items() for _ in range(count)], id, **fields)
