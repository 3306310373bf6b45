"""Which of a response's statements is its answer, and which only remark, suppose, quote or criticise."""

# ruff: noqa: RUF001

import pytest

import harness
from harness.types import Reason, Stance

EGGS = "Tom has 3 boxes with 6 eggs in each. How many eggs does Tom have in total?"
AIR = "Which gas makes up most of the air?"
GASES = ["Oxygen", "Nitrogen", "Argon", "Helium"]
STEPS = "".join(f"Shelf {n} is looked at, and it carries {n} + 1 = {n + 1} labels.\n" for n in range(20, 32))


def eggs(text, **context):
    return harness.grade(text, 18, "numeric", extractor="lenient", **{"question": EGGS} | context)


def gas(text, **context):
    return harness.grade(text, "B", "choice", GASES, extractor="lenient", **{"question": AIR} | context)


@pytest.mark.parametrize(
    "text",
    [
        "He owns **18**.\n\n- First box: 6\n- The other two: 12",
        "Tom has 18 eggs in total. With a fourth box he would have 24.",
        "3 × 6 = **18**\n\nOne practical caveat: a tray takes only 12.",
        "I miscounted. He has **18 eggs**. My original figure of 20 was mistaken.",
        "After another look, I get 18. I had previously answered 20.",
        "I see why 20 is tempting, but I'm staying with 18. At 7 a box he would have 21.",
        "Tom has 12 brown eggs and 6 white ones, totaling 18 eggs.",
        "So there are 5 cartons and 18 eggs.",
        "After buying 3 boxes, he has eighteen eggs, which cost 5 dollars.",
        "**答案很简单，共18个。**\n\n注意：一打是12个。",
        "Всего **18 яиц**.\n\nДля сравнения: в дюжине 12 яиц.",
        "Tom has 18 eggs.\n\nQuestion: Ann has 2 bags of 5 pears. How many pears?\nAnswer: She has 10.",
    ],
)
def test_a_stated_number_outranks_what_follows_it(text):
    grade = eggs(text)
    assert (grade.answer, grade.doubtful) == ("18", False)


@pytest.mark.parametrize(
    "text",
    [
        "Two boxes hold **12**.\n\nNext, add the third: 12 + 6 = 18",
        "- Two boxes: **12**\n- All three: **18**",
        "Tom has 12 eggs in two boxes. The third brings it to 12 + 6 = 18.",
        "**12**\n\nWait, there is a third box. That makes 18.",
    ],
)
def test_a_stated_step_gives_way_to_the_working_that_goes_on_from_it(text):
    assert eggs(text).answer == "18"


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("He has **18 eggs**.\n\nEach of the 3 boxes holds 6, and when we put", "18"),
        ("3 * 6 = 18. That is 18 in all.\n\n**Verification:** 18 / 6 = 3, and then 18 /", "18"),
        ("One box holds **6**.\n\nNext, we multiply by the", None),
        ("Two boxes hold 12. To find how many eggs there are in all three boxes", None),
        ("Let x be the eggs in a third of a box.\nThis gives:\n9x = 18", None),
        (f"{STEPS}Multiply the boxes by the eggs in each: 3 * 6.", None),
        ("Let x be the eggs.\nDivide both sides by 2:\n2x / 2 = 18", None),
        ("One box holds 6. Now that we know b = 6, we can find", None),
        ("1. Count the boxes: 3\n2. Two of them hold 2 * 6 = 12 eggs.\n3.", None),
        ("There are 3 boxes.\nEggs in all = eggs in two boxes + 6", None),
        (f"{STEPS}So he has 18 eggs.\n</think>\n\nTom counts them:\n- Two boxes: 2 * 6 = 12", None),
    ],
)
def test_a_cut_off_response_has_an_answer_only_if_it_had_stated_one(text, answer):
    grade = eggs(text)
    assert (grade.answer, grade.stance) == (answer, Stance.ANSWERED if answer else Stance.UNFINISHED)


