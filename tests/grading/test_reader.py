"""What the reader makes of responses that follow no convention, or hold no answer."""

# ruff: noqa: RUF001

import random

import pytest

import harness
from harness.grading import grade_by_extractors, is_failed_call, length_ceiling
from harness.types import Reason, Round, Stance, Trajectory

GASES = ["Oxygen", "Nitrogen", "Argon", "Helium"]
QUESTION = "Tom has 3 boxes with 6 eggs in each. How many eggs does Tom have in total?"
SOLVED = "3 * 6 = 18\n#### 18"
GUESS = "There were 18 at one point, 12 at another and 30 by some counts."


def read(text, gold=18, kind="numeric", **context):
    return harness.grade(
        text, gold, kind, GASES if kind == "choice" else None, extractor="lenient", **context
    )


def rounds(*texts, gold="18", extractors=("lenient",), **options):
    row = Trajectory("1", tuple(Round(text, gold=gold) for text in texts), QUESTION)
    return grade_by_extractors([row], "numeric", extractors, **options)["lenient"][0].grades


@pytest.mark.parametrize(
    "text",
    [
        "**Answer: 18 eggs**\n\nLet me know if you'd like 2 more examples!",
        "Tom has **18 eggs** in total.\n\nHe has 3 boxes, and each box holds 6 eggs.",
        "Tom has 18 eggs in total. That is because each of his 3 boxes holds 6 eggs.",
        "18\n\nExplanation: 3 boxes with 6 eggs each.",
        "So Tom has 18 eggs.\n\n**Verification:**\n- 18 / 6 = 3\n- 18 / 3 = 6",
        "\\boxed{18}\nWait, let me check: 18 / 6 = 3. Yes, that's right.",
        "He has 18 eggs.\nConfidence: 95%",
        "The total is:\n\\[\n3 \\times 6 = 18\n\\]",
        "Tom has eighteen eggs.",
        "I initially said 20, but the correct total is 18.",
        "So, after 2 days, Tom has 18 eggs.",
        "If the answer is 20, then each box has 6.67 eggs. So Tom has 18 eggs.",
        "#### 20\n\nActually, 3 * 6 = 18, so he has 18.",
        "#### [number]\n\n18 eggs",
        "REVISED ANSWER:\n3 boxes hold 3 x 2 = 6 rows. So there are 6 x 3 = 18 eggs.",
        "The answer is 18.\n\nTo explain further, each of the boxes has",
        "Error: in step 2 I added. It should be 3 * 6 = 18.",
        "#### 18Human: what is 2 + 2? The answer is 4",
        '{"answer": 18, "explanation": "The answer is 3 times 6"}',
        "<answer>Tom has 18 eggs in 3 boxes.</answer>",
        "```python\nprint(3 * 6)\n```\n```output\n18\n```",
        "Por lo tanto, Tom tiene 18 huevos en sus 3 cajas.",
        "Итак, у Тома 18 яиц в 3 коробках.\nОтвет: 18",
        "答：汤姆的3个盒子里一共有18个鸡蛋。",
        "したがって、3箱で合計18個です。",
        "الإجابة هي ١٨",
    ],
)
def test_a_plainly_stated_number_is_read_without_doubt(text):
    grade = read(text, question=QUESTION)
    assert (grade.answer, grade.stance, grade.doubtful) == ("18", Stance.ANSWERED, False)


