"""How many items an engine holds at once."""

import psutil

DEFAULT_CONTEXT = 4096
MOST_SLOTS = 16  # decoding on a CPU gains little from a larger batch
_MEMORY_SHARE = 0.6  # the rest is for compute buffers and the user's other programs


def default_slots(weight_bytes: int, bytes_per_slot: int) -> int:
    spare = psutil.virtual_memory().available * _MEMORY_SHARE - weight_bytes
    return max(1, min(MOST_SLOTS, int(spare // max(1, bytes_per_slot))))