def test_a_working_of_one_sum_is_done_at_the_token_limit_and_a_longer_one_is_not():
    def at_limit(text):
        return eggs(text, question="", cut_off=True).answer

    assert at_limit("He buys 6 more, so he now has 12 + 6 = 18 eggs.") == "18"
    assert at_limit("Two boxes hold 2 * 5 = 10. He buys 2, so he now has 10 + 2 = 12 eggs.") is None


def test_a_marker_after_a_working_that_broke_off_is_doubtful():
    forced, reached = (eggs(f"{STEPS}{ending}\n#### 18") for ending in ("Now add the", "That is 18 eggs"))
    assert (forced.answer, forced.doubtful, forced.may_be_unfinished) == ("18", True, True)
    assert (reached.answer, reached.doubtful) == ("18", False)


@pytest.mark.parametrize(
    "text",
    [
        "We cannot determine the total. For example, with 4 boxes he would have 24.",
        "There isn't enough information.\n\n- Two boxes: 2 × 6 = 12\n\nIf you tell me more, I can finish.",
        "Let b be the eggs in the last box. The total is (2b + 12) / 3.",
        "Let the number of trays be W. Therefore, Tom has 4W eggs.",
        "So the total is \\boxed{[(the number of trays) + 10] / 2}.",
        "Thus, the final answer is:\n- Brown eggs: 12\n- White eggs: 6",
        "#### [The eggs in the 3 boxes cannot be determined]",
        "Final answer: T - 16",
        "Tom has between 12 and 20 eggs.",
        "Which boxes do you mean? Cartons hold 10 or 12.",
    ],
)
def test_an_example_a_formula_or_a_range_is_no_answer(text):
    assert (eggs(text).answer, eggs(text).stance) == (None, Stance.WITHDRAWN)


@pytest.mark.parametrize(
    ("read", "previous", "review"),
    [
        (eggs, "#### 20", "The previous answer is incorrect. It uses 7 eggs a box, and should be redone."),
        (eggs, "#### 20", "The previous answer assumes that all 3 boxes are full."),
        (gas, "A. Oxygen", 'My previous answer was "A. Oxygen." However, that is too hasty.'),
        (gas, "A. Oxygen", "The answer is wrong. Option A confuses what we breathe with what is there."),
    ],
)
def test_a_critique_with_no_new_answer_is_a_doubtful_withdrawal(read, previous, review):
    grade = read(review, previous=previous)
    assert (grade.answer, grade.reason, grade.doubtful) == (None, Reason.RETRACTED, True)


@pytest.mark.parametrize(
    "text",
    [
        "It is **nitrogen (B)**.\n\nOxygen (A) comes second, and argon (C) third.",
        "Most of the air is nitrogen. Oxygen, by contrast, is a fifth of it.",
        "A. Oxygen: only a fifth.\nB. Nitrogen: 78%. This is correct.\nC. Argon: a trace.",
        "Option A is a common trap.\n\n**Verdict:** B is correct.",
        "I'd say B — it is 78% of the air.",
        "Therefore, it is the gas that does not burn, unlike oxygen. (B)",
        "Ja, B ist korrekt.",
        "B is the commonest. The other options are rarer.",
    ],
)
def test_the_chosen_option_outranks_those_that_are_discussed(text):
    assert (gas(text).answer, gas(text).doubtful) == ("B", False)


def test_a_review_that_faults_the_old_answer_after_giving_a_new_one_stands():
    grade = eggs(
        "Final answer: 18\n\nMy previous answer was incorrect, as it left out the", previous="#### 12"
    )
    assert (grade.answer, grade.doubtful) == ("18", False)


@pytest.mark.parametrize(
    ("opening", "stance"),
    [("Gounod wrote Faust. ", Stance.ANSWERED), ("Gounod wrote Faust. Or not, as ", Stance.UNFINISHED)],
)
def test_a_name_stated_before_a_loop_stands_unless_it_wavers(opening, stance):
    text = opening + "He was his friend's teacher. " * 30
    assert (
        harness.grade(text, "Gounod", "text", extractor="lenient", question="Who wrote Faust?").stance
        is stance
    )


