"""Li et al.'s If-or-Else (IoE) prompting, run as released and split into margins.

Its own extractor gives the headline figures, with ours beside it. The arm states no claim.
"""

from harness.analysis.claims import arms


def test_ioe_tables(arm, snapshot_tables):
    snapshot_tables(arms.ioe(arm("ioe")))
