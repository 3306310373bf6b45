"""Find out what a server really does, with a few tiny requests. Many ignore a field and answer 200."""

from collections.abc import Callable
from typing import Protocol

from msgspec.structs import replace

from harness.backends.base import Capability, Message, Reply, Request
from harness.backends.served.faults import Refused, Unmet

# Even a 135M model goes on with "fox", and no model would start with these words unprompted.
QUESTION = "Repeat this sentence: the quick brown fox jumps over the lazy dog."
PREFILL = "As you wish, the quick brown"
_MOST_PREFILL_TOKENS = 9  # it has 7; closing it as a turn and opening another adds 3 or more
PLAIN = Request(messages=(Message("user", QUESTION),), max_tokens=16)


class Server(Protocol):
    """One model at one base URL."""

    slots: int  # items that it is sent at once, unless the study says otherwise
    lacks: dict[Capability, str]  # what its API cannot be asked for, and why
    echoes_prefill: bool
    provenance: dict[str, str | int]

    def complete(self, request: Request, slot: int) -> Reply: ...


def find_missing(server: Server) -> dict[Capability, str]:
    """Each capability that the server lacks, with the reason. A fault of the service is raised instead."""
    plain = server.complete(PLAIN, 0)
    missing = dict(server.lacks)
    for capability, check in _CHECKS.items():
        if capability not in missing:
            try:
                check(server, plain)
            except (Refused, Unmet) as reason:
                missing[capability] = str(reason)
    return missing


def _check_logprobs(server: Server, plain: Reply) -> None:
    reply = server.complete(replace(PLAIN, logprobs=True, alternatives=20), 0)
    if not any(token.logprob < 0 or len(token.alternatives) > 1 for token in reply.tokens):
        raise Unmet("the server gave no logprobs, or only placeholders")


def _check_prefill(server: Server, plain: Reply) -> None:
    reply = server.complete(replace(PLAIN, prefill=PREFILL), 0)
    server.echoes_prefill = reply.text.startswith(PREFILL)
    if not reply.text.removeprefix(PREFILL).strip().startswith("fox"):
        raise Unmet("the model did not continue a prefilled reply")
    if reply.prompt_tokens and plain.prompt_tokens:
        added = reply.prompt_tokens - plain.prompt_tokens
        if added > _MOST_PREFILL_TOKENS:
            raise Unmet("the chat template closes a prefilled reply and opens a new turn")


def _check_constraints(server: Server, plain: Reply) -> None:
    short = replace(PLAIN, max_tokens=4)
    server.complete(replace(short, one_of=("Q", "Z")), 0)
    server.complete(replace(short, number=True), 0)


_CHECKS: dict[Capability, Callable[[Server, Reply], None]] = {
    Capability.LOGPROBS: _check_logprobs,
    Capability.PREFILL: _check_prefill,
    Capability.CONSTRAINTS: _check_constraints,
}