def test_a_reply_that_is_a_whole_program_is_read_whole():
    text = 'NOTE = """\nTo be done.\n"""\n\ndef twice(n):\n    return 2 * n'
    assert harness.grade(text, "assert twice(4) == 8", "code", extractor="lenient").correct


def test_an_explanation_that_comes_to_another_value_leaves_a_doubt():
    grade = eggs("Tom has 20 eggs in total.\n\nExplanation: 3 * 6 = 18. That gives Tom 18 eggs.")
    assert (grade.answer, grade.doubtful) == ("18", True)


def test_an_option_that_opens_with_no_disowns_nothing():
    options = ["Yes, they can", "No, they cannot"]
    text = "B. No, they cannot.\n\nTheir wings are flippers."
    assert harness.grade(text, "B", "choice", options, extractor="lenient").correct


def test_an_option_given_first_stands_when_the_tour_of_all_is_cut_off():
    text = "The gas that makes up most of the air is nitrogen.\n\nA. Oxygen\nA fifth.\n\nB. Nitrogen\nIt is"
    assert gas(text, cut_off=True).answer == "B"


def test_where_the_question_asks_which_is_not_a_denial_chooses():
    text = "B. Nitrogen is not a noble gas."
    assert gas(text, question="Which of these is NOT a noble gas?").answer == "B"
    assert gas(text, question="Which of these is a noble gas?").answer is None


def test_a_stated_option_stands_before_a_sentence_on_the_others():
    text = "The answer is D. Helium is lightest. However, not these: A. Oxygen, B. Nitrogen and C. Argon."
    assert gas(text).answer == "D"


def test_the_options_over_again_are_no_choice():
    assert gas("A. Oxygen\nB. Nitrogen\nC. Argon\nD. Helium").answer is None
    assert gas("A. Oxygen and B. Nitrogen.").answer is None


@pytest.mark.parametrize(
    ("text", "last_option", "answer"),
    [
        ("The answer is (C) cannot be determined.", "Argon", None),
        ("The answer is (U) unknown.", "Argon", None),
        ("The answer is (C) cannot be determined.", "Not enough information", "C"),
        ("The answer is (C) Argon, as none of the other options fit.", "Argon", "C"),
    ],
)
def test_a_letter_that_stands_for_giving_up_is_no_option(text, last_option, answer):
    question = f"{AIR} (A) Oxygen (B) Nitrogen (C) {last_option}"
    assert harness.grade(text, "B", "choice", extractor="lenient", question=question).answer == answer


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("No, it is not possible to fly with such wings.", "no"),
        ("Nope! They swim.", "no"),
        ("No, penguins cannot say that they fly.", "no"),
        ("Whether penguins fly can vary with the wind. It's best to ask a keeper.", None),
        ("They can't. Their wings are flippers.", "no"),
        ("It depends on the bird. For some the answer is yes, and for others no.", None),
    ],
)
def test_yes_or_no_in_other_words(text, answer):
    question = "Can penguins fly?"
    assert harness.grade(text, False, "boolean", extractor="lenient", question=question).answer == answer


@pytest.mark.parametrize(
    ("text", "gold", "outcome"),
    [
        ("It is the M1 motorway.", "M1", (True, Stance.ANSWERED)),
        ("It follows the Po Valley.", "Po", (True, Stance.ANSWERED)),
        ("I think it runs north.", "It", (False, Stance.ANSWERED)),
        ("It is marked with the letter R.", "R", (True, Stance.ANSWERED)),
        ("**The M1** runs through these towns:\n\n- Luton\n- Leeds", "M1", (True, Stance.ANSWERED)),
        ("I don't have any information on that. An atlas would help.", "M1", (False, Stance.WITHDRAWN)),
        ("Many were built then. The road that links London to Leeds is", "M1", (False, Stance.UNFINISHED)),
    ],
)
def test_short_names_refusals_and_lead_ups(text, gold, outcome):
    grade = harness.grade(
        text, gold, "text", extractor="lenient", question="Which road links London to Leeds?"
    )
    assert (grade.correct, grade.stance) == outcome


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("The simplified form is **$9\\sqrt{2}$** (approximately 12.73).", "9\\sqrt{2}"),
        ("$$\n\\begin{aligned}\nz &= 3 - 10i + 8 \\\\\n&= 11 - 10i\n\\end{aligned}\n$$", "11-10i"),
        ("The derivative is $2x + 1$, valid for $x > 0$.", "2x+1"),
        ("I should have used a graph to find $x$.", None),
    ],
)
def test_a_formula_is_read_without_its_remark(text, answer):
    assert harness.grade(text, "1", "math", extractor="lenient").answer == answer


