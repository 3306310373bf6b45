"""The sympy grader's front: a worker process that can be killed, so that no expression stalls a run."""

import atexit
import json
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

from harness.errors import HarnessError
from harness.grading.limits import KILLED, PATIENCE, Limits, watch

LIMITS = Limits(cpu_seconds=5, wall_seconds=60)
_RATIONAL = re.compile(
    r"(?P<sign>-?)(?:(?P<plain>\d{1,50}(?:\.\d{1,50})?(?:/[1-9]\d{0,50})?)"
    r"|(?P<whole>[1-9]\d{0,50})?\\frac\{(?P<top>\d{1,50})\}\{(?P<bottom>[1-9]\d{0,50})\})"
)
_WORD = re.compile(r"[a-z]*[aeiou][a-z]*(?<=[a-z]{4})")
_OPTION = re.compile("[A-H]")
_IN_BASE = re.compile(r"([0-9A-F.]+)_\{?(\d+)\}?")


class _Worker:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        # Windows cannot wait on a pipe with a time limit, so a thread reads it.
        self._reader = ThreadPoolExecutor(1)

    def compare(self, answer: str, gold: str, limits: Limits) -> str:
        with self._lock:
            try:
                child = self._child = self._child or self._start()
                assert child.stdin and child.stdout
                with suppress(OSError):  # it was killed while idle, which its empty reply shows
                    child.stdin.write(
                        json.dumps([answer, gold, PATIENCE * limits.wall_seconds + 60]).encode() + b"\n"
                    )
                reply = self._reader.submit(child.stdout.readline)
                trouble = watch(child, limits, lambda seconds: bool(wait([reply], seconds).done))
                if not trouble and (verdict := reply.result().decode().strip()):
                    return verdict
                if trouble == "starved" or (not trouble and child.wait() == KILLED):
                    raise HarnessError("the machine had too little time or memory for sympy; run again")
            except BaseException:  # an interrupted exchange would leave its reply for the next one
                self.stop()
                raise
            self.stop()
            return trouble or "crash"

    def _start(self) -> subprocess.Popen[bytes]:
        script = Path(__file__).with_name("algebra_worker.py")
        pipe = subprocess.PIPE
        child = subprocess.Popen(
            [sys.executable, "-P", "-W", "ignore", script],
            bufsize=0,
            stdin=pipe,
            stdout=pipe,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # Ctrl-C must not read as a crash
        )
        assert child.stdout
        if (greeting := child.stdout.readline()).strip() != b"ready":
            cause = (greeting + child.communicate()[0]).decode(errors="replace").strip().rpartition("\n")[2]
            raise HarnessError(
                f"the sympy grader did not start ({cause}): pip install sympy 'math-verify[antlr4_11_0]'"
            )
        return child

    def stop(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            with suppress(OSError), child:
                child.kill()


_WORKER = _Worker()
atexit.register(_WORKER.stop)


def compare(answer: str, gold: str) -> str:
    """The verdict on two normalized expressions: pass, fail, timeout or crash."""
    return _WORKER.compare(answer, gold, LIMITS)


def plain_verdict(answer: str, gold: str) -> str | None:
    """The verdict where it needs no worker, which takes seconds to start."""
    if answer == gold:
        return "pass"
    if _WORD.fullmatch(answer) or _WORD.fullmatch(gold):
        return "fail"  # as a product of letters, "seat" would equal "east"
    if _OPTION.fullmatch(answer) and _OPTION.fullmatch(gold):
        return "fail"
    if _IN_BASE.fullmatch(answer) or _IN_BASE.fullmatch(gold):
        # The LaTeX parser drops a base, so that 52_8 would equal 52_9. The question names it, so 52 counts.
        return (
            "pass" if answer == _IN_BASE.sub(r"\1", gold) or gold == _IN_BASE.sub(r"\1", answer) else "fail"
        )
    if (given := _rational(answer)) is not None and (wanted := _rational(gold)) is not None:
        return "pass" if given == wanted else "fail"
    return None


def _rational(expression: str) -> Fraction | None:
    found = _RATIONAL.fullmatch(expression)
    if found is None:
        return None
    top, _, bottom = (found["plain"] or f"{found['top']}/{found['bottom']}").partition("/")
    size = int(found["whole"] or 0) + Fraction(top) / int(bottom or 1)
    return -size if found["sign"] else size