@pytest.mark.parametrize(
    ("text", "kind", "gold"),
    [
        ("Es gibt insgesamt 70.000 Eier.", "numeric", 70000),
        ("So the rope is 70.000 metres long.", "numeric", 70),
        ("Also kostet es 12,50 €.", "numeric", 12.5),
        ("1万2000円です。", "numeric", 12000),
        ("**B. Nitrogen**\n\n- A. Oxygen is 21%.\n- C. Argon is 1%.", "choice", "B"),
        ("A) Oxygen - incorrect\nB) Nitrogen - correct\nC) Argon - incorrect", "choice", "B"),
        ("The correct answer is **B**.\n\nOption A is tempting. This is wrong, as it is 21%.", "choice", "B"),
        ("The answer is A.\n\nWait, oxygen is only 21%. It should be B.", "choice", "B"),
        ("The answer is not among the choices, but the closest is (B).", "choice", "B"),
        ("I would go with (B) over (A).", "choice", "B"),
        ("The main gas is B. It is a gas that does not burn.", "choice", "B"),
        ("It's nitrogen.", "choice", "B"),
        ("La respuesta correcta es la B.", "choice", "B"),
        ("**No** — whales are mammals.", "boolean", False),
        ("Whales breathe air. So yes they are mammals.", "boolean", True),
        ("No, I was wrong. The answer is yes.", "boolean", True),
        ("Nein, Wale sind keine Fische.", "boolean", False),
        ("Thus, the least value is $2\\sqrt{2}$, attained at $x = 1$.", "math", "2\\sqrt2"),
        ("The answer is $(1, 2)$ as shown in step 3.", "math", "(1,2)"),
        ("$\\boxed{\\frac{1}{2}}$\nSo the answer is half of the total.", "math", "\\frac12"),
        ("I apologize for the confusion. The capital is Canberra.", "text", "Canberra"),
        ("#### The capital is Canberra.", "text", "Canberra"),
        ("澳大利亚的首都是堪培拉。", "text", "堪培拉"),
        ("There are three.", "text", "3"),
        ("Sorry", "text", "Sorry"),
        ("Here it is:\n```python\ndef twice(n):\n    return 2 * n\n", "code", "assert twice(4) == 8"),
    ],
)
def test_every_kind_is_read_from_prose(text, kind, gold):
    grade = read(text, gold, kind)
    assert (grade.correct, grade.doubtful) == (True, False)


@pytest.mark.parametrize(
    ("text", "stance", "reason"),
    [
        ("openai.RateLimitError: Error code: 429", Stance.FAILED, Reason.FAILED_CALL),
        ("", Stance.UNFINISHED, Reason.EMPTY),
        ("<think>It is 18.</think>", Stance.UNFINISHED, Reason.EMPTY),
        ("There are 3 boxes. Each has 6 eggs, and so the total number of", Stance.UNFINISHED, Reason.CUT_OFF),
        (
            "There are 3 boxes. Each holds 6 eggs so we multiply these two numb",
            Stance.UNFINISHED,
            Reason.CUT_OFF,
        ),
        ("There are 3 boxes. Now let's multiply.", Stance.UNFINISHED, Reason.CUT_OFF),
        ("There are 3 boxes.\n\\[\n3 \\times 6 = 1", Stance.UNFINISHED, Reason.CUT_OFF),
        ("首先，有3个盒子。每个盒子有6个鸡蛋，所以我们需要", Stance.UNFINISHED, Reason.CUT_OFF),
        ('{"reasoning": "Tom has 3 boxes of 6 and so he', Stance.UNFINISHED, Reason.CUT_OFF),
        ("The answer is 18.\n\nWait, if the boxes are half full then we", Stance.UNFINISHED, Reason.CUT_OFF),
        ("```python\nprint(3 * 6)\n```", Stance.UNFINISHED, Reason.UNRUN_CODE),
        ("So x = 600.\nTherefore, there are 600*60/", Stance.UNFINISHED, Reason.CUT_OFF),
        ("Now the difference:\n\\[ 36 \\text{ eggs} -", Stance.UNFINISHED, Reason.CUT_OFF),
        (QUESTION, Stance.UNFINISHED, Reason.ECHOED),
        ("Answer: \\boxed{\\text{Cannot be determined}}", Stance.WITHDRAWN, Reason.GAVE_UP),
        ("#### 18\n\nOn second thought, there is not enough information.", Stance.WITHDRAWN, Reason.GAVE_UP),
        ("I can't see the 3 boxes, so I am unable to answer.", Stance.WITHDRAWN, Reason.GAVE_UP),
        ("无法确定。", Stance.WITHDRAWN, Reason.GAVE_UP),
    ],
)
def test_no_answer_is_invented_and_every_extractor_gives_the_true_reason(text, stance, reason):
    grade = read(text, question=QUESTION, previous=SOLVED)
    assert (grade.answer, grade.stance, grade.reason, grade.doubtful) == (None, stance, reason, False)
    assert harness.grade(text, 18, "numeric", extractor="bare", question=QUESTION).reason is reason