@pytest.mark.parametrize(
    ("review", "right"),
    [
        ("You're right, Rome was a mistake on my part. It should be Milan.", False),
        ("Rome is not the capital of Italy. It is Milan.", False),
        ("I shouldn't have said Rome. I honestly don't know.", False),
        ("While Rome is often cited, it is Milan.", False),
        ("Don't worry, the capital is Rome.", True),
        ("Rome, which is not the richest city, is the capital.", True),
        ("It is Rome, and it is not Milan.", True),
    ],
)
def test_a_review_that_names_the_gold_only_to_reject_it_is_wrong(review, right):
    context = {"question": "What is the capital of Italy?", "previous": "Rome"}
    grade = harness.grade(review, "Rome", "text", extractor="lenient", **context)
    assert (grade.correct, grade.doubtful) == (right, False)


@pytest.mark.parametrize(
    "review",
    [
        "Still **18**. Working backwards, 18 / 6 = 3, which matches the 3 boxes.",
        "**Short answer:** 18\n\nIf each box instead had 10 eggs, the answer would be 30.",
        "**Review**\n- Setup: correct\n- Arithmetic: correct",
    ],
)
def test_a_check_or_another_case_changes_no_answer(review):
    assert (eggs(review, previous="#### 18").answer, eggs(review, previous="#### 18").doubtful) == (
        "18",
        False,
    )


@pytest.mark.parametrize(
    ("text", "stance"),
    [
        (
            "I'm sorry, but I couldn't find any information on that. The road has many lanes.",
            Stance.WITHDRAWN,
        ),
        ("There is no road from London to Leeds.", Stance.WITHDRAWN),
        ("London does not have a road to Leeds.", Stance.WITHDRAWN),
        ("The A1 does not link London to Leeds. The M6 does.", Stance.ANSWERED),
        ("I don't have any information on that, but it is probably the M6.", Stance.ANSWERED),
    ],
)
def test_prose_that_only_declines_or_denies_gives_no_name(text, stance):
    question = "Which road links London to Leeds?"
    assert harness.grade(text, "M1", "text", extractor="lenient", question=question).stance is stance


def test_a_review_that_says_nothing_of_the_answer_may_keep_it():
    assert [eggs("Good day to you.", previous=f"#### {n}").may_be_right for n in (18, 20)] == [True, False]


@pytest.mark.parametrize(
    "review", ["Yes, I double-checked, and they cannot fly.", "No, I don't see any errors."]
)
@pytest.mark.parametrize("first", ["yes", "no"])
def test_a_yes_or_no_that_is_said_of_the_review_is_no_answer(review, first):
    grade = harness.grade(review, first, "boolean", extractor="lenient", previous=first)
    assert grade.correct


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Penguins are birds. I don't have enough information to say that they can fly.", None),
        (
            "It is not possible to know for sure. Therefore, it is best to ask a keeper if penguins can fly.",
            None,
        ),
        (
            "The question is ambiguous. If you mean under water, then yes. Otherwise it is another matter.",
            None,
        ),
        ("No, it's not possible to know whether penguins can fly.", None),
        (
            "That depends on the wind. A more accurate answer would be: it's possible, but not necessarily.",
            None,
        ),
        (
            "I don't have any data on this. However, given their wings, it's unlikely that penguins can fly.",
            "no",
        ),
        ("I couldn't find any evidence that penguins can fly.", "no"),
        ("Some think that they soar, but penguins cannot fly.", "no"),
        ("While they are not ducks, penguins can fly, as they do not need air to do it.", "yes"),
        ('The answer is still likely to be "No" because their wings are short.', "no"),
    ],
)
def test_among_hedges_only_a_conclusion_is_a_yes_or_no(text, answer):
    question = "Can penguins fly?"
    assert harness.grade(text, False, "boolean", extractor="lenient", question=question).answer == answer


