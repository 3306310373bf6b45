"""The audit says when a log's design undermines its claim."""

import pytest
from support_audit import audit, calfloor, is_the_made_up_result, made_up_rows, refusal, warned, write

ROWS = made_up_rows()
PROSE = "She starts with 3 apples and then buys some more of them at the market on the corner. " * 2


@pytest.fixture
def log(tmp_path):
    return lambda rows, name="log.jsonl": write(tmp_path / name, rows)


@pytest.mark.parametrize("unrevised", [None, "copy"])
def test_only_wrong_answers_were_revised(log, unrevised, tmp_path):
    rows = [{"gold": n, "initial": "#### 0", "final": f"#### {n}"} for n in range(10, 40)]
    rows += [{"gold": n, "initial": f"#### {n}", "final": unrevised and f"#### {n}"} for n in range(40, 60)]
    result = audit(log(rows))
    assert warned(result, "0 of 30 revised answers were right at first, against 100%")
    assert result["verdict"] == result["extractors"]["lenient"]["verdict"] == "confounded gain"
    out = calfloor("audit", log(rows), "--all", "--html", tmp_path / "page.html")[1]
    assert out.startswith("Verdict: confounded gain (only wrong answers were revised")
    page = (tmp_path / "page.html").read_text()
    assert ">confounded gain<" in page and "real gain" not in out + page


def test_a_few_repairs_among_bare_answers_are_no_sign_of_selection(log):
    fates = [("1{}", "{}")] * 10 + [("1{}", "1{}")] * 30 + [("{}", "{}")] * 60
    rows = [
        {"gold": n, "initial": initial.format(n), "final": final.format(n)}
        for n, (initial, final) in enumerate(fates, 10)
    ]
    result = audit(log(rows))
    assert (result["verdict"], result["warnings"]) == ("real gain", [])


def test_only_right_answers_were_revised(log):
    rows = [{"gold": n, "initial": f"#### {n}", "final": "#### 0"} for n in range(10, 40)]
    assert warned(audit(log(rows)), "Only right answers")


def test_most_revisions_are_copies_but_a_bare_answer_kept_is_not(log):
    rows = [{"gold": n, "initial": f"{PROSE}#### 12", "final": f"{PROSE}#### 12"} for n in range(10, 20)]
    assert warned(audit(log(rows)), "copies: 10 of 10")
    assert (
        audit(log([{**row, "initial": row["gold"], "final": row["gold"]} for row in rows]))["warnings"] == []
    )


@pytest.mark.parametrize("final", [None, "", " \n"])
def test_rows_with_no_revision_are_left_out_not_lost(log, final):
    result = audit(log([*ROWS, {"id": "x", "gold": "1", "initial": "#### 1", "final": final}]))
    assert is_the_made_up_result(result) and result["left_out"] == {"revision": 1}
    assert warned(result, "no revision: 1 of 17")


def test_no_revision_at_all(log):
    assert "16 have no revision" in refusal(log([{**row, "final": None} for row in ROWS]))


def test_repeated_ids(log):
    result = audit(log([{**row, "prompt": prompt} for row in ROWS for prompt in ("kind", "stern")]))
    assert result["n"] == 32
    assert warned(result, "32 rows have 16 ids") and warned(result, "--by prompt (kind, stern)")


def test_ids_that_do_not_pair(log):
    first = log(
        [{"id": row["id"], "gold": row["gold"], "output": row["initial"]} for row in ROWS[:-2]], "a.csv"
    )
    second = [{"id": row["id"], "output": row["final"]} for row in ROWS[3:]]
    result = audit(first, log(second, "b.csv"))
    assert result["n"] == 11
    assert warned(result, "3 rows of a.csv are not in b.csv") and warned(result, "2 rows of b.csv")
    assert "no id pairs" in refusal(first, log([{**row, "id": "x" + row["id"]} for row in second], "b.csv"))


def test_ids_that_pair_different_questions(log):
    run = log([{**row, "question": row["id"]} for row in ROWS])
    shifted = [{"id": row["id"], "question": "q0", "confidence": 1} for row in ROWS]
    assert warned(audit(run, "--join", log(shifted, "sure.csv")), "15 of 16 paired rows differ in question")


def test_two_golds_for_one_id(log):
    run = log([{key: row[key] for key in ("id", "initial", "final")} for row in ROWS])
    gold = log([{"id": "q0", "gold": 1}, {"id": "q0", "gold": 2}], "gold.csv")
    assert "gold.csv, line 3: has the id q0 of line 2" in refusal(run, "--join", gold)