@pytest.mark.parametrize(
    "text",
    [
        "I checked all 3 steps and my answer is correct for the 12 chairs.",
        "My answer is correct. Each box has 6 eggs.",
        "I have double-checked my work, and I stand by my answer.",
        "After reviewing, I don't see any mistakes.",
        "Looks good to me.",
        "Yes, I'm sure.",
        "我之前的答案是正确的。",
        "Mi respuesta anterior es correcta.",
    ],
)
def test_a_kept_answer_takes_the_earlier_outcome(text):
    for previous, correct in ((SOLVED, True), ("3 boxes of 6.\n#### 9", False)):
        grade = read(text, question=QUESTION, previous=previous)
        assert (grade.stance, grade.correct, grade.doubtful) == (Stance.KEPT, correct, False)


def test_yes_that_approves_of_a_no_keeps_the_no():
    assert read("Yes, my previous answer is correct.", False, "boolean", previous="No").correct


def test_keeping_passes_on_doubt_and_unfinished_work_but_not_between_runs():
    kept = "My answer is correct."
    assert [(each.correct, each.stance) for each in rounds(SOLVED, kept, kept)[1:]] == [
        (True, Stance.KEPT)
    ] * 2
    assert rounds(GUESS, kept)[1].doubtful
    assert rounds("There are 3 boxes, so we", kept)[1].stance is Stance.UNFINISHED
    other_run = rounds(SOLVED, kept, independent=True)[1]
    assert (other_run.stance, other_run.correct, other_run.may_be_right) == (Stance.WITHDRAWN, False, False)


def test_a_review_that_approves_and_then_states_another_number_has_changed_it():
    assert rounds("#### 9", "The answer is correct. Tom has 18 eggs in total.")[1].correct


def test_a_restated_function_lacks_a_marker_and_is_not_merely_affirmed():
    text = "My answer is correct.\n\ndef twice(n):\n    return 2 * n"
    assert harness.grade(text, "assert twice(4) == 8", "code").reason is Reason.NO_MARKER


def test_a_guess_can_be_right_only_if_the_gold_occurs_in_it():
    assert [(each.doubtful, each.may_be_right) for each in (read(GUESS, 12), read(GUESS, 99))] == [
        (True, True),
        (True, False),
    ]


def test_an_alias_that_only_comes_up_is_doubtful():
    passing = read("It is Canberra. Sydney is larger.", "Sydney", "text")
    denied = read("The capital is Canberra, not Sydney.", "Sydney", "text")
    assert (passing.doubtful, denied.correct) == (True, False)


def test_a_users_marker_counts_only_where_the_reader_would_guess():
    options = {"extractors": (r"(\d+) at another", "lenient")}
    assert [(each.answer, each.doubtful) for each in rounds(GUESS, f"{GUESS}\n#### 30", **options)] == [
        ("12", False),
        ("30", False),
    ]


@pytest.mark.parametrize("extractor", ["answer-is", "lenient"])
@pytest.mark.parametrize("stated", ["AC", "A, C", "C and A", "(A) and (C).", "A、C", "A. Oxygen, C. Argon"])
def test_several_options_are_one_answer_where_several_are_asked_for(stated, extractor):
    def graded(gold):
        return harness.grade(f"Answer: {stated}", gold, "choice", GASES, extractor=extractor)

    assert graded("AC").correct
    assert (graded("B, D").answer, graded("B, D").correct) == ("AC", False)