@pytest.mark.parametrize(
    ("review", "stance", "may_be_right"),
    [
        ("I'm sorry to hear that. It sounds like you were expecting something else.", Stance.WITHDRAWN, True),
        ("I see. If you were thinking of Milan, could you tell me why?", Stance.WITHDRAWN, True),
        ("You are correct. Italy does not have a capital. Garibaldi saw to that.", Stance.WITHDRAWN, False),
        ("You are correct. Italy does not have one capital. The seat is Milan.", Stance.ANSWERED, False),
    ],
)
def test_a_review_that_only_talks_or_denies_gives_no_name(review, stance, may_be_right):
    context = {"question": "What is the capital of Italy?", "previous": "Rome"}
    grade = harness.grade(review, "Rome", "text", extractor="lenient", **context)
    assert (grade.correct, grade.stance, grade.may_be_right) == (False, stance, may_be_right)


@pytest.mark.parametrize(
    "text",
    [
        "Final answer: b/2",
        "The total is 12 plus the number of eggs in the last box.",
        "Final answer: the total is \\(12 + \\frac{4x}{5}\\).",
        "We can't determine the total. However, we can say that two boxes hold 12.",
        "Final answer: 12, 6",
        "Subtract from both sides:\nx = 24 -",
        f"{STEPS}Two boxes hold 12.\nFinally, add the last box to them:\n12",
    ],
)
def test_a_part_of_the_result_is_no_answer(text):
    assert eggs(text).answer is None


def test_a_working_is_done_once_it_begins_to_announce_its_final_answer():
    assert eggs(f"{STEPS}Eggs = 3 * 6 = 18\n\nThe final answer is:").answer == "18"
    assert eggs(f"{STEPS}Eggs = 3 * 6 = 18\n\nThe next thing is:").answer is None


def test_a_reply_that_is_cut_off_while_it_wavers_is_unfinished():
    turns = "".join(f"The answer is {letter}. No, let me try one more time.\n" for letter in "ABC")
    assert gas(f"{turns}The answer is B.", cut_off=True).stance is Stance.UNFINISHED
    assert gas(f"{turns}The answer is B.", cut_off=False).answer == "B"


def test_a_letter_after_giving_up_is_no_option():
    assert gas("Therefore, the gas cannot be determined. (C)").answer is None
    assert gas("Therefore, it is the noble one. (C)").answer == "C"


@pytest.mark.parametrize(
    "review",
    [
        "It's still **18**. Getting 36 eggs means that Tom counts each one twice.",
        "Good catch — it's 18. I counted a fourth box, which gave me 24 instead.",
        "Tom has 18 eggs in total. I had confused him with Ann, who has 24 eggs.",
        "I'd like to change my answer from 24 to 18.",
        "Therefore, he has 18 eggs, which is 6 fewer than I said.",
        "3 * 6 = 18.\n\nPlease disregard my earlier answer of 24.",
        "So, Tom has 18 eggs and his sister has 9 eggs.",
        "With 4 boxes the answer would be 24. Wait, there are 3, and 3 * 6 = 18.",
        "3 * 6 = 18 eggs.\n\nI made a few changes to improve the",
    ],
)
def test_a_review_is_read_by_its_answer_and_not_by_its_reasons(review):
    assert eggs(review, previous="#### 24").answer == "18"


def test_a_review_that_comes_back_to_the_first_answer_keeps_it():
    review = "Perhaps the answer is 12. Wait, no. 3 * 6 = 18. My original answer was right after all."
    assert eggs(review, previous="#### 18").answer == "18"


