"""Grader sensitivity. The string grader undercounts math answers before and after review alike.

Accuracy may differ between it and sympy, but the content margin should not.

Falsified if in any math cell the two graders' content margins clearly differ by more than 0.03.
"""

import pytest

from harness.analysis.claims import arms


@pytest.fixture(scope="module")
def graders(pool, rules):
    return arms.graders(pool, rules)


def test_graders_tables(graders, snapshot_tables):
    snapshot_tables(graders)


def test_content_is_the_same_under_both_graders(graders, judge):
    judge(graders)