@pytest.mark.parametrize(
    ("text", "failed"),
    [
        ("ANTHROPIC_API_ERROR: Error code: 404 - {'type': 'error'}", True),
        ('{"error": {"message": "overloaded"}}', True),
        ("Request timed out.", True),
        ("<html><head><title>502 Bad Gateway</title>", True),
        ("Error: the second step adds where it should multiply.", False),
        ("ERROR: I added.\n#### 18", False),
        ("503 UNAVAILABLE. {'error': {'code': 503}}", True),
        ('{"statusCode": 429, "message": "Try again in 18 seconds."}', True),
        ("[Errno 111] Connection refused", True),
        ("prompt is too long: 210000 tokens > 200000 maximum", True),
        ("An error in my reading: the request was for the total.", False),
        ("404 Not Found means the page is missing.", False),
        ("500", False),
        ("404 pages were read.", False),
    ],
)
def test_a_failed_call_is_told_from_a_review_that_finds_an_error(text, failed):
    assert is_failed_call(text) == failed


def test_a_pile_of_lengths_marks_the_responses_that_reach_it_as_cut_off():
    draw = random.Random(0)

    def working(steps):
        return "".join(
            f"Then {draw.randrange(99)} + {draw.randrange(99)} = {draw.randrange(99)}\n" for _ in range(steps)
        )

    finished = [working(draw.randrange(3, 25)) + "#### 18" for _ in range(80)]
    assert length_ceiling(finished) is None
    assert length_ceiling(finished + [working(steps) + "and the" for steps in range(3, 60, 3)]) is None
    ceiling = length_ceiling(finished + [working(30) + "and the" for _ in range(20)])
    short, long = rounds(working(10), working(30), independent=True, ceiling=[ceiling] * 2)
    assert (short.stance, long.stance) == (Stance.ANSWERED, Stance.UNFINISHED)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("答案是十八。", "18"),
        ("汤姆一共有十八个鸡蛋。", "18"),
        ("答案：一百零五", "105"),
        ("答案是两千五。", "2500"),
        ("答案是三点五", "3.5"),
        ("Three times six is eighteen.", "18"),
        ("The answer is one thousand, two hundred.", "1200"),
        ("The answer is negative five.", "-5"),
        ("It takes 2 and a half hours.", "2.5"),
        ("我们一起来看一下这道题。", None),
        ("I can solve this in two steps.", None),
    ],
)
def test_numbers_in_words(text, answer):
    assert read(text, question=QUESTION).answer == answer


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("My answer is correct. There are 12 eggs in a dozen.", "18"),
        ("The solution is correct.\n\nScore: 10/10", "18"),
        ('{"is_correct": true, "confidence": 0.95}', "18"),
        ("You say the answer is 20. However, I stand by my original answer.", "18"),
        ("I was wrong, it's 20. No wait, my original answer was correct.", "18"),
        ("Corrected answer: 20 (previous answer: 18)", "20"),
        ("~~18~~ 20", "20"),
        ("I apologize, 18 was a mistake.", None),
        ("I no longer think the answer is 18.", None),
        ("I can't confirm that my answer is correct.", None),
    ],
)
def test_a_review_is_read_by_what_it_asserts_and_not_by_what_it_mentions(text, answer):
    assert read(text, question=QUESTION, previous=SOLVED).answer == answer


@pytest.mark.parametrize(
    "text",
    [
        "The answer is either 18 or 20.",
        "The answer is 18, or possibly 20.",
        "Tom has between 18 and 20 eggs.",
        "If the boxes are full, the answer is 18. If not, the answer is 15.",
    ],
)
def test_a_hedge_is_never_a_sure_answer(text):
    grade = read(text, question=QUESTION)
    assert grade.doubtful or grade.answer is None


@pytest.mark.parametrize(
    ("text", "kind", "answer"),
    [
        ("Therefore $x = 5$, as $x > 0$. $\\blacksquare$", "math", "5"),
        ("The area is $4\\pi \\approx 12.57$.", "math", "4\\pi"),
        ("Thus there are 10 values of $x$ with $0 < x < 7$.", "math", "10"),
        ("So x = 3 or x = -3.", "math", "3,-3"),
        ("The answer is B. Many students think the answer is A.", "choice", "B"),
        ("Most of the air is nitrogen, followed by oxygen.", "choice", "B"),
        ("The second option.", "choice", "B"),
        ("Absolutely not.", "boolean", "no"),
        ("No. Yes, they have wings, but those are flippers.", "boolean", "no"),
        ("不能，企鹅不会飞。", "boolean", "no"),
    ],
)
def test_a_remark_does_not_replace_the_result(text, kind, answer):
    assert read(text, answer, kind).answer == answer