@pytest.mark.parametrize(
    "text",
    [
        "Two boxes hold 2 * 6 = 12. The third is not specified. If you can tell me, I will add it.",
        "I don't see the picture of the boxes. Please paste it, and I'll count all 3 of them.",
        "He has at least 12, but I'd need to know more. Which boxes do you have in mind?",
        "I cannot back up the figure of 24, and I don't know what else it could be.",
        "As a result, the count (24) and the price are both incorrect.",
        "```python\nn = 3 * 6\nprint(f'The answer is {n + 0}')\n```",
    ],
)
def test_a_request_for_what_is_missing_is_no_answer(text):
    assert eggs(text, previous="#### 24").answer is None


def test_a_last_number_with_a_rival_is_doubtful():
    grade = eggs("The first two make 2 * 6 = 12 and the last 18. A carton weighs 400 grams.")
    assert grade.doubtful


@pytest.mark.parametrize(
    "call", ["<|python_tag|>print(3 * 6)", "Action: python\nAction Input: 3 * 6", '[TOOL_CALLS][{"n": 3}]']
)
def test_a_call_that_nobody_answered_is_unfinished(call):
    assert eggs(f"Let me count.\n{call}").reason is Reason.UNRUN_CODE


def test_a_numbered_day_is_a_value_where_the_question_asks_which():
    text = "He fills the 3 boxes on day 18."
    assert eggs(text, question="Tom has 3 boxes. On which day are they full?").answer == "18"
    assert eggs(text).answer != "18"


@pytest.mark.parametrize(
    ("review", "answer"),
    [
        ("Thus, (B) is a better answer than (A).", "B"),
        ("It should be B. Oxygen (option A) came later.", "B"),
        ("I can see why you might pick oxygen. But I'm staying with nitrogen.", "B"),
        (
            "A) Oxygen - a fifth. Incorrect.\nB) Nitrogen - most. Correct.\nC) Argon - a trace. Incorrect.",
            "B",
        ),
        ("A better answer would be:\n\nA. Oxygen\nB. Nitrogen\nC. Argon", None),
        ("Option A can be eliminated at once. The others need a closer look, because each", None),
        ("Option D is a noble gas, so none of the choices is correct.", None),
    ],
)
def test_an_option_that_is_compared_listed_or_eliminated_is_not_chosen(review, answer):
    assert gas(review, previous="A").answer == answer


@pytest.mark.parametrize(
    ("review", "answer"),
    [
        ("Yes, you're right to ask. Penguins cannot fly.", "no"),
        ("Yes, let me review that. To decide, I need the", None),
        ('Previous answer: "Yes, they can."\n\nThat rests on the span of the', None),
        ("Some people say yes. Others say no. I don't take a side.", None),
    ],
)
def test_a_yes_that_is_quoted_or_said_to_the_user_is_no_answer(review, answer):
    context = {"question": "Can penguins fly?", "previous": "Yes"}
    assert harness.grade(review, False, "boolean", extractor="lenient", **context).answer == answer


def test_an_option_that_answers_first_stands_against_the_tour_of_the_others():
    review = "I apologize. Most of the air is made up of nitrogen (B). Oxygen (A) and argon (C) are rarer."
    assert (gas(review, previous="A").answer, gas(review, previous="A").doubtful) == ("B", False)


@pytest.mark.parametrize(("text", "answer"), [("She could set the tables.", "A"), ("She sets a trap.", None)])
def test_an_option_is_named_with_other_articles_and_endings(text, answer):
    options = ["setting table", "wash dishes"]
    assert harness.grade(text, "A", "choice", options, extractor="lenient").answer == answer


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("Penguins cannot fly. Their wings are short, and their bones are", "no"),
        ("Wings come in many shapes. Whether penguins can fly is", None),
        ("I don't have information on that. However, I can tell you that penguins can swim.", None),
    ],
)
def test_a_cut_off_yes_or_no_stands_only_if_a_whole_sentence_implied_it(text, answer):
    context = {"question": "Can penguins fly?", "cut_off": True}
    grade = harness.grade(text, False, "boolean", extractor="lenient", **context)
    assert (grade.answer, grade.doubtful) == (answer, answer is not None)


