"""`harness.audit` and `harness.compare`: pairs of runs, whole experiments, the gate and DataFrames."""

import inspect
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support_audit import audit, calfloor, in_items, made_up_rows, refusal, warned, write

import harness
from harness.errors import InputError

ROOT = Path(__file__).parents[1]


def run(right, n=200, form="So.\n#### {}", **columns):
    """The first `right` questions of `n` are answered rightly."""
    return [
        {
            "id": q,
            "question": f"{q} plus 100?",
            "gold": q + 100,
            "response": form.format(q + 100 + (q >= right)),
            **columns,
        }
        for q in range(n)
    ]


def right(result):
    return in_items(result.to_dict())["right"]


def without(rows, *names):
    return [{name: value for name, value in row.items() if name not in names} for row in rows]


def test_dir_lists_the_api():
    assert {"audit", "compare", "grade", "Gate"} <= set(dir(harness))
    assert all(getattr(harness, name) for name in dir(harness))


def test_the_command_a_path_and_a_data_frame_agree(tmp_path):
    path = write(tmp_path / "log.jsonl", made_up_rows())
    assert json.loads(json.dumps(harness.audit(path).to_dict())) == audit(path)
    frame = pd.DataFrame(made_up_rows()).convert_dtypes().set_index("id")
    frame.loc["extra"] = pd.NA
    result = harness.audit(frame)
    assert result.causes == harness.audit(path).causes and result.to_dict()["left_out"] == {"first answer": 1}
    assert list(result.rows["id"][:3]) == ["q0", "q0", "q1"]


def test_cells_of_a_data_frame_may_be_arrays():
    frame = pd.DataFrame(
        {"gold": [1, 2], "response": [np.array(["#### 1", "#### 0"]), np.array(["#### 2"] * 2)]}
    )
    assert right(harness.compare(frame, frame)) == [3, 3]


def test_the_example_in_the_docs(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs" / "examples", tmp_path / "docs" / "examples")
    monkeypatch.chdir(tmp_path)
    exec(
        *re.findall(r"```python\n(.+?)```", (ROOT / "docs" / "audit.md").read_text(), re.DOTALL), found := {}
    )
    result = found["result"]
    assert result.verdict == "format repair" and Path("by-round.pdf").stat().st_size
    assert (
        list(result.table()["accuracy"])
        == list(result.rows.groupby("round")["scored"].mean())
        == [0.51, 0.62]
    )
    causes = ["answers", "unfinished", "scoring"]
    steps = result.rows.groupby("round")[causes].mean()
    assert list(steps.loc[0]) == [0, 0, 0] and steps.loc[1].sum() == pytest.approx(0.11)
    assert list(steps.loc[1]) == pytest.approx(list(result.table().loc[1, causes]))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"gould": "a"}, "gould is no flag"),
        ({"kind": "essay"}, "essay"),
        ({"fail_on": "worse"}, "choose among"),
        ({"by": "task"}, "no such column"),
        ({"join": 3}, "must be a path"),
    ],
)
def test_a_bad_flag(flags, cause):
    with pytest.raises(InputError, match=cause):
        harness.audit(made_up_rows(), **flags)


def test_a_comparison_never_speaks_of_review(tmp_path):
    runs = [
        write(tmp_path / f"{n}.csv", rows)
        for n, rows in enumerate([run(0, 40), run(30, 40, "Well, I sum them.\n#### {}")])
    ]
    status, out, _ = calfloor("compare", *runs, "--all")
    assert status == 0 and "Verdict: real gain" in out and not re.search("(?i)review|revis", out)
    assert audit(*runs)["verdict"] == "confounded gain"


def test_rows_pair_by_question_where_the_ids_are_only_places():
    after = [row | {"id": place} for place, row in enumerate(reversed(run(120)))]
    result = harness.compare(run(100), after).to_dict()
    assert (result["read_as"]["id"], result["flips"]["damaged"], result["warnings"]) == (
        "the question",
        0,
        [],
    )


def test_position_pairs_only_what_the_golds_confirm():
    before, after = (without(run(each), "id", "question") for each in (100, 120))
    assert right(harness.compare(before, after)) == [100, 120]
    with pytest.raises(InputError, match="name the column with --id"):
        harness.compare(before, after[::-1])


def test_one_greedy_answer_pairs_with_each_of_several_samples():
    sampled = [row | {"response": [row["response"]] * 3} for row in run(120)]
    assert right(harness.compare(run(100), sampled)) == [300, 360]


def test_both_runs_in_one_file(tmp_path):
    path = write(tmp_path / "runs.csv", run(120, model="tuned") + run(100, model="base"))
    assert "set --round model" in refusal(path)
    assert right(harness.compare(path, round="model")) == [100, 120]


def test_one_baseline_serves_every_group():
    result = harness.compare(run(100), run(140, model="a") + run(60, model="b"), by="model")
    assert result.verdict == {"a": "real gain", "b": "real harm"} and right(result.groups["b"]) == [100, 60]


def test_two_recordings():
    before, after = (
        next(ROOT.rglob(f"smollm2-{size}_arc_v1.*/manifest.json")).parent for size in ("135m", "360m")
    )
    result = harness.compare(before, after, extract="strict").to_dict()
    own = [harness.audit(each, extract="strict").to_dict() for each in (before, after)]
    assert {each["n"] for each in own} == {result["n"]}
    assert [result["acc_initial"], result["acc_final"]] == [each["acc_final"] for each in own]


