"""Check 6: the delta correction blocks the degenerate corner.

At acc0 = 0.74, r = 0.28 and d = 0.96, a binormal signal with AUROC 0.80 crosses lambda, yet its best gate
gains only 0.0025. Falsified unless that gain is positive, under delta = 0.01, and blocked by the floor.
"""

from dataclasses import replace

import pytest

from harness.analysis.checks_floor import corner_check
from harness.analysis.checks_identity import Sample
from harness.analysis.simulate import Population

DELTA = 0.01
CORNER = Population(acc0=0.74, repair=0.28, damage=0.96, aurocs=(0.80,))
ROWS = 50_000  # enough to tell 0.0025 from both 0 and delta


@pytest.fixture(scope="module")
def finding():
    return corner_check(Sample.draw(CORNER, ROWS), DELTA)


def test_table(finding, snapshot_tables):
    snapshot_tables(finding)


def test_the_floor_blocks_the_corner(finding, judge):
    judge(finding)


@pytest.mark.parametrize(
    ("auroc", "delta"), [(0.80, 0.0), (0.92, DELTA)], ids=["no-delta-correction", "signal-above-the-floor"]
)
def test_negative_control_fails(auroc, delta):
    assert corner_check(Sample.draw(replace(CORNER, aurocs=(auroc,)), ROWS), delta).verdict == "falsified"
