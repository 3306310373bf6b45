"""Watching a child process from outside, which works where the system ignores resource limits (macOS)."""

import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Limits:
    cpu_seconds: float  # the limit that decides, so that a busy machine gives the same verdict
    wall_seconds: float  # for a child that waits without computing
    memory_bytes: int = 1 << 30
    threads: int = 64


def watch(
    child: "subprocess.Popen[bytes]", limits: Limits, finished: Callable[[float], bool]
) -> Literal["timeout", "crash"] | None:
    """Wait until `finished`, which may block for the seconds given, or until the child passes a limit."""
    deadline = time.monotonic() + limits.wall_seconds
    while not finished(_POLL_SECONDS):
        if time.monotonic() > deadline:
            return "timeout"
        if _too_large(child.pid, limits):
            return "crash"
    return None


def _too_large(pid: int, limits: Limits) -> bool:
    import psutil

    with suppress(psutil.Error):  # it ended meanwhile
        root = psutil.Process(pid)
        family = [root, *root.children(recursive=True)]
        return (
            sum(each.memory_info().rss for each in family) > limits.memory_bytes
            or sum(each.num_threads() for each in family) > limits.threads
        )
    return False
