"""One reply as it is generated, with guesses at its next tokens."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from harness.backends.base import Request
from harness.backends.engines.onnx.network import Logits
from harness.backends.engines.tokens import Score, Vocabulary, by_text


class Decoding:
    def __init__(self, request: Request, vocabulary: Vocabulary) -> None:
        self._request, self._vocabulary = request, vocabulary
        self._random = np.random.default_rng(request.seed % 2**64) if request.temperature else None
        self.tokens: list[int] = []
        self.pieces: list[bytes] = []  # without the end of the turn
        self.scores: list[Score] = []
        self._allowed = self._constrain()

    @property
    def stopped(self) -> bool:
        return len(self.tokens) > len(self.pieces)

    @property
    def room(self) -> int:
        return 0 if self.stopped else max(0, self._request.max_tokens - len(self.tokens))

    def choose(self, logits: Logits) -> int:
        candidates: NDArray[np.floating] = logits[self._allowed] if self._allowed else logits
        if self._random:
            # Gumbel noise, which `gumbel` is slower to draw.
            noise = -np.log(self._random.standard_exponential(len(candidates)))
            candidates = candidates / self._request.temperature + noise
        best = int(candidates.argmax())
        token = self._allowed[best] if self._allowed else best
        if self._request.logprobs:
            self.scores.append(self._score(logits, token))
        self._accept(token)
        if self.room and self._allowed == self._vocabulary.ends:  # no need to ask the model
            self._accept(self._allowed[0])
        return token

    def _accept(self, token: int) -> None:
        self.tokens.append(token)
        if token not in self._vocabulary.ends:
            self.pieces.append(self._vocabulary.piece(token))
            self._allowed = self._constrain()

    def _constrain(self) -> list[int]:
        """Empty where any token may come next."""
        if not (self._request.one_of or self._request.number):
            return []
        return self._vocabulary.allowed(self._request, b"".join(self.pieces))

    def _score(self, logits: Logits, token: int) -> Score:
        logprobs = logits - logits.max()
        logprobs -= np.log(np.exp(logprobs).sum(dtype=np.float64))
        count = min(self._request.alternatives, len(logits))
        top = np.argpartition(logprobs, -count)[-count:].tolist() if count else []
        ranked = sorted(((float(logprobs[other]), other) for other in top), reverse=True)
        return float(logprobs[token]), by_text((self._vocabulary.piece(t), logprob) for logprob, t in ranked)


# Half as many tokens as match did best when recorded cells of 360M to 3B were replayed at their steps' costs.
LONGEST_GUESS = 16


def guess(tokens: Sequence[int], most: int) -> list[int]:
    """What followed the latest of the longest earlier matches of the end, for half of that match's length."""
    text = "".join(map(chr, tokens))  # a character a token, for the speed of `rfind`
    found, matched = 0, 0
    while matched < 2 * LONGEST_GUESS and (start := text.rfind(text[-matched - 1 :], 0, -1)) >= 0:
        matched += 1
        found = start + matched
    return list(tokens[found : found + min(most, matched // 2)])
