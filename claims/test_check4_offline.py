"""Check 4: offline gating equals brute force.

With a threshold chosen on dev, the holdout accuracy from the gate's mask equals the one from deciding row by
row. Falsified if they differ by 1e-15.
"""

import operator
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.analysis.checks_identity import Sample, offline_check
from harness.analysis.simulate import Population, simulate
from harness.rules import Rules

POPULATION = Population(acc0=0.6, repair=0.35, damage=0.25, aurocs=(0.8,))
QUIRKS = {"ties": {"levels": 5}, "missing": {"missing": 0.2}, "unparseable": {"unparseable_final": 0.1}}


@pytest.fixture(scope="module")
def finding():
    return offline_check(Sample.draw(POPULATION).outcomes, Rules())


def test_table(finding, snapshot_tables):
    snapshot_tables(finding)


def test_offline_gating_equals_brute_force(finding, judge):
    judge(finding)


@pytest.mark.parametrize("quirk", QUIRKS)
def test_it_does_on_awkward_rows(quirk):
    rows = Sample.draw(replace(POPULATION, **QUIRKS[quirk])).outcomes
    assert offline_check(rows, Rules()).verdict == "supported"


@settings(derandomize=True, database=None, deadline=None, max_examples=25)
@given(repair=st.floats(0, 1), damage=st.floats(0, 1), n=st.integers(2, 200))
def test_it_does_for_any_population(repair, damage, n):
    rows = simulate(replace(POPULATION, repair=repair, damage=damage, levels=8), n)
    assert offline_check(rows, Rules()).verdict == "supported"


def test_negative_control_a_gate_that_also_revises_at_the_threshold_fails():
    rows = Sample.draw(replace(POPULATION, levels=5)).outcomes
    assert offline_check(rows, Rules(), revises=operator.le).verdict == "falsified"
