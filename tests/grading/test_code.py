import gc
import hashlib
import socket
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

import pytest
from msgspec import structs
from support_audit import audit, two_rounds, warned, write

from harness.errors import InputError, NotRecorded, SandboxError
from harness.grading import Grader, extract, grade, sandbox, verdicts
from harness.grading.code import Suite, is_program
from harness.grading.sandbox import seatbelt
from harness.types import CodeTests, Reason, Response

TASK = CodeTests(
    tests="assert total([1, 2]) == 3",
    preamble='from typing import List\n\n\ndef total(values: List[int]):\n    """Add them."""\n',
    entry_point="total",
)
WHOLE = "def total(values: List[int]):\n    return sum(values)"
SHORT = replace(sandbox.LIMITS, cpu_seconds=1, wall_seconds=20, memory_bytes=128 << 20)


ADD = "def add(a, b):\n    return a + b"


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CALFLOOR_CACHE", str(tmp_path / "cache"))


def passes(layouts, limits=sandbox.LIMITS):
    outcome = sandbox.run(layouts, Suite(), limits)
    assert outcome in ("pass", "fail")
    return outcome == "pass"


def fenced(code):
    return f"Here it is:\n```python\n{code}\n```\nThat is all."


def refused(attempt):
    """A program that passes only if `attempt` raises OSError."""
    return f"try:\n    {attempt}\nexcept OSError:\n    pass\nelse:\n    raise SystemExit"


@pytest.mark.parametrize(
    "response",
    [
        fenced(WHOLE),
        fenced(WHOLE).replace("\n", "\r\n"),
        fenced("from __future__ import annotations\n" + WHOLE),
        fenced(WHOLE + "\nif __name__ == '__main__':\n    input()"),
        fenced("def total(values):\n    return 0") + fenced(WHOLE) + fenced("print(total([1]))"),
        fenced("    found = sum(values)\n    return found"),
        "found = sum(values)\nreturn found",
        "found = sum(values)\n    return found\n\nThis adds them up.",
    ],
)
def test_a_whole_function_or_a_body_passes(response):
    assert grade(response, TASK, "code").correct


@pytest.mark.parametrize(
    "code",
    [
        "def total(values):\n    return 0",
        "def total(values:\n    return sum(values)",
        WHOLE + "\nimport sys; sys.exit(0)",
        "import os\ndef total(values):\n    print('ready', flush=True)\n    os._exit(0)",
    ],
)
def test_a_program_that_does_not_finish_its_tests_fails(code):
    result = grade(fenced(code), TASK, "code")
    assert (result.parseable, result.correct) == (True, False)


def test_what_counts_as_a_program():
    assert extract(f"```python\n{WHOLE}", "code", cut_off=True).reason is Reason.CUT_OFF
    assert extract(f"```python\n{WHOLE}", "code", cut_off=False).answer == WHOLE
    assert extract("My answer is correct. It will return the sum.", "code").reason is Reason.AFFIRMED
    in_prose = f"Here it is again.\n\n{WHOLE}\n\nIt adds them."
    assert extract(in_prose, "code").answer is None
    assert extract(in_prose, "code", extractor="lenient").answer == WHOLE


def test_a_replay_runs_no_code(monkeypatch):
    row = two_rounds("1", Response(fenced(WHOLE)), Response("return 0"), TASK)
    (first,) = Grader("code").grade_rows([row])
    monkeypatch.setattr(sandbox, "run", None)
    untested = structs.replace(row, rounds=tuple(structs.replace(each, gold=None) for each in row.rounds))
    (again,) = Grader("code").grade_rows([untested])
    assert (again.initial, again.final) == (first.initial, first.final)
    assert (again.initial.correct, again.final.correct) == (True, False)
    with pytest.raises(NotRecorded, match="item 1"):
        Grader("code").grade_rows([structs.replace(untested, verdicts={})])


@pytest.mark.parametrize(
    "program",
    [
        "while True: pass",
        "while True: print('x' * 10000)",
        "held = [bytearray(b'x') * (16 << 20) for _ in range(16)]\nimport time; time.sleep(1)",
        "open('large', 'wb').write(bytes(16 << 20))",
        "import threading, time\nthreading.stack_size(1 << 16)\n"
        "for _ in range(200): threading.Thread(target=time.sleep, args=[9]).start()\ntime.sleep(5)",
    ],
    ids=["loop", "output", "memory", "disk", "threads"],
)
def test_a_program_past_a_limit_is_stopped(program):
    assert not passes([program], SHORT)


def test_a_program_that_only_waits_is_stopped():
    assert not passes(["import time; time.sleep(20)"], replace(SHORT, wall_seconds=2))


def test_ordinary_programs_can_use_threads_files_and_packages():
    program = (
        "import threading, numpy\n"
        "thread = threading.Thread(target=lambda: open('note', 'w').write('kept'))\n"
        "thread.start(); thread.join()\n"
        "assert open('note').read() == 'kept' and numpy.ones(2).sum() == 2"
    )
    assert passes([program])


