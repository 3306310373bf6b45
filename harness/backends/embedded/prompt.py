"""A conversation as token ids, in which only the chat template can make a special token."""

import re
import secrets
from collections.abc import Callable, Iterable, Sequence

from harness.backends.base import Message, Request
from harness.errors import BackendError

Render = Callable[[list[dict[str, str]]], str]  # ends with the opening of the assistant's turn
Tokenize = Callable[[str, bool], Sequence[int]]  # the flag says whether text may become special tokens


class PromptEncoder:
    def __init__(self, render: Render, tokenize: Tokenize, special_ids: dict[str, int]) -> None:
        self._render = render
        self._tokenize = tokenize
        self._special_ids = special_ids
        longest_first = sorted(filter(None, special_ids), key=len, reverse=True)
        self._special = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")
        self._guard = f"\ue000{secrets.token_hex(8)}\ue001"

    def encode(self, messages: Iterable[Message], prefill: str = "") -> list[int]:
        turns = [{"role": message.role, "content": self._defuse(message.content)} for message in messages]
        text = self._render(turns) + self._defuse(prefill)
        if self._guard not in text:
            return list(self._tokenize(text, True))
        # Cut at the template's own special tokens, as tokenizers do, and encode the rest as plain text.
        ids: list[int] = []
        for index, part in enumerate(self._special.split(text)):
            if index % 2:
                ids.append(self._special_ids[part])
            elif part:
                ids.extend(self._tokenize(part.replace(self._guard, ""), False))
        return ids

    def _defuse(self, text: str) -> str:
        """Breaks each special token's spelling with a guard that comes out again before tokenizing."""
        return self._special.sub(lambda found: self._guard.join(found[0]), text)


def check_fits(prompt_tokens: int, request: Request, context: int) -> None:
    """Refuses before generating: a reply cut by the context would pass for one cut by its budget."""
    if prompt_tokens + request.max_tokens > context:
        raise BackendError(
            f"context overflow: a prompt of {prompt_tokens:,} tokens and a reply of up to"
            f" {request.max_tokens:,} do not fit the context of {context:,}; raise the model's `context`"
            " if it allows more, or lower the token budgets"
        )


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    """The length of the common prefix."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(first), len(second)))
