"""Continuous batching: calls join and leave one running batch."""

from collections import deque
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import mlx.core as mx
from mlx_lm.generate import BatchGenerator

from harness.backends.base import Message, Reply, Request
from harness.backends.embedded.prompt import check_fits, shared_length
from harness.backends.mlx.decoding import Decoding
from harness.backends.mlx.model import Model
from harness.backends.mlx.snapshots import Snapshots
from harness.backends.mlx.vocabulary import Vocabulary
from harness.errors import HarnessError


@dataclass(frozen=True)
class Call:
    request: Request
    slot: int
    reply: Future[Reply] = field(default_factory=Future)


@dataclass(frozen=True)
class _Running:
    call: Call
    prompt: list[int]
    cuts: list[int]  # the tokens reused, then the lengths at which to take a snapshot
    decoding: Decoding


class Batcher:
    """Used from one thread, since mlx ties its streams to the thread that made them."""

    def __init__(self, model: Model, slots: int, context: int) -> None:
        self.waiting: deque[Call] = deque()
        self._running: dict[int, _Running] = {}
        self._context = context
        self._prompts = model.prompt_encoder()
        self._vocabulary = Vocabulary(model.tokenizer)
        self._snapshots = Snapshots(model.network)
        self._generator = BatchGenerator(
            model.network,
            stop_tokens=[[token] for token in self._vocabulary.ends],
            completion_batch_size=slots,
            prefill_batch_size=min(slots, 8),
            prefill_step_size=512,
            stream=mx.default_stream(mx.default_device()),
        )

    @property
    def busy(self) -> bool:
        return bool(self.waiting or self._running)

    def step(self) -> None:
        # The very first call goes alone until it has a snapshot, so the worked example is computed once.
        while self.waiting and (self._snapshots or not self._running):
            call = self.waiting.popleft()
            try:
                self._admit(call)
            except HarnessError as error:
                call.reply.set_exception(error)
        filled, generated = self._generator.next()
        for part in filled:
            running = self._running[part.uid]
            if part.end_of_segment and running.cuts[0] + part.progress[0] in running.cuts[1:]:
                cache, tokens = self._generator.extract_cache([part.uid])[part.uid]
                self._keep(running, tokens, cache)
        for token in generated:
            running = self._running[token.uid]
            running.decoding.accept(token.token)
            if token.finish_reason:
                del self._running[token.uid]
                # The cache has also seen the last token, end of turn or not.
                self._keep(running, token.all_tokens, token.prompt_cache)
                stopped = token.finish_reason == "stop"
                running.call.reply.set_result(
                    running.decoding.reply(stopped, len(running.prompt), running.cuts[0])
                )

    def close(self) -> None:
        self._generator.close()

    def _admit(self, call: Call) -> None:
        request = call.request
        prompt = self._prompts.encode(request.messages, request.prefill)
        check_fits(len(prompt), request, self._context)
        turn_ends = [] if self._snapshots.trimmable else self._turn_ends(request.messages, prompt)
        cache, cuts = self._snapshots.branch(call.slot, prompt, turn_ends)
        decoding = Decoding(request, self._vocabulary)
        (uid,) = self._generator.insert_segments(
            [[prompt[start:end] for start, end in pairwise([*cuts, len(prompt)])]],
            max_tokens=[request.max_tokens],
            caches=[cache],
            all_tokens=[prompt[: cuts[0]]],
            logits_processors=[[decoding]],
        )
        self._running[uid] = _Running(call, prompt, cuts, decoding)

    def _turn_ends(self, messages: tuple[Message, ...], prompt: list[int]) -> list[int]:
        """Where a sibling question and a later turn leave this prompt.

        Found from tokens, because Qwen's template drops the empty think block from earlier turns.
        """
        sibling = (*messages[:-1], Message("user", ""))
        later = (*messages, Message("assistant", ""), Message("user", ""))
        return [shared_length(prompt, self._prompts.encode(other)) for other in (sibling, later)]

    def _keep(self, running: _Running, tokens: list[int], cache: list[Any]) -> None:
        # Left lazy, a snapshot would hold on to the whole batch's cache.
        mx.eval([layer.state for layer in cache])
        self._snapshots.keep(running.call.slot, tokens, cache)
