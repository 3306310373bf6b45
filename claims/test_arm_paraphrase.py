"""The paraphrase arm. The review's wording may move the format margins, but leaves content where it was.

Falsified if under any rewording the content margin clearly moves by more than 0.03.
"""

import pytest

from harness.analysis.claims import arms


@pytest.fixture(scope="module")
def paraphrase(pool, arm, rules):
    return arms.paraphrase(pool, arm("paraphrase"), rules)


def test_paraphrase_tables(paraphrase, snapshot_tables):
    snapshot_tables(paraphrase)


def test_wording_leaves_content_fixed(paraphrase, judge):
    judge(paraphrase)
