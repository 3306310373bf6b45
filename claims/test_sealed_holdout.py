"""The sealed holdout.

The gate's threshold is chosen on dev and frozen before the holdout's labels can be read. No verdict may
rest on a row that was changed after that.
"""


def test_cell_holdout_is_as_sealed(pooled_result):
    assert not pooled_result.edited, "these items were edited after sealing; restore the recording"
