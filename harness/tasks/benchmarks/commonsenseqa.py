"""CommonsenseQA. Talmor, Herzig, Lourie and Berant, 2019, arXiv:1811.00937."""

from harness.tasks.benchmarks import arc
from harness.tasks.hub import Benchmark

COMMONSENSEQA = Benchmark(
    kind="choice",
    repo="tau/commonsense_qa",
    revision="94630fe30dad47192a8546eb75f094926d47e155",
    file="data/validation-00000-of-00001.parquet",  # the test split has no answers
    local="commonsense_qa",
    item=arc.item,  # it has ARC's columns
)
