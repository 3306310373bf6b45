"""Cells with exact counts, for a rule's boundaries, and simulated studies on the paper's grid."""

from dataclasses import replace
from itertools import count, product

import numpy as np

from harness.analysis.cell import CellAnalysis
from harness.analysis.simulate import Population, simulate, simulate_cell
from harness.outcomes import CellData, Outcomes
from harness.rules import Rules

RULES = Rules(resamples=1000)

# Parsed before and after, correct before and after, changed.
ROWS = {
    "repaired": (1, 1, 0, 1, 1),
    "damaged": (1, 1, 1, 0, 1),
    "swapped": (1, 1, 0, 0, 1),
    "recovered": (0, 1, 0, 1, 1),
    "lost": (1, 0, 1, 0, 1),
    "dead": (0, 0, 0, 0, 0),
    "wrong": (1, 1, 0, 0, 0),
    "right": (1, 1, 1, 1, 0),
}
_serial = count()


def outcomes(n=400, signal=None, **counts):
    """Rows in the order given, then rows that stay right. A "perfect" signal is low on every wrong answer."""
    kinds = [kind for kind, times in counts.items() for _ in range(times)]
    flags = (
        np.array([ROWS[kind] for kind in kinds + ["right"] * (n - len(kinds))], dtype=bool).reshape(n, 5).T
    )
    noise = np.random.default_rng(0).random(n)
    confidence = {"perfect": (flags[2] + noise) / 2, "noise": noise, "flat": np.ones(n)}
    signals = {"p_norm": confidence[signal]} if signal else {}
    return Outcomes([str(row) for row in range(n)], *flags, dev=np.arange(n) % 2 == 0, signals=signals)


def cell(n=400, signal=None, **given):
    """`given` holds counts of ROWS and fields of CellData. Each cell has a task of its own by default."""
    counts = {kind: given.pop(kind) for kind in list(given) if kind in ROWS}
    serial = next(_serial)
    defaults = {
        "id": f"c{serial}",
        "model": "m",
        "task": f"t{serial}",
        "outcomes": outcomes(n, signal, **counts),
    }
    return CellAnalysis(CellData(**defaults | given), RULES)


def cells(times, **given):
    return [cell(**given) for _ in range(times)]


SMALL, LARGE = ("qwen-0.8b", "qwen-2b"), ("qwen-4b", "qwen-9b")
GRID = [
    *product(SMALL + LARGE, ("gsm8k", "mmlu", "arc"), ["v1"]),
    *product(LARGE, ("math", "triviaqa", "humaneval", "mbpp"), ["v1"]),
    *product(LARGE[:1], ("commonsenseqa", "truthfulqa"), ["v1"]),
    *product(["gemma-12b"], ("gsm8k", "mmlu", "math"), ["v1"]),
    *product(LARGE[:1], ("gsm8k", "mmlu"), ("v2", "v3")),
]
FORMAT = {"unparseable_initial": 0.18, "unparseable_final": 0.02}
INERT = Population(acc0=0.7, repair=0.01, damage=0.004, **FORMAT)
UNSTABLE = Population(repair=0.03, damage=0.1, wrong_to_wrong=0.12, aurocs=(0.5,), **FORMAT)
CORRECTING = Population(
    repair=0.5, damage=0.2, aurocs=(0.9,), unparseable_initial=0.08, unparseable_final=0.08
)


def study(floor=UNSTABLE, capable=INERT, n=400, seed=0):
    """The paper's 29 cells and two truncation cells, simulated."""
    pool, truncated = [], []
    for index, (model, task, template) in enumerate(GRID):
        population, cell_seed = floor if model in SMALL else capable, 100 * seed + index
        # The same draws with every answer readable: a re-extraction that adds nothing of its own.
        readable = simulate(replace(population, unparseable_initial=0, unparseable_final=0), n, cell_seed)
        fields = {
            "id": f"{model}_{task}_{template}",
            "model": model,
            "task": task,
            "family": model.split("-")[0],
            "tier": "floor" if model in SMALL else "capable",
            "kind": "code" if task in ("humaneval", "mbpp") else "numeric",
            "arm": "main" if template == "v1" else "paraphrase",
        }
        pool.append(
            CellAnalysis(simulate_cell(population, n, cell_seed, constrained=readable, **fields), RULES)
        )
        if index in (0, 6):
            fields |= {"id": f"{model}_{task}_truncation", "arm": "truncation"}
            prone = replace(population, unparseable_final=0.4)
            truncated.append(CellAnalysis(simulate_cell(prone, n, cell_seed, **fields), RULES))
    return pool, truncated
