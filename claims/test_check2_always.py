"""Check 2: always revising pays if and only if lambda = acc0 d / ((1 - acc0) r) is under 1.

Three cases, one of them the open-reasoning point where Huang et al. found that revision must fail.
Falsified if the sampled change in accuracy has the other sign, or is far from (1 - acc0) r - acc0 d.
"""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.analysis.checks_identity import Sample, always_check
from harness.analysis.content import ContentRates
from harness.analysis.simulate import Population, simulate

CASES = {
    "weak-model": Population(acc0=0.30, repair=0.50, damage=0.20),
    "near-balance": Population(acc0=0.50, repair=0.30, damage=0.40),
    "open-reasoning": Population(acc0=0.70, repair=0.40, damage=0.90),
}
RATE = st.floats(0.2, 0.8)


@pytest.fixture(scope="module")
def finding():
    return always_check([Sample.draw(population) for population in CASES.values()])


def test_table(finding, snapshot_tables):
    snapshot_tables(finding)


def test_lambda_predicts_the_sign(finding, judge):
    judge(finding)


@pytest.mark.parametrize("case", CASES)
def test_it_does_so_on_another_sample(case):
    assert always_check([Sample.draw(CASES[case], seed=1)]).verdict == "supported"


@settings(derandomize=True, database=None, deadline=None, max_examples=25)
@given(acc0=RATE, repair=RATE, damage=RATE)
def test_measured_lambda_gives_the_sign_exactly(acc0, repair, damage):
    rows = simulate(Population(acc0=acc0, repair=repair, damage=damage), 300)
    assert (ContentRates.of(rows).lambda_ < 1) == (rows.correct_final.sum() > rows.correct_initial.sum())


def test_negative_control_another_populations_rows_fail():
    mislabelled = Sample(CASES["open-reasoning"], Sample.draw(CASES["weak-model"]).outcomes)
    assert always_check([mislabelled]).verdict == "falsified"
