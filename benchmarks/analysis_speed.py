"""CPU time and peak memory of the whole one-cell analysis, with every table and the JSON.

python benchmarks/analysis_speed.py
"""

import resource
import sys
import time

from harness.analysis.cell import CellAnalysis
from harness.analysis.simulate import Population, simulate_cell
from harness.report.cell_json import cell_json
from harness.report.cell_tables import cell_tables
from harness.rules import Rules

FIVE = (0.75, 0.7, 0.65, 0.6, 0.55)
JOBS = [
    (29, 400, FIVE),
    (1, 7_000, FIVE),
    (1, 100_000, FIVE[:1]),
    (1, 1_000_000, FIVE[:1]),
    (1, 1_000_000, FIVE),
]

if __name__ == "__main__":
    for count, n, aurocs in JOBS:
        population = Population(repair=0.2, damage=0.2, unparseable_initial=0.05, aurocs=aurocs)
        cells = [simulate_cell(population, n, seed) for seed in range(count)]
        start = time.process_time()
        for data in cells:
            analysis = CellAnalysis(data, Rules())
            cell_tables(analysis)
            cell_json(analysis)
        seconds = time.process_time() - start
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
            2**20 if sys.platform == "darwin" else 2**10
        )
        print(f"{count} x {n:,} rows, {len(aurocs)} signals: {seconds:.2f} s, peak so far {peak:.0f} MB")