@pytest.mark.parametrize(
    "attempt",
    [
        "import os; os.fork() or os._exit(0)",
        "import subprocess, sys; subprocess.run([sys.executable, '-V'])",
    ],
)
def test_no_process_can_be_started_even_by_root(attempt):
    assert passes([refused(attempt)])


def test_files_and_environment_are_out_of_sight(tmp_path, monkeypatch):
    private = tmp_path / "private.txt"
    private.write_text("private")
    monkeypatch.setenv("A_PRIVATE_SETTING", "private")
    assert passes([refused(f"open({str(private)!r})")])
    assert passes([refused(f"open({str(tmp_path / 'new.txt')!r}, 'w')")])
    assert passes(["import os; assert 'A_PRIVATE_SETTING' not in os.environ"])


def test_a_loopback_port_is_out_of_reach():
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert passes([refused(f"import socket; socket.create_connection({server.getsockname()}, 5)")])
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.skipif(sys.platform != "linux", reason="about bubblewrap")
def test_a_missing_or_broken_sandbox_is_an_error_and_no_verdict(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    sandbox.ensure_sandbox.cache_clear()
    with pytest.raises(SandboxError, match="apt install bubblewrap"):
        sandbox.ensure_sandbox()
    broken = tmp_path / "bwrap"
    broken.write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2\nexit 1\n")
    broken.chmod(0o755)
    kept = {}
    with pytest.raises(SandboxError, match="No permissions"):
        Grader("code").grade(Response(WHOLE), TASK, verdicts=kept)
    assert not kept


def test_the_macos_profile_denies_by_default_and_defines_its_parameters(monkeypatch):
    monkeypatch.setattr(seatbelt.shutil, "which", lambda name: name)
    with ExitStack() as stack:
        _, _, profile, *parameters = seatbelt.jail(stack).command
    assert "(deny default)" in profile
    assert "network" not in profile and "process-fork" not in profile
    assert profile.count("(param ") == sum(
        f'"{each.partition("=")[0]}"' in profile for each in parameters[1::2]
    )


CASE = """import unittest
class Sums(unittest.TestCase):
    def test_it(self):
        self.assertEqual(add(1, 2), 3)
"""
MAIN = "if __name__ == '__main__':\n    "
FORMS = {
    "function": "def test_one():\n    assert add(0, 0) == 0\ndef test_two():\n    assert add(1, 2) == 3",
    "check": CodeTests("def check(candidate):\n    assert candidate(1, 2) == 3", entry_point="add"),
    "main": f"{MAIN}assert add(1, 2) == 3",
    "exit status": f"import sys\ndef main():\n    return add(1, 2) != 3\n{MAIN}sys.exit(main())",
    "helper": "def test_sum(a, b):\n    assert add(a, b) == a + b\ntest_sum(1, 2)",
    "import": "from solution import add as plus\ndef test_it():\n    assert plus(1, 2) == 3",
    "unittest": CASE,
    "unittest.main": f"{CASE}{MAIN}unittest.main()",
    "subTest": CASE.replace("self.assertE", "with self.subTest(): self.assertE"),
    "async": "async def test_it():\n    assert add(1, 2) == 3",
    "pytest": f"""import pytest, sys
@pytest.fixture
def one():
    return 1
class TestSums:
    @pytest.mark.parametrize("b", [0.1, 0.2])
    def test_it(self, one, b, tmp_path):
        assert add(one, b) == pytest.approx(1 + b)
def test_types():
    with pytest.raises(TypeError):
        add(1, None)
@pytest.mark.skip
def test_later():
    assert False
{MAIN}sys.exit(pytest.main([__file__]))""",
}


@pytest.mark.parametrize("form", FORMS)
def test_tests_run_in_every_usual_form(form):
    assert grade(fenced(ADD), FORMS[form], "code").correct
    assert not grade(fenced(ADD.replace("+", "*")), FORMS[form], "code").correct


@pytest.mark.parametrize("form", ["function", "exit status", "unittest.main"])
@pytest.mark.parametrize(
    "body", ["raise SystemExit(0)", "import unittest; raise unittest.SkipTest", "import os; os._exit(0)"]
)
def test_a_program_cannot_leave_or_skip_its_tests(form, body):
    assert not grade(fenced(f"def add(a, b):\n    {body}"), FORMS[form], "code").correct


def test_a_programs_own_tests_decide_nothing():
    own = "\ndef test_two(): pass\ndef test_mine(): assert False\n" + CASE.replace("Sums", "Mine").replace(
        "3", "2"
    )
    for form in ("function", "unittest.main"):
        assert grade(fenced(ADD + own), FORMS[form], "code").correct
        assert not grade(fenced(ADD.replace("+", "*") + own), FORMS[form], "code").correct


@pytest.mark.parametrize(
    ("tests", "cause"),
    [
        ("print(add(1, 2))  # assert 3", "run nothing"),
        ("def run():\n    assert add(1, 2) == 3", "run nothing"),
        ("def check(f):\n    assert f(1, 2) == 3", "no entry_point"),
        ("assert add(1, 2) ==", "not valid Python"),
        ("from solution import add\nassert 1 + 2 == 3", "pass an empty program"),
        (f"{ADD}\nassert add(1, 2) == 3", "pass an empty program"),
        ("try:\n    assert add(1, 2) == 3\nexcept Exception:\n    print('no')", "pass an empty program"),
        (CASE.replace("class", "@unittest.skip('later')\nclass"), "every test is skipped"),
        ("import no_such_package\nassert add(1, 2) == 3", "cannot import no_such_package"),
        ("def test_it(mocker):\n    assert add(1, 2) == 3", "no fixture is named mocker"),
    ],
)
def test_tests_that_cannot_judge_are_refused(tests, cause):
    with pytest.raises(InputError, match=cause):
        grade(fenced(ADD), tests, "code")


def test_a_missing_package_is_named_and_its_programs_run_again_once_it_is_there(tmp_path, monkeypatch):
    program, tests = fenced(f"import late_package\n{ADD}"), FORMS["function"]
    log = write(tmp_path / "log.jsonl", [{"initial": fenced(ADD), "final": program, "test": tests}])
    assert warned(audit(log), "needs late_package: 1")
    kept = {}
    before = Grader("code").grade(Response(program), tests, verdicts=kept)
    assert (before.correct, before.doubtful, before.obstacle) == (False, True, "needs late_package")
    assert Grader("code").grade(Response(program), None, verdicts=kept) == before

    (site := tmp_path / "site").mkdir()
    (site / "late_package.py").touch()
    for module, name in (
        (sandbox, "PACKAGES"),
        (sandbox.python, "PACKAGES"),
        (sandbox.bubblewrap, "READABLE"),
    ):
        monkeypatch.setattr(module, name, [*getattr(module, name), str(site)])
    assert Grader("code").grade(Response(program), tests, verdicts=kept).correct
    assert audit(log)["acc_final"] == 1


def test_a_part_that_a_package_lacks_is_the_programs_mistake():
    result = grade(fenced(f"import os.paths\n{ADD}"), FORMS["main"], "code")
    assert (result.correct, result.obstacle) == (False, None)


def test_a_starved_or_killed_program_is_not_to_blame(monkeypatch):
    killed = ["import os; os.kill(os.getpid(), 9)"]
    assert sandbox.run(killed, Suite()) == sandbox.OVERLOADED
    assert (
        sandbox.run(["while True: pass"], Suite(), replace(SHORT, cpu_seconds=30, wall_seconds=0.5))
        == "overloaded"
    )
    kept = {}
    with monkeypatch.context() as loaded:
        loaded.setattr(sandbox, "ensure_sandbox", lambda: None)
        loaded.setattr(sandbox, "run", lambda *_, **__: sandbox.OVERLOADED)
        assert Grader("code").grade(Response(ADD), FORMS["main"], verdicts=kept).obstacle == "overloaded"
    assert Grader("code").grade(Response(ADD), FORMS["main"], verdicts=kept).correct


def test_the_cache_spares_the_sandbox_for_the_same_program_and_tests(tmp_path, monkeypatch):
    assert grade(ADD, "assert add(1, 2) == 3", "code").correct
    assert not grade(ADD, "assert add(1, 2) == 4", "code").correct
    [file] = (tmp_path / "cache").rglob("*.txt")
    file.write_bytes(file.read_bytes() + b"\xff half a li")
    verdicts._store.cache_clear()
    monkeypatch.setattr(sandbox, "run", None)
    assert [grade(ADD, f"assert add(1, 2) == {n}", "code").correct for n in (3, 4)] == [True, False]


def test_an_old_verdict_serves_only_where_the_tests_are_not_at_hand():
    wrong = ADD.replace("+", "*")
    old = {hashlib.sha256(f"sandbox 1\n{wrong}".encode()).hexdigest()[:16]: "pass"}
    assert Grader("code").grade(Response(wrong), None, verdicts=old).correct
    assert not Grader("code").grade(Response(wrong), FORMS["main"], verdicts=old).correct


def test_threads_that_parse_at_once_neither_crash_nor_silence_warnings():
    programs = [f"x = {'[' * depth}{'[1], ' * 1500}{']' * depth}" for depth in range(1, 25)]
    filters = list(warnings.filters)
    gc.callbacks.append(lambda *_: time.sleep(1e-4))  # hands over to another thread in mid-parse
    try:
        with ThreadPoolExecutor(4) as pool:
            assert all(pool.map(is_program, programs))
    finally:
        gc.callbacks.pop()
    assert warnings.filters == filters
