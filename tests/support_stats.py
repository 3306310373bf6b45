"""Cells written out row by row, so that a test's expected values can be worked out on paper."""

import numpy as np

from harness.analysis.cell import CellAnalysis
from harness.outcomes import CellData, Outcomes
from harness.rules import Rules

QUICK = Rules(resamples=500)


def outcomes(signals=None, dev=None, tokens=None, **kinds):
    """Each keyword is a kind of row and its count, in order, such as `wr=3`.

    The two letters are the initial and the final answer: right, wrong, another wrong one (x), or unparseable.
    """
    rows = [kind for kind, times in kinds.items() for _ in range(times)]
    before, after = (np.array([row[stage] for row in rows], dtype=str) for stage in (0, 1))
    return Outcomes(
        list(map(str, range(len(rows)))),
        before != "u",
        after != "u",
        before == "r",
        after == "r",
        before != after,
        np.ones(len(rows), dtype=bool) if dev is None else np.array(dev, dtype=bool),
        {name: np.array(values, dtype=float) for name, values in (signals or {}).items()},
        None if tokens is None else np.array(tokens, dtype=float),
    )


def analyse(rows, rules=QUICK, **fields):
    return CellAnalysis(CellData(id="example", outcomes=rows, **fields), rules)