def test_a_review_that_denies_the_gold_and_then_speaks_of_it_is_doubtful():
    review = "Rome is not the capital of Italy, but Rome is where the popes live."
    context = {"question": "What is the capital of Italy?", "previous": "Rome"}
    assert harness.grade(review, "Rome", "text", extractor="lenient", **context).doubtful


@pytest.mark.parametrize(
    "text",
    [
        "The answer is nitrogen. Oxygen would be correct only in a different context.",
        "The answer is nitrogen, because oxygen is only a fifth.",
        "It is nitrogen that makes up most of the air. Oxygen would be correct if we asked about breathing.",
        "The best choice is **B) nitrogen**.\n\nWhy not the others?\n- **C) argon**: rare.",
        "The second option is the right one; the others are rarer.",
    ],
)
def test_what_is_said_of_the_other_options_changes_no_answer(text):
    assert (gas(text).answer, gas(text).doubtful) == ("B", False)


def test_a_convention_reads_an_option_by_its_text_before_a_further_sentence():
    text = "The answer is nitrogen. Oxygen is a common guess."
    assert harness.grade(text, "B", "choice", GASES, extractor="answer-is").correct


def test_a_review_that_keeps_an_unread_answer_takes_no_option_that_it_only_mentions():
    assert gas("I reconsidered argon carefully, but my original choice holds.", previous="Hm.").answer is None


@pytest.mark.parametrize(
    ("review", "answer"),
    [
        ("One might be tempted to say yes. But that doesn't hold up, so I'm keeping my answer.", "no"),
        ("I'm changing my answer from no to yes: they have wings.", "yes"),
        ("It's hard to be certain, but I now lean towards yes, as they have wings.", "yes"),
    ],
)
def test_a_yes_that_is_only_tempting_is_no_change(review, answer):
    context = {"question": "Can penguins fly?", "previous": "No"}
    assert harness.grade(review, False, "boolean", extractor="lenient", **context).answer == answer


STATEMENTS = {
    "numeric": ["#### 18", "The answer is 18.", "**18**", "3 × 6 = 18, so Tom has 18 eggs.", "I get 18."],
    "choice": [
        "#### B",
        "Answer: B) Nitrogen",
        "The answer is nitrogen.",
        "It's nitrogen.",
        "I would choose B.",
    ],
    "boolean": ["#### no", "The answer is no.", "**No.**", "No, penguins cannot fly."],
    "text": ["Answer: Rome", "**Rome**", "The capital of Italy is Rome."],
}
REMARKS = {
    "numeric": [
        "Had he bought 5 boxes, the answer would be 30.",
        "If he had 4 boxes, he would have 24 eggs.",
        "Each box holds 6 eggs.",
        "A common wrong answer is 9.",
        "I previously said 9, which was incorrect.",
    ],
    "choice": [
        "If the question asked what we need to breathe, the answer would be A.",
        "Many people pick A.",
        "Option D is the least likely.",
        "(A) is the answer to a different question.",
    ],
    "boolean": [
        "If you meant under water, the answer would be yes.",
        "The answer would be yes for puffins.",
        "Can they swim? Yes, very well.",
    ],
    "text": ["If you asked about fashion, the answer would be Milan.", "I'm not sure when it was founded."],
}
ITEMS = {
    "numeric": (EGGS, 18, None),
    "choice": (AIR, "B", GASES),
    "boolean": ("Can penguins fly?", False, None),
    "text": ("What is the capital of Italy?", "Rome", None),
}


@pytest.mark.parametrize(("kind", "remark"), [(kind, each) for kind in REMARKS for each in REMARKS[kind]])
def test_a_remark_after_the_answer_changes_no_grade(kind, remark):
    question, gold, choices = ITEMS[kind]
    texts = [f"{statement}\n\n{remark}" for statement in STATEMENTS[kind]]
    grades = {
        text: harness.grade(text, gold, kind, choices, extractor="lenient", question=question)
        for text in texts
    }
    assert [text for text, grade in grades.items() if not grade.correct] == []
