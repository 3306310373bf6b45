"""Check 5: an explicit confidence signal dominates the model's implicit choice of when to change its answer.

In every simulated cell the ROC lies above the implicit point, and the gap rises with the gain from gating.
The paper reports rho = 0.99 on a grid that it does not give. Ours is a plain product, and its rho is shown as
it comes out. Falsified if any point is not below the ROC, or the correlation is not positive.
"""

from itertools import product

import pytest

from harness.analysis.checks_floor import dominance_check
from harness.analysis.checks_identity import Sample
from harness.analysis.simulate import Population

ALPHA = 0.05
ACCURACIES = (0.40, 0.55, 0.70)
REPAIR_AND_DAMAGE = ((0.2, 0.2), (0.3, 0.4), (0.4, 0.6))
AUROCS = (0.7, 0.8, 0.9)


def grid(accuracies=ACCURACIES, rates=REPAIR_AND_DAMAGE):
    return [
        Sample.draw(Population(acc0=acc0, repair=r, damage=d, wrong_to_wrong=0.1, aurocs=(auroc,)), seed=seed)
        for seed, (acc0, (r, d), auroc) in enumerate(product(accuracies, rates, AUROCS))
    ]


@pytest.fixture(scope="module")
def finding():
    return dominance_check(grid(), ALPHA)


def test_table(finding, snapshot_tables):
    snapshot_tables(finding)


def test_explicit_dominates_implicit(finding, judge):
    judge(finding)


@pytest.mark.parametrize("rates", [(0.6, 0.05), (0.8, 0.2)], ids=["careful", "eager"])
def test_negative_control_a_model_that_knows_when_to_change_fails(rates):
    assert dominance_check(grid(accuracies=(0.7,), rates=(rates,)), ALPHA).verdict == "falsified"
