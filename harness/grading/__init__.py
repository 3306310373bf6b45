"""Text to answer to verdict: the extractors, one module a kind of answer, and the code sandbox."""

from harness.grading.extractors import EXTRACTORS
from harness.grading.grader import Grader, extract, grade
from harness.grading.loops import is_looping

__all__ = ["EXTRACTORS", "Grader", "extract", "grade", "is_looping"]
