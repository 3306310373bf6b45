"""Signal D, the agreement of sampled answers, beside the other confidence signals.

It is opt-in, for it costs several more answers an item. The arm states no claim.
"""

from harness.analysis.claims import arms


def test_self_consistency_tables(pool, snapshot_tables):
    snapshot_tables(arms.self_consistency(pool))
