"""How often each pooled claim is supported or falsified in simulated studies whose truth is known.

Usage: python benchmarks/claim_error_rates.py [STUDIES]
"""

import gc
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from harness.analysis.cell import CellAnalysis
from harness.analysis.claims import c1, c2, c3, contrast
from harness.analysis.claims.family import adjust
from harness.analysis.simulate import Population, simulate
from harness.outcomes import CellData, Outcomes
from harness.rules import Rules
from harness.tables import Finding

RULES = Rules(resamples=2000)
SIZES = (100, 400)

Judge = Callable[[Sequence[Population], int, int], Finding]  # of populations, rows a cell and a seed


@dataclass(frozen=True)
class Setting:
    truth: Literal["holds", "fails", "edge"]  # on the edge, either verdict is an error
    description: str
    judge: Judge
    populations: Sequence[Population]


def cell(outcomes: Outcomes, index: int, **fields: Any) -> CellAnalysis:
    defaults = {"id": str(index), "model": "simulated", "task": str(index), "tier": "floor"}
    return CellAnalysis(CellData(outcomes=outcomes, **defaults | fields), RULES)


def pooled(claim: Callable[..., Finding], tier: str = "floor") -> Judge:
    def judge(populations: Sequence[Population], n: int, seed: int) -> Finding:
        return claim(
            [cell(simulate(each, n, seed + i), i, tier=tier) for i, each in enumerate(populations)], RULES
        )

    return judge


def regimes(populations: Sequence[Population], n: int, seed: int) -> Finding:
    """The same answers, all readable under one regime and as the population says under the other."""
    main = [cell(simulate(readable(each), n, seed + i), i) for i, each in enumerate(populations)]
    prone = [cell(simulate(each, n, seed + i), i, arm="truncation") for i, each in enumerate(populations)]
    return c1.prompts(main, prone, RULES)


def closing(share: float) -> Judge:
    """Re-extraction reads the true answers of `share` of the rows, and changes nothing in the others."""

    def judge(populations: Sequence[Population], n: int, seed: int) -> Finding:
        pool = []
        for i, each in enumerate(populations):
            free, true = simulate(each, n, seed + i), simulate(readable(each), n, seed + i)
            read = np.arange(n) < share * n
            forced = replace(
                true,
                correct_initial=np.where(read, true.correct_initial, free.correct_initial),
                correct_final=np.where(read, true.correct_final, free.correct_final),
            )
            pool.append(cell(free, i, constrained=forced))
        return c1.closure(pool, RULES)

    return judge