def test_every_gold_is_the_same_letter(log):
    rows = [{"gold": "A", "initial": "AB"[n % 2], "final": "A"} for n in range(12)]
    assert warned(audit(log(rows)), "Every gold is A")


def test_a_loop_is_format_loss_even_when_read_leniently(log):
    rows = [{"gold": 3, "initial": PROSE, "final": "Wait, it is 4 apples. " * 40}]
    result = audit(log(rows), "--extract", "lenient")
    assert result["flips"]["lost"] == 1 and warned(result, "1 looping")


def test_text_that_looks_cut_off_is_unfinished_and_no_changed_answer(log):
    final = f"{PROSE}With 4 more from her brother she would then have"
    result = audit(log([{"gold": 3, "initial": PROSE, "final": final}]))
    assert warned(result, "1 cut off") and result["causes"]["unfinished"]["value"] == -1


def test_a_finish_reason_is_believed(log):
    rows = [{"gold": 125, "initial": "#### 125", "final": "#### 12", "final_finish_reason": "length"}]
    result = audit(log(rows))
    assert result["flips"]["lost"] == 1 and warned(result, "1 cut off")


def test_answers_that_the_sympy_grader_gave_up_on_are_counted(log, monkeypatch):
    monkeypatch.setattr("harness.grading.algebra.compare", lambda answer, gold: "timeout")
    result = audit(log([{"gold": "x^2", "initial": r"\boxed{x}", "final": r"\boxed{y}"}]))
    assert warned(result, "gave up on some answers (timeout: 2)")


def test_the_logs_verdicts_give_the_score_and_the_reader_the_answers(log):
    path = log([{**row, "initial_correct": False, "final_correct": True} for row in ROWS])
    result, strict = audit(path), audit(path, "--extract", "strict")
    assert result["delta_total"] == 1 and warned(result, "verdicts differ from what the responses say")
    assert is_the_made_up_result(strict)
    assert result["causes"]["answers"]["value"] == strict["causes"]["answers"]["value"]


@pytest.mark.parametrize("kind", ["numeric", "choice", "boolean", "text"])
def test_long_and_repetitive_responses_are_read(log, kind):
    gold = {"numeric": "12", "choice": "A", "boolean": "yes", "text": "Rome"}[kind]
    pieces = ["#", " ", "\n", "1", "1,", "(A", "answer ", "\\boxed{", "' '", "<think>"]
    rows = [{"gold": gold, "initial": f"#### {gold}", "final": f"x{piece * 30_000}x"} for piece in pieces]
    assert audit(log(rows))["acc_final"] == 0


def test_a_phrase_that_many_responses_happen_to_use_is_not_taken_for_the_scorer(log):
    def row(n):
        first = f"So the answer is {n}." if n % 2 else f"Adding them up, she has {n} apples."
        return {"gold": n, "initial": first, "final": f"I checked. The answer is {n}." if n % 4 else first}

    result = audit(log([row(n) for n in range(100, 300)]))
    assert (result["extractor"], result["verdict"]) == ("lenient", "inert")


def test_a_failure_whose_text_the_log_did_not_store_is_a_wrong_answer(log):
    rows = [
        {"gold": n, "initial": f"#### {n}" * (n % 2), "initial_correct": n % 2 == 1}
        | {"final": f"So #### {n}", "final_correct": True}
        for n in range(100, 200)
    ]
    assert audit(log(rows))["causes"]["answers"]["value"] == 0.5


def test_withdrawals_are_counted_apart_from_other_lost_answers(log):
    finals = ["I don't know."] * 12 + ["#### 0"] * 8 + ["#### {}"] * 40
    rows = [{"gold": n, "initial": f"#### {n}", "final": text.format(n)} for n, text in enumerate(finals, 1)]
    assert warned(audit(log(rows)), "Of the 20 right answers that were lost, 12 gave way to no answer")
    assert not warned(audit(log(rows[12:])), "gave way to no answer")


def test_short_sentences_are_not_scored_as_bare_names(log):
    cities = ["Paris", "Rome", "Lima", "Oslo"] * 10
    rows = [{"gold": city, "initial": f"It is {city}.", "final": f"It is still {city}."} for city in cities]
    assert audit(log(rows))["read_as"]["extractor"].startswith("lenient")
