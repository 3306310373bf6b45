"""Runs conversations on a backend's slots. Every backend gets its batching and prefix reuse from here."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from harness.backends.base import Backend
from harness.protocols.dialogue import Dialogue
from harness.protocols.job import Unit
from harness.store.schema import Turn


def run_units(
    backend: Backend,
    units: Sequence[Unit],
    finished: Callable[[Unit, Dialogue], None],
    known: Mapping[str, Turn],
) -> None:
    """An item keeps its slot, and so its cache, through all its calls; a free slot takes the next at once.

    After a failure no new item starts, but those in flight may finish and are kept.
    """
    waiting = deque(units)
    interrupted = Event()

    def serve(slot: int) -> None:
        try:
            while unit := _next(waiting):
                dialogue = Dialogue(backend, slot, known, interrupted)
                unit.converse(dialogue)
                finished(unit, dialogue)
        finally:
            waiting.clear()

    pool = ThreadPoolExecutor(backend.slots)
    try:
        slots = [pool.submit(serve, slot) for slot in range(min(backend.slots, len(units)))]
        failures = [error for slot in slots if (error := slot.exception())]
    except KeyboardInterrupt:
        interrupted.set()
        waiting.clear()
        backend.close()
        raise
    finally:
        pool.shutdown()
    if failures:
        raise failures[0]


def _next(waiting: deque[Unit]) -> Unit | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None