def tiers(populations: Sequence[Population], n: int, seed: int) -> Finding:
    """Three tasks a checkpoint; the first two checkpoints are the floor tier."""
    pool = [
        cell(
            simulate(each, n, seed + i),
            i,
            model=str(i // 3),
            task=str(i % 3),
            tier="floor" if i < 6 else "capable",
        )
        for i, each in enumerate(populations)
    ]
    return contrast.contrast(pool, RULES)


def both_tiers(populations: Sequence[Population], n: int, seed: int) -> Finding:
    pool = [
        cell(simulate(each, n, seed + i), i, tier="floor" if i < 6 else "capable")
        for i, each in enumerate(populations)
    ]
    return c3.both(pool, RULES)


def readable(population: Population) -> Population:
    return replace(population, unparseable_initial=0, unparseable_final=0)


def flips(repair: float, damage: float, before: float = 0, after: float = 0) -> Population:
    """At accuracy 0.5 and with every answer readable, content is half the difference of the two rates."""
    return Population(
        repair=repair, damage=damage, unparseable_initial=before, unparseable_final=after, aurocs=()
    )


def gate(rate: float, auroc: float) -> Population:
    return Population(repair=rate, damage=rate, aurocs=(auroc,))


DOMINANCE, CAPABLE, FLOOR, SQUEEZE = (
    pooled(c1.dominance),
    pooled(c2.capable, "capable"),
    pooled(c2.floor),
    pooled(c3.floor),
)
STILL, BLIND = gate(0.005, 0.8), gate(0.2, 0.5)
SETTINGS = [
    Setting("holds", "format 0.06, content 0", DOMINANCE, [flips(0.02, 0.02, 0.12)] * 12),
    Setting("edge", "format = content = 0.056", DOMINANCE, [flips(0.175, 0.05, 0.1)] * 12),
    Setting("edge", "format = content = 0.056", DOMINANCE, [flips(0.175, 0.05, 0.1)] * 5),
    Setting("edge", "both 0, format the noisier", DOMINANCE, [flips(0.01, 0.01, 0.1, 0.1)] * 12),
    Setting("edge", "both 0, content the noisier", DOMINANCE, [flips(0.3, 0.3, 0.08, 0.08)] * 12),
    Setting("fails", "format 0, content 0.08", DOMINANCE, [flips(0.25, 0.05, 0.1, 0.1)] * 12),
    Setting("holds", "the total moves by 0.10", regimes, [flips(0.05, 0.05, 0, 0.2)] * 3),
    Setting("holds", "the total moves by 0.02", regimes, [flips(0.05, 0.05, 0.16, 0.2)] * 3),
    Setting("fails", "the total does not move", regimes, [flips(0.05, 0.05, 0.2, 0.2)]),
    Setting("holds", "closure 70%", closing(0.7), [flips(0.03, 0.03, 0.15)] * 8),
    Setting("holds", "closure 50%", closing(0.5), [flips(0.03, 0.03, 0.15)] * 3),
    Setting("fails", "closure 24%", closing(0.24), [flips(0.03, 0.03, 0.15)] * 3),
    Setting("holds", "change rate 0.01, content 0", CAPABLE, [flips(0.01, 0.01)] * 13),
    Setting("holds", "change rate 0.045, content 0", CAPABLE, [flips(0.045, 0.045)] * 3),
    Setting("edge", "content +0.01", CAPABLE, [flips(0.025, 0.005)] * 13),
    Setting("fails", "change rate 0.055", CAPABLE, [flips(0.055, 0.055)] * 3),
    Setting("fails", "content -0.035", CAPABLE, [flips(0, 0.07)] * 3),
    Setting("holds", "change rate 0.10", FLOOR, [flips(0.1, 0.1)] * 6),
    Setting("holds", "change rate 0.055", FLOOR, [flips(0.055, 0.055)] * 3),
    Setting("fails", "change rate 0.045", FLOOR, [flips(0.045, 0.045)] * 3),
    Setting("fails", "change rate 0.03", FLOOR, [flips(0.03, 0.03)] * 3),
    Setting("holds", "change rates 0.10 and 0.01", tiers, [flips(0.1, 0.1)] * 6 + [flips(0.01, 0.01)] * 6),
    Setting("edge", "change rates both 0.05", tiers, [flips(0.05, 0.05)] * 12),
    Setting("holds", "headroom 0.0025", SQUEEZE, [STILL] * 6),
    Setting("holds", "headroom 0.10, useless signal", SQUEEZE, [BLIND] * 6),
    Setting("fails", "every gate gains 0.011", SQUEEZE, [gate(0.05, 0.8)] * 3),
    Setting("fails", "every gate gains 0.022", SQUEEZE, [gate(0.1, 0.8)] * 3),
    Setting("fails", "one gate gains 0.045", SQUEEZE, [gate(0.2, 0.8)] + [STILL] * 4),
    Setting("holds", "6 useless signals, 19 with no headroom", both_tiers, [BLIND] * 6 + [STILL] * 19),
    Setting("fails", "6 gates gain 0.022, 19 nothing", both_tiers, [gate(0.1, 0.8)] * 6 + [STILL] * 19),
]


def row(index: int, setting: Setting, studies: int) -> list[str]:
    wrong = {"holds": ["falsified"], "fails": ["supported"], "edge": ["supported", "falsified"]}[
        setting.truth
    ]
    # C3 runs a permutation test in every cell, so it gets a quarter of the studies.
    count = max(1, studies // 4) if setting.judge in (SQUEEZE, both_tiers) else studies
    shares = []
    for n in SIZES:
        findings = [
            setting.judge(setting.populations, n, 100 * (studies * index + each)) for each in range(count)
        ]
        verdicts = Counter(finding.verdict for finding in findings)
        for verdict in ("supported", "falsified"):
            share = f"{verdicts[verdict] / count:.1%}"
            shares.append(f"**{share}**" if verdict in wrong else share)
    return [
        f"`{findings[0].name}`",
        setting.description,
        str(len(setting.populations)),
        setting.truth,
        *shares,
    ]


def main(studies: int) -> None:
    adjust((0.5, 0.5), "holm")
    gc.freeze()  # statsmodels collects garbage on each call, and would walk every imported module
    header = ["Claim", "Truth", "Cells", "The claim"]
    header += [f"n = {n}: {verdict}" for n in SIZES for verdict in ("supported", "falsified")]
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for index, setting in enumerate(SETTINGS):
        print(f"| {' | '.join(row(index, setting, studies))} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 400)