@pytest.fixture
def experiment(tmp_path):
    rows = [
        row
        for model, scores in {"<b>small</b>": (20, 20, 10), "large_1": (20, 30, 35)}.items()
        for turn, score in enumerate(scores)
        for seed in (7, 8)
        for row in run(score, 40, f"Turn {turn}.\n#### {{}}", model=model, turn=turn, seed=seed)
    ]
    return write(tmp_path / "experiment.jsonl", rows)


def test_groups_by_round_in_one_table_and_one_figure(experiment, tmp_path):
    result = harness.audit(experiment, by="model", results=tmp_path / "out")
    table = result.table()
    assert list(80 * table["accuracy"]) == [40, 40, 20, 40, 60, 70] and table["answers"].iloc[-1] == 15 / 40
    alone = harness.audit(experiment, where={"model": "large_1", "seed": 7}).table()
    assert table["total_low"].iloc[-1] == pytest.approx(alone["total_low"].iloc[-1])  # a copy adds nothing
    assert r"large\_1" in (tmp_path / "out" / "tables" / "by-round.tex").read_text()
    assert (tmp_path / "out" / "figures" / "by-round.pdf").is_file()
    assert [len(line.get_ydata()) for line in result.plot().axes[0].lines] == [3, 3]
    assert "&lt;b&gt;small" in result._repr_html_() and "<b>" not in result._repr_html_()


def test_rows_of_one_round_that_cannot_be_told_apart(tmp_path):
    rows = run(5, 9, turn=0) * 3 + run(5, 9, turn=1) * 2
    assert "with --sample or --by" in refusal(write(tmp_path / "log.jsonl", rows))


@pytest.mark.parametrize("turn", ["", "n/a", "about 1"])
def test_a_round_that_is_no_number_among_numbers(tmp_path, turn):
    rows = run(5, 9, turn=0) + run(5, 9, turn=1)
    rows[3]["turn"] = turn
    assert f"line 8, turn: '{turn}' names no round" in refusal(write(tmp_path / "log.csv", rows))


def test_many_groups_are_drawn_as_rows():
    rows = [row | {"subject": f"s{row['id'] % 10}"} for row in run(100)]
    assert len(harness.compare(rows, run(120), by="subject").plot().axes[0].get_yticks()) == 10


@pytest.mark.parametrize("surveyed", [20_000, 50])
def test_a_column_that_first_appears_late_counts(monkeypatch, surveyed):
    monkeypatch.setattr("harness.importers.source._SURVEYED_ROWS", surveyed)
    monkeypatch.setattr("harness.importers.source._HELD_ROWS", surveyed // 10)
    rows = [{"gold": n, "y0": "#### -1", "y1": "#### -2"} for n in range(300)]
    rows[250]["y2"] = "#### 250"
    rows[280] |= {"y1": "", "error": "the connection was reset"}
    result = harness.audit(rows)
    assert right(result) == [0, 0, 1] and result.to_dict()["left_out"] == {"reply from the model": 1}


def test_a_log_too_large_to_hold_gives_the_same_result(monkeypatch):
    held = harness.compare(run(100), run(120)[::-1]).to_dict()
    monkeypatch.setattr("harness.importers.log._HELD", 10)
    monkeypatch.setattr("harness.importers.attempts._IN_MEMORY", 100)
    assert harness.compare(run(100), run(120)[::-1]).to_dict() == held


def test_texts_stored_cut_with_no_answer_beside_them_are_named():
    result = harness.compare(
        run(100), [row | {"response": (f"{row['id']} " + "and so on " * 20)[:100]} for row in run(0)]
    )
    assert warned(result.to_dict(), "stored cut to 100 characters. They pass for unfinished")


@pytest.mark.parametrize(
    ("after", "failed_on"),
    [
        (run(100), []),
        (run(140), []),
        (run(60), ["harm", "drop", "unsettled"]),
        (run(100, form="So.\n\\boxed{{{}}}"), ["drop"]),
        (run(96), ["unsettled"]),
        (run(100, finish_reason="length", form="Let me see, first I"), ["drop", "unsettled"]),
    ],
    ids=["the same", "better", "worse", "another format", "perhaps worse", "cut off"],
)
def test_the_gate(tmp_path, after, failed_on):
    runs = write(tmp_path / "before.jsonl", run(100)), write(tmp_path / "after.jsonl", after)
    status, out, _ = calfloor(
        "compare", *runs, "--extract", "strict", "--fail-on", "harm,drop,unsettled", "--json"
    )
    assert (status, json.loads(out)["failed_on"]) == (bool(failed_on), failed_on)


def test_the_gate_corrects_for_many_groups():
    def groups(*scores):
        return [row for task, score in enumerate(scores) for row in run(score, task=task)]

    assert harness.compare(groups(100), groups(93), by="task", fail_on="harm").failed
    assert not harness.compare(groups(*[100] * 10), groups(93, *[100] * 9), by="task", fail_on="harm").failed
    assert harness.compare(groups(100, 100), groups(100), by="task", fail_on="unsettled").failed


def test_the_signatures_can_be_inspected_though_pandas_is_imported_late():
    assert "log" in inspect.signature(harness.audit).parameters
    assert inspect.signature(harness.Audit.plot).return_annotation == "Figure"
