"""Caches kept between calls. A snapshot is never written to: each call works on a copy."""

from collections import defaultdict
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from mlx_lm.models.cache import KVCache, make_prompt_cache, trim_prompt_cache

from harness.backends.embedded.prompt import shared_length


@dataclass(frozen=True)
class Snapshot:
    tokens: list[int]  # exactly those that the cache has seen
    cache: list[Any]


class Snapshots:
    def __init__(self, network: Any) -> None:
        # On a recurrent or sliding-window cache `trim_prompt_cache` can do nothing, without an error.
        self.trimmable = all(type(layer) is KVCache for layer in make_prompt_cache(network))
        self._by_slot: dict[int, list[Snapshot]] = defaultdict(list)

    def __bool__(self) -> bool:
        return any(self._by_slot.values())

    def branch(self, slot: int, prompt: list[int], turn_ends: list[int]) -> tuple[Any, list[int]]:
        """A cache for the start of `prompt`, or None, and where to cut the rest for new snapshots.

        The first cut is the cache's own length.
        """
        head = prompt[:-1]  # the last token must be computed, for its logits
        own = self._by_slot[slot]
        everyones = [snapshot for kept in (own, *self._by_slot.values()) for snapshot in kept]
        best = max(everyones, key=lambda snapshot: self._usable(snapshot, head), default=None)
        reused = self._usable(best, head) if best else 0
        cache = deepcopy(best.cache) if best and reused else None
        if self.trimmable:
            if best and cache:
                trim_prompt_cache(cache, len(best.tokens) - reused)
            return cache, [reused] if best else [0, len(head)]
        # Where this prompt leaves an earlier text, its sibling branches will probably leave it too.
        fork = max((shared_length(snapshot.tokens, head) for snapshot in own), default=0)
        ancestors = [snapshot for snapshot in own if self._usable(snapshot, head)]
        own[:] = ancestors[:1] + ancestors[1:][-2:]  # the worked example, and the latest turns
        return cache, [reused, *sorted({cut for cut in (*turn_ends, fork) if reused < cut <= len(head)})]

    def keep(self, slot: int, tokens: list[int], cache: list[Any]) -> None:
        if self.trimmable:
            self._by_slot[slot].clear()
        self._by_slot[slot].append(Snapshot(list(tokens), cache))

    def _usable(self, snapshot: Snapshot, head: list[int]) -> int:
        shared = shared_length(snapshot.tokens, head)
        return shared if self.trimmable or shared == len(snapshot.tokens) else 0
