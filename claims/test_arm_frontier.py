"""Frontier models, reached by an API that may give no logprobs and may stop early.

Only their margins are shown. The arm is exploratory: it states no claim and is never pooled.
"""

from harness.analysis.claims import arms


def test_frontier_tables(arm, snapshot_tables):
    snapshot_tables(arms.frontier(arm("frontier")))
