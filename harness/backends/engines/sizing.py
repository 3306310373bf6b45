"""How much of the machine an engine takes."""

import math
import os
from pathlib import Path

import psutil

from harness.backends.base import ModelSpec
from harness.errors import InputError

DEFAULT_CONTEXT = 4096
_MOST_THREADS = 512  # llama.cpp's limit
_MEMORY_SHARE = 0.6  # the rest is for compute buffers and the user's other programs
_CGROUP = Path("/sys/fs/cgroup")


def usable_context(spec: ModelSpec, trained: int | None) -> int:
    """No longer than the model was trained for."""
    wanted = spec.context or DEFAULT_CONTEXT
    return min(wanted, trained or wanted)


def default_slots(weight_bytes: int, bytes_per_slot: int, most: int = 16) -> int:
    free = min([psutil.virtual_memory().available, *_container_limit("memory.max")])
    spare = free * _MEMORY_SHARE - weight_bytes
    return max(1, min(most, int(spare // max(1, bytes_per_slot))))


def thread_count() -> int:
    if chosen := os.environ.get("CALFLOOR_THREADS"):
        if not chosen.isdecimal() or not 1 <= int(chosen) <= _MOST_THREADS:
            raise InputError(
                f"CALFLOOR_THREADS must be a whole number from 1 to {_MOST_THREADS}, not {chosen!r}"
            )
        return int(chosen)
    return usable_cores()


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if quota := _container_limit("cpu.max"):
        allowed = min(allowed, math.ceil(quota[0] / quota[1]))
    # Twin hardware threads pay on a small virtual machine, and slow a large one down.
    return min(allowed, max(4, psutil.cpu_count(logical=False) or allowed))


def _container_limit(name: str) -> list[int]:
    """Empty where there is none. Inside a container, psutil reports the whole host."""
    try:
        return [int(word) for word in (_CGROUP / name).read_text().split()]
    except OSError, ValueError:  # no cgroups, or the limit is "max"
        return []
