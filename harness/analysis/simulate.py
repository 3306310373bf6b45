"""Seeded trajectories with a known generating process. They validate the instrument and are no model's."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from harness.analysis.floor import separation
from harness.analysis.policy import choose_threshold
from harness.outcomes import CellData, FrozenPolicy, Outcomes, Values
from harness.rules import Rules
from harness.types import SIGNALS

SLOPE = 1.7  # of the logistic curve that spreads a normal score about evenly over 0 to 1


@dataclass(frozen=True, kw_only=True)
class Population:
    """Answers are drawn first. Each is then made unparseable, independently of all else."""

    acc0: float = 0.5
    repair: float = 0.1  # of the wrong answers
    damage: float = 0.1  # of the right answers
    wrong_to_wrong: float = 0.0  # of the wrong answers that are not repaired
    unparseable_initial: float = 0.0
    unparseable_final: float = 0.0
    aurocs: tuple[float, ...] = (0.7,)  # one binormal signal each, named in the order of SIGNALS
    levels: int | None = None  # round each signal to this many values, which makes ties
    missing: float = 0.0  # of each signal's values
    revision_tokens: float = 100.0  # on average


def simulate(population: Population, n: int, seed: int = 0) -> Outcomes:
    """Even rows are dev. `p_norm` is missing where the initial answer is unparseable, as in a real run."""
    rng = np.random.default_rng(seed)
    right = rng.random(n) < population.acc0
    flipped = rng.random(n) < np.where(right, population.damage, population.repair)
    swapped = flipped | (~right & (rng.random(n) < population.wrong_to_wrong))
    parsed_initial = rng.random(n) >= population.unparseable_initial
    parsed_final = rng.random(n) >= population.unparseable_final
    signals = {}
    for name, auroc in zip(SIGNALS, population.aurocs, strict=False):
        score = rng.standard_normal(n) + separation(auroc) * (right - 0.5)
        absent = (rng.random(n) < population.missing) | (~parsed_initial & (name == "p_norm"))
        signals[name] = np.where(absent, np.nan, _as_confidence(score, population.levels))
    return Outcomes(
        list(map(str, range(n))),
        parsed_initial,
        parsed_final,
        correct_initial=right & parsed_initial,
        correct_final=(right ^ flipped) & parsed_final,
        changed=np.where(parsed_initial & parsed_final, swapped, parsed_initial != parsed_final),
        dev=np.arange(n) % 2 == 0,
        signals=signals,
        revision_tokens=rng.poisson(population.revision_tokens, n).astype(float),
    )


def simulate_cell(population: Population, n: int, seed: int = 0, **fields: Any) -> CellData:
    """A sealed cell, as a run would leave it. `fields` set those of CellData, such as `id` and `tier`."""
    outcomes, rules = simulate(population, n, seed), Rules()
    policy = FrozenPolicy(rules.policy_signal, choose_threshold(outcomes.where(outcomes.dev), rules))
    defaults = {"id": f"simulated-{seed}", "model": "simulated", "outcomes": outcomes, "policy": policy}
    return CellData(**{**defaults, **fields})


def _as_confidence(score: Values, levels: int | None) -> Values:
    confidence: Values = 1 / (1 + np.exp(-SLOPE * score))
    return confidence if levels is None else np.minimum(np.floor(confidence * levels), levels - 1) / levels
