"""Runs generated programs with no network, none of the user's files or environment, and bounded resources."""

import marshal
import os
import secrets
import select
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

from harness.errors import SandboxError
from harness.grading.code import Suite
from harness.grading.limits import KILLED, Limits, watch
from harness.grading.sandbox import bubblewrap, seatbelt
from harness.grading.sandbox.python import ENVIRONMENT, EXECUTABLE, PACKAGES

# Generous, because a right but slow program near the limit passes or fails with the machine's load.
LIMITS = Limits(cpu_seconds=30, wall_seconds=180)
OVERLOADED = "overloaded"
RUNNER = Path(__file__).with_name("runner.py").read_text(encoding="utf-8")
_LOADER = "import marshal, sys; exec(marshal.load(sys.stdin.buffer))"


@cache
def ensure_sandbox() -> None:
    """Raise SandboxError, saying what to install, unless a program can be run safely here."""
    if run(["import collections, math, re"], Suite()) != "pass":
        raise SandboxError("the code sandbox starts, but Python's standard library cannot be used inside it")


@cache
def _compiled_runner() -> bytes:
    """So that each program need not compile it anew."""
    return marshal.dumps(compile(RUNNER, "<runner>", "exec", optimize=0))


def run(layouts: Sequence[str], suite: Suite, limits: Limits = LIMITS, control: Sequence[str] = ()) -> str:
    """Run the first of these sources that compiles, and then the tests.

    The outcome is "pass" or "fail"; "needs PACKAGE" or OVERLOADED, which say nothing about the program; or
    "broken CAUSE" where the tests cannot run. After a pass, the tests run again on `control`, which spares
    a second sandbox; if it fails them, the outcome is "pass unlike the control".
    """
    if sys.platform == "win32":
        raise SandboxError("generated code runs only in a sandbox, and Windows has none: use WSL")
    token = secrets.token_hex(16).encode()
    try:
        with ExitStack() as stack:
            job = stack.enter_context(tempfile.TemporaryFile())
            work: Any = (list(layouts), list(control), tuple(suite), token, PACKAGES)
            job.write(_compiled_runner() + marshal.dumps((*work, limits.cpu_seconds, limits.memory_bytes)))
            job.seek(0)
            jail = seatbelt.jail(stack) if sys.platform == "darwin" else bubblewrap.jail(stack)
            child = stack.enter_context(
                subprocess.Popen(
                    [*jail.command, EXECUTABLE, "-S", "-P", "-B", "-c", _LOADER],
                    stdin=job,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    cwd=jail.folder,
                    env=ENVIRONMENT | {"HOME": jail.folder, "TMPDIR": jail.folder},
                    pass_fds=jail.descriptors,
                    start_new_session=True,
                )
            )
            stack.callback(child.kill)
            return _outcome(child, token, limits)
    except OSError as error:
        raise SandboxError(f"the code sandbox could not be started: {error}") from error


def _outcome(child: subprocess.Popen[bytes], token: bytes, limits: Limits) -> str:
    assert child.stdout
    pipe = child.stdout.fileno()
    report = bytearray()

    def finished(wait: float) -> bool:
        if not select.select([pipe], [], [], wait)[0]:
            return False
        chunk = os.read(pipe, 4096)
        report.extend(chunk)
        return not chunk or len(report) > 4096

    trouble = watch(child, limits, finished)
    if b"ready\n" not in report:
        cause = report.decode(errors="replace").strip().rpartition("\n")[2] or "it gave no reason"
        hint = "" if sys.platform == "darwin" else f"; {bubblewrap.HINT}"
        raise SandboxError(f"the code sandbox did not start ({cause}){hint}")
    if token in report:
        return report.partition(token)[2].decode(errors="replace") or "fail"
    if trouble is None and len(report) <= 4096:
        # Its pipe closed with no outcome. bubblewrap gives a signal as a status over 128.
        trouble = watch(child, limits, lambda wait: _has_ended(child, wait))
        if child.returncode in (KILLED, 128 - KILLED):
            return OVERLOADED
    return OVERLOADED if trouble == "starved" else "fail"


def _has_ended(child: subprocess.Popen[bytes], wait: float) -> bool:
    with suppress(subprocess.TimeoutExpired):
        child.wait(wait)
    return child.returncode is not None
