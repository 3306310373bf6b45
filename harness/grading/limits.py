"""Watching a child process from outside, which needs nothing that macOS or Windows lacks."""

import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

_POLL_SECONDS, _LONGEST_POLL = 0.05, 0.25
PATIENCE = 5
KILLED = -9  # the status of a child that the system ended, as it does when memory runs out


@dataclass(frozen=True)
class Limits:
    cpu_seconds: float  # the limit that decides, so that a busy machine gives the same verdict
    wall_seconds: float  # for a child that waits without computing
    memory_bytes: int = 1 << 30
    threads: int = 64


class _Usage(NamedTuple):
    cpu_seconds: float
    memory_bytes: int
    threads: int
    wants_to_run: bool


def watch(
    child: subprocess.Popen[bytes], limits: Limits, finished: Callable[[float], bool]
) -> Literal["timeout", "crash", "starved"] | None:
    """Wait until `finished`, which may block for the seconds given, or until the child passes a limit.

    A child that is kept waiting for the processor gets PATIENCE times the wall time, and is then starved.
    """
    start, waited = time.monotonic(), 0.0
    first = None  # a worker has used CPU time before; most jobs end before anything is measured
    while not finished(min(_POLL_SECONDS + waited / 10, _LONGEST_POLL)):
        waited = time.monotonic() - start
        if (usage := _usage(child.pid)) is None:
            continue
        first = first or usage
        if usage.cpu_seconds - first.cpu_seconds > limits.cpu_seconds:
            return "timeout"
        if usage.memory_bytes > limits.memory_bytes or usage.threads > limits.threads:
            return "crash"
        if waited > limits.wall_seconds * (PATIENCE if usage.wants_to_run else 1):
            return "starved" if usage.wants_to_run else "timeout"
    return None


def _usage(pid: int) -> _Usage | None:
    import psutil

    with suppress(psutil.Error):  # it ended meanwhile
        root = psutil.Process(pid)
        family = [root, *root.children(recursive=True)]
        return _Usage(
            sum(sum(each.cpu_times()[:2]) for each in family),
            sum(each.memory_info().rss for each in family),
            sum(each.num_threads() for each in family),
            any(each.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP) for each in family),
        )
    return None
