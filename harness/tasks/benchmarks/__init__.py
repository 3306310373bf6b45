"""The paper's benchmarks, one file each."""

from harness.tasks.benchmarks import (
    arc,
    commonsenseqa,
    gsm8k,
    humaneval,
    math500,
    mbpp,
    mmlu,
    triviaqa,
    truthfulqa,
)

BENCHMARKS = {
    "gsm8k": gsm8k.GSM8K,
    "arc": arc.CHALLENGE,
    "arc-easy": arc.EASY,
    "mmlu": mmlu.MMLU,
    "math": math500.MATH,
    "commonsenseqa": commonsenseqa.COMMONSENSEQA,
    "truthfulqa": truthfulqa.TRUTHFULQA,
    "triviaqa": triviaqa.TRIVIAQA,
    "humaneval": humaneval.HUMANEVAL,
    "mbpp": mbpp.MBPP,
}
