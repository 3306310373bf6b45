"""The cross-family check. Inertia at capable scale is no quirk of one model family.

Falsified if C2's rule for the capable tier is falsified in any family, taken alone.
"""

import pytest

from harness.analysis.claims import arms


@pytest.fixture(scope="module")
def family(pool, rules):
    return arms.cross_family(pool, rules)


def test_family_tables(family, snapshot_tables):
    snapshot_tables(family)


def test_content_is_inert_in_every_family(family, judge):
    judge(family)
