"""Runs generated programs with no network, none of the user's files or environment, and bounded resources."""

import marshal
import os
import secrets
import select
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache
from pathlib import Path

from harness.errors import SandboxError
from harness.grading.limits import Limits, watch
from harness.grading.sandbox import bubblewrap, seatbelt
from harness.grading.sandbox.python import ENVIRONMENT, EXECUTABLE, PACKAGES

# Generous, because a right but slow program near the limit passes or fails with the machine's load.
LIMITS = Limits(cpu_seconds=30, wall_seconds=180)
_RUNNER = Path(__file__).with_name("runner.py").read_text(encoding="utf-8")


@cache
def ensure_sandbox() -> None:
    """Raise SandboxError, saying what to install, unless a program can be run safely here."""
    if not passes(["import collections, math, re"]):
        raise SandboxError("the code sandbox starts, but Python's standard library cannot be used inside it")


def passes(layouts: Sequence[str], limits: Limits = LIMITS) -> bool:
    """Whether the first of these sources that compiles runs to its end within the limits."""
    token = secrets.token_hex(16).encode()
    try:
        with ExitStack() as stack:
            job = stack.enter_context(tempfile.TemporaryFile())
            job.write(
                marshal.dumps((list(layouts), token, PACKAGES, limits.cpu_seconds, limits.memory_bytes))
            )
            job.seek(0)
            jail = seatbelt.jail(stack) if sys.platform == "darwin" else bubblewrap.jail(stack)
            child = stack.enter_context(
                subprocess.Popen(
                    [*jail.command, EXECUTABLE, "-S", "-P", "-B", "-c", _RUNNER],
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
            return _reached_end(child, token, limits)
    except OSError as error:
        raise SandboxError(f"the code sandbox could not be started: {error}") from error


def _reached_end(child: "subprocess.Popen[bytes]", token: bytes, limits: Limits) -> bool:
    assert child.stdout
    pipe = child.stdout.fileno()
    report = bytearray()

    def finished(wait: float) -> bool:
        if not select.select([pipe], [], [], wait)[0]:
            return False
        chunk = os.read(pipe, 4096)
        report.extend(chunk)
        return not chunk or len(report) > 4096

    watch(child, limits, finished)
    if b"ready\n" not in report:
        cause = report.decode(errors="replace").strip().rpartition("\n")[2] or "it gave no reason"
        hint = "" if sys.platform == "darwin" else f"; {bubblewrap.HINT}"
        raise SandboxError(f"the code sandbox did not start ({cause}){hint}")
    return token in report
