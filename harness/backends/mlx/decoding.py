"""One reply as it is generated."""

from collections import deque
from typing import Any

import mlx.core as mx

from harness.backends.base import Reply, Request
from harness.backends.embedded.offsets import Score, assemble_reply, by_text
from harness.backends.embedded.vocabulary import Vocabulary


class Decoding:
    """A logits processor that also keeps the raw logprobs, which mlx-lm takes only after its processors."""

    def __init__(self, request: Request, vocabulary: Vocabulary) -> None:
        self._request = request
        self._vocabulary = vocabulary
        self._key = mx.random.key(request.seed % 2**64) if request.temperature else None
        self._steps = 0
        self._written = b""  # what the constraint has seen; mlx-lm runs one step ahead of `accept`
        self._raw: deque[Any] = deque()
        self._accepted: list[int] = []
        self._scores: list[Score] = []

    def __call__(self, context: Any, logits: Any) -> Any:
        # In bfloat16 every probability above about 0.94 would come out as exactly 1.
        logits = logits.astype(mx.float32)
        if self._request.logprobs:
            shifted = logits[0] - logits.max()
            self._raw.append(shifted - mx.logsumexp(shifted))
        if self._request.one_of or self._request.number:
            if self._steps:
                self._written += self._vocabulary.piece(context[-1].item())
            allowed = self._vocabulary.allowed(self._request, self._written)
            mask = mx.full(logits.shape[-1], -mx.inf)
            mask[mx.array(allowed)] = 0.0
            logits = logits + mask
        if self._key is not None:
            # With Gumbel noise the batch's argmax is a draw, from this reply's own seed.
            self._key, key = mx.random.split(self._key)
            logits = logits / self._request.temperature + mx.random.gumbel(logits.shape, key=key)
        self._steps += 1
        return logits

    def accept(self, token: int) -> None:
        self._accepted.append(token)
        if self._request.logprobs:
            raw = self._raw.popleft()
            self._scores.append((raw[token].item(), self._alternatives(raw)))

    def reply(self, stopped: bool, prompt_tokens: int, cached_tokens: int) -> Reply:
        pieces = [self._vocabulary.piece(token) for token in self._accepted[: -1 if stopped else None]]
        return assemble_reply(pieces, self._scores, stopped, prompt_tokens, cached_tokens)

    def _alternatives(self, raw: Any) -> dict[str, float]:
        if not (count := min(self._request.alternatives, raw.size)):
            return {}
        top: Any = mx.argpartition(-raw, count - 1)[:count]
        ranked = sorted(zip(raw[top].tolist(), top.tolist(), strict=True), reverse=True)
        return by_text((self._vocabulary.piece(token), logprob) for logprob, token in ranked)
