"""Check 1: the per-threshold identity holds to machine precision.

On 5,000 simulated trajectories, at 81 thresholds, helpful - harmful equals (1 - acc0) TPR r - acc0 FPR d.
Falsified if they differ by 1e-12 anywhere.
"""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import decompose
from harness.analysis.checks_identity import Sample, identity_check
from harness.analysis.simulate import Population
from harness.analysis.sweep import Sweep

POPULATION = Population(acc0=0.6, repair=0.35, damage=0.25, aurocs=(0.75,))
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=25)


@pytest.fixture(scope="module")
def finding():
    return identity_check(Sample.draw(POPULATION).outcomes)


def test_table(finding, snapshot_tables):
    snapshot_tables(finding)


def test_the_identity_holds(finding, judge):
    judge(finding)


@pytest.mark.parametrize("quirk", [{"levels": 5}, {"missing": 0.2}], ids=["ties", "missing"])
def test_it_holds_on_awkward_confidence(quirk):
    assert identity_check(Sample.draw(replace(POPULATION, **quirk)).outcomes).verdict == "supported"


@SEEDED
@given(
    st.lists(st.tuples(st.sampled_from([0.0, 0.3, 0.9, np.nan]), st.booleans(), st.booleans()), min_size=1)
)
def test_it_holds_on_any_rows(rows):
    confidence, before, after = map(np.array, zip(*rows, strict=True))
    sweep = Sweep.of(confidence, before, after)
    scored = [np.where(confidence < tau, after, before).mean() - before.mean() for tau in sweep.thresholds]
    assert sweep.identity == pytest.approx(scored, abs=1e-12)


@SEEDED
@given(st.lists(st.tuples(*[st.sampled_from(["unparseable", "wrong", "right"])] * 2), min_size=1))
def test_the_three_margins_add_up_on_any_rows(rows):
    before, after = map(np.array, zip(*rows, strict=True))
    margins = decompose(before != "unparseable", after != "unparseable", before == "right", after == "right")
    change = np.mean(after == "right") - np.mean(before == "right")
    assert margins.content + margins.format_recover + margins.format_loss == pytest.approx(change, abs=1e-12)


def test_negative_control_rates_that_ignore_the_threshold_fail():
    def with_constant_rates(sweep):
        fpr, tpr = sweep.roc
        return (tpr * sweep.n_helpful - fpr * sweep.n_harmful) / sweep.n

    assert identity_check(Sample.draw(POPULATION).outcomes, with_constant_rates).verdict == "falsified"