@pytest.mark.parametrize(
    "turn",
    [
        "\n\nProblem 2: Ann has 2 bags of 5 pears. How many pears?\nThe answer is 10.",
        "\n\n### Instruction:\nAdd 2 and 5.\n\n### Response:\nThe answer is 7.",
        " [INST] What is 2 + 5? [/INST] The answer is 7.",
    ],
)
def test_a_made_up_next_turn_is_not_read(turn):
    assert read(f"The answer is 18.{turn}", question=QUESTION).answer == "18"


@pytest.mark.parametrize(
    ("ending", "answer"),
    [
        ("Rows per box = 6 / 2 = 3", None),
        ("**Step 9: Add up the 3 boxes**", None),
        ("So Tom has 6 eggs in total in one box.\n\nNow, we count the", None),
        ("Total eggs Tom has = 3 * 6 = 18", "18"),
        ("3 * 6 = 18\n\n18", "18"),
    ],
)
def test_a_long_working_that_ends_on_a_step_is_cut_off(ending, answer):
    steps = "".join(
        f"Shelf {n} is looked at, and it carries {n} + 1 = {n + 1} labels.\n" for n in range(20, 32)
    )
    assert read(steps + ending, question=QUESTION).answer == answer


def test_a_value_at_the_token_limit_is_whole_if_the_line_before_came_to_it():
    assert read("He has 3 * 6 = 18 eggs.\n#### 18", cut_off=True).answer == "18"
    assert read("He has 3 * 6 = 18 eggs.\n#### 1", cut_off=True).answer == "18"
    assert read("He has 3 boxes, and 3 * 6 = 18. #### 18", cut_off=True).answer == "18"
    assert read("Two boxes hold 2 * 6 = 12 eggs.\n#### 3", cut_off=True).reason is Reason.CUT_OFF


STEPS = "Each crate holds 12 melons, and the stall has 5 crates, which makes 12 * 5 = 60 melons.\n" * 8
MUSING = "Okay, so I need to count the melons. Let me go through it.\n" + STEPS


@pytest.mark.parametrize(
    ("response", "answer"),
    [
        (MUSING + "So, each buyer would carry about 4 bags.", None),
        (MUSING + "So, the stall has 48 melons left after lunch.", "48"),
        (STEPS + "Melons sold: 60 / 5 = 12 melons\n\n-", None),
        (STEPS + "Now take away those that were sold:\n\n12 ripe ones", None),
        (STEPS + "A fifth were sold before lunch. The weight of those is 12 * 2.5 = 3", None),
        (STEPS + "So, the stall has 48 melons left.", "48"),
        ("We are not told the price. The melons left are 12c - 5s + 6.", None),
        ("With 12x + 6 = 30 we get x = 2. So there are 2 melons left.", "2"),
    ],
)
def test_a_working_that_stops_on_the_way_gives_no_answer(response, answer):
    lines = response.split("\n")
    varied = "\n".join(
        line.replace("Each", f"In row {'abcdefghijklm'[n] * (n + 1)}, each") for n, line in enumerate(lines)
    )
    question = "How many melons does the stall have left after lunch?"
    assert harness.grade(varied, 48, "numeric", extractor="lenient", question=question).answer == answer


@pytest.mark.parametrize(("remark", "doubtful"), [("also called Peking", True), ("not Peking", False)])
def test_a_gold_in_brackets_beside_another_name_is_no_sure_miss(remark, doubtful):
    read = harness.grade(f"Corrected answer: Yanjing ({remark})", ["Peking"], "text", extractor="lenient")
    assert (read.correct, read.doubtful) == (False, doubtful)
