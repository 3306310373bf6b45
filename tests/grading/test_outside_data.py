"""The graders against other people's labels, reference solutions and logs."""

import gzip
import json
from collections import Counter

import pytest
from support_audit import two_rounds

from harness.grading import Grader, grade, is_looping
from harness.tasks import resolve_task
from harness.tasks.base import TaskSpec
from harness.types import Response

NUMBER = r"(-?\d+(?:\.\d+)?)"


def load(path):
    raw = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [json.loads(line) for line in raw.splitlines()] if ".jsonl" in path.name else json.loads(raw)


@pytest.mark.parametrize("extractor", ["lenient", "strict"])
def test_every_label_of_the_gsm8k_model_solutions_is_reproduced(shared, extractor):
    marker = {"lenient": "\nA: ", "strict": "\n#### "}[extractor]
    agreements = [
        grade(
            solution["solution"].replace("\nA: ", marker),
            row["ground_truth"].rpartition("A: ")[2],
            "numeric",
            extractor=extractor,
        ).correct
        == solution["is_correct"]
        for row in load(shared / "grading/gsm8k_model_solutions.jsonl.gz")
        for solution in row.values()
        if isinstance(solution, dict)
    ]
    assert Counter(agreements) == {True: 4 * 1319}


def test_every_math_gold_equals_itself(shared):
    golds = [row["answer"] for row in load(shared / "datasets/math500.jsonl.gz")]
    assert len(golds) == 500
    for grader in (Grader("math"), Grader("math", math_grader="string")):
        for form in ("So $\\boxed{{{}}}$.", "#### {}", "#### ${}$"):
            assert [
                gold for gold in golds if not grader.grade(Response(form.format(gold)), gold).correct
            ] == []


@pytest.mark.parametrize(
    ("task", "solution", "count"), [("humaneval", "canonical_solution", 164), ("mbpp", "code", 500)]
)
def test_every_reference_solution_passes_in_the_sandbox(shared, task, solution, count):
    items = resolve_task(task, TaskSpec(), shared).load()
    replies = [
        Response(f"```python\n{row[solution]}\n```") for row in load(shared / f"datasets/{task}.jsonl.gz")
    ]
    rows = [two_rounds(item.id, reply, reply, item.gold) for item, reply in zip(items, replies, strict=True)]
    assert len(rows) == count
    assert [row.trajectory.id for row in Grader("code").grade_rows(rows) if not row.final.correct] == []


def test_agreement_with_evouna_is_as_documented(shared):
    rows = [row for row in load(shared / "grading/evouna_triviaqa.json.gz") if not row["improper"]]

    def errors(system, marker, extractor):
        verdicts = Counter(
            (
                grade(
                    marker + row[f"answer_{system}"],
                    row["golden_answer"].split("/"),
                    "text",
                    extractor=extractor,
                ).correct,
                row[f"judge_{system}"],
            )
            for row in rows
        )
        return verdicts[True, False], verdicts[False, True]

    assert len(rows) == 1938
    found = {
        system: errors(system, "", "lenient") for system in ("fid", "gpt35", "chatgpt", "gpt4", "newbing")
    }
    assert errors("fid", "#### ", "strict") == (3, 171)
    assert list(found.values()) == [(3, 132), (1, 113), (2, 118), (9, 126), (17, 124)]


def test_the_reader_on_real_responses_with_no_marker(shared):
    rows = load(shared / "grading/unmarked_responses.jsonl.gz")
    outcomes = Counter()
    for row in rows:
        gold = row["answer"] or {"choice": "A", "boolean": "yes", "numeric": "0"}[row["kind"]]
        context = {name: row[name] for name in ("question", "previous", "cut_off")}
        read = grade(row["response"], gold, row["kind"], row["choices"], extractor="lenient", **context)
        outcomes[row["answer"] is not None, read.correct if row["answer"] else not read.parseable] += 1
    assert outcomes[True, True] + outcomes[False, True] >= 0.97 * len(rows)
    assert outcomes[False, False] <= 0.05 * (outcomes[False, False] + outcomes[False, True])


def test_loops_are_found_in_revisions_and_seldom_in_first_answers(shared):
    rows = load(shared / "logs/second-thoughts/llama_gsm8k_s1.json.gz")["results"]
    assert [sum(is_looping(row[turn]) for row in rows) for turn in ("y0", "y1")] == [11, 223]


def second_thoughts(logs):
    golds = {row["id"]: row["answer"] for row in load(logs / "second-thoughts/gsm8k_test.json")}
    rows = load(logs / "second-thoughts/mistral_gsm8k_s1.json.gz")["results"]
    return [(row["y0"], row["y1"], golds[row["id"]]) for row in rows]


def peer_review(logs):
    rows = load(logs / "peer-review/SVAMP_self_correction_500_1113.json.gz")
    return [(*(row["agent_contexts"][0][turn]["content"] for turn in (1, 5)), row["answer"]) for row in rows]


def self_refine(logs):
    rows = load(next((logs / "self-refine").glob("claude_gsm8k*")))
    return [(row["extra"]["all_outputs"][0]["text"], row["output"], row["extra"]["gold"]) for row in rows]


@pytest.mark.parametrize(
    ("log", "pattern", "counts", "margins"),
    [
        (second_thoughts, rf"####\s*\$?{NUMBER}", (215, 1, 285, 818), (-1, 0, -163)),
        (peer_review, rf"\\boxed\{{{NUMBER}\}}", (427, 12, 49, 12), (25, 7, -32)),
        (self_refine, rf"^\s*{NUMBER}\s*$", (27, 161, 0, 12), (0, 157, 0)),
    ],
)
def test_regexes_reproduce_independent_counts(shared, log, pattern, counts, margins):
    rows, gains = Counter(), Counter()
    grader = Grader("numeric", pattern)
    for initial, final, gold in log(shared / "logs"):
        before, after = (grader.grade(Response(text), gold) for text in (initial, final))
        rows[before.parseable, after.parseable] += 1
        gains[before.parseable, after.parseable] += after.correct - before.correct
    groups = [(True, True), (False, True), (True, False), (False, False)]
    assert tuple(rows[group] for group in groups) == counts
    assert tuple(gains[group] for group in groups[:3]) == margins
