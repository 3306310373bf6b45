"""Turn what a server said into a reply, and hold it to what was asked."""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from harness.backends.base import Reply, Request, Token
from harness.backends.served.faults import CONTEXT_REMEDY, Unmet
from harness.backends.served.tokens import Scored, place_tokens
from harness.errors import BackendError

_NUMBER = re.compile(r"-?[0-9][0-9.,]*")
_COUNTING_SLACK = 8  # hosted services count a few tokens differently from their own budget


class Completion(Struct, kw_only=True):
    """A server's answer in any dialect, not yet checked."""

    content: str
    finish: Literal["stop", "length"]
    thinking: str = ""
    scored: Sequence[Scored] = ()
    prompt_tokens: int | None = None
    cached_tokens: int | None = None
    completion_tokens: int | None = None


def checked_reply(request: Request, completion: Completion) -> Reply:
    _check_budget(request, completion)
    if request.one_of or request.number:
        _check_constraint(request, completion)
    thinking = ""
    if completion.thinking.strip():
        ended = completion.content or completion.finish == "stop"
        thinking = f"<think>{completion.thinking}{'</think>' if ended else ''}"
    tokens: tuple[Token, ...] = ()
    if request.logprobs:
        tokens = place_tokens(completion.content, completion.scored, len(thinking), request.alternatives)
        _check_logprobs(request, completion.content, tokens)
    return Reply(
        text=thinking + completion.content,
        finish=completion.finish,
        prompt_tokens=completion.prompt_tokens,
        cached_tokens=completion.cached_tokens,
        completion_tokens=completion.completion_tokens,
        tokens=tokens,
    )


def _check_budget(request: Request, completion: Completion) -> None:
    """A full context or a server's own cap also reads "length", and would be counted as the model's fault."""
    spent = completion.completion_tokens
    if completion.finish == "length" and spent and spent < request.max_tokens - _COUNTING_SLACK:
        raise BackendError(
            f"the reply was cut at {spent} of {request.max_tokens} tokens, so the context overflowed "
            f"or the server caps its replies; {CONTEXT_REMEDY}"
        )


def _check_constraint(request: Request, completion: Completion) -> None:
    answer = completion.content.strip()
    # A budget may end part of the way through an allowed answer.
    unfinished = completion.finish == "length" and bool(completion.content)
    if request.one_of:
        obeyed = answer in request.one_of or (
            unfinished and any(o.startswith(answer) for o in request.one_of)
        )
    else:
        obeyed = bool(_NUMBER.fullmatch(answer)) or (unfinished and answer in ("", "-"))
    if not obeyed:
        raise Unmet(f"the server ignored a constraint and replied {answer[:40]!r}")


def _check_logprobs(request: Request, content: str, tokens: Sequence[Token]) -> None:
    # Some servers cannot score a split character, so only ASCII is owed.
    owed = len(content.strip().encode("ascii", "ignore").replace(b" ", b""))
    if 2 * sum(token.end - token.start for token in tokens) < owed:
        raise Unmet("the server gave no logprobs that match its reply")
    if request.alternatives and tokens and not any(token.alternatives for token in tokens):
        raise Unmet("the server gave logprobs without the likeliest alternatives")
