"""Check 3: the floor separates the cells where a gate gains delta = 0.01 from those where none does.

Five simulated cells, on both sides of the floor. Falsified if AUROC > AUROC* and max Delta >= delta disagree
on any of them.
"""

from dataclasses import replace

import numpy as np
import pytest

from harness.analysis.checks_floor import floor_check
from harness.analysis.checks_identity import Sample
from harness.analysis.simulate import Population

DELTA = 0.01
GRID = {
    "balanced-good-signal": Population(acc0=0.5, repair=0.20, damage=0.20, aurocs=(0.80,)),
    "risky-good-signal": Population(acc0=0.7, repair=0.40, damage=0.90, aurocs=(0.90,)),
    "risky-weak-signal": Population(acc0=0.7, repair=0.40, damage=0.90, aurocs=(0.65,)),
    "lossy-weak-signal": Population(acc0=0.6, repair=0.30, damage=0.50, aurocs=(0.55,)),
    "nothing-to-repair": Population(acc0=0.8, repair=0.03, damage=0.05, aurocs=(0.95,)),
}


@pytest.fixture(scope="module")
def finding():
    return floor_check([Sample.draw(population) for population in GRID.values()], DELTA)


def test_table(finding, snapshot_tables):
    snapshot_tables(finding)


def test_the_floor_predicts_the_gain(finding, judge):
    judge(finding)


@pytest.mark.parametrize("name", GRID)
def test_one_side_of_the_floor_alone_agrees_but_shows_nothing(name):
    assert floor_check([Sample.draw(GRID[name], seed=1)], DELTA).verdict == "inconclusive"


def test_negative_control_a_signal_that_misses_the_repairable_rows_fails():
    """The floor assumes that r does not depend on confidence. Here AUROC is high and no gate gains."""
    sample = Sample.draw(Population(acc0=0.5, repair=0.10, damage=0.20, aurocs=(0.95,)))
    rows = sample.outcomes
    confidence = np.where(~rows.correct_initial & rows.correct_final, 1.0, rows.signals["p_norm"])
    blind = replace(sample, outcomes=replace(rows, signals={"p_norm": confidence}))
    assert floor_check([blind], DELTA).verdict == "falsified"
