"""Place a server's per-token logprobs on the text of its reply."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from msgspec import Struct

from harness.backends.base import Token

_UNKNOWN = -9999.0  # the marker of OpenAI and vLLM for a token that they did not score
_MOST_TRAILING = 4
_Span = tuple[int, int]


class Alternative(Struct, gc=False):
    token: str = ""
    logprob: float | None = None


class Scored(Alternative, gc=False):
    """An entry of a logprobs list, which has one shape in OpenAI's API and in ollama's."""

    bytes: list[int] | None = None
    top_logprobs: list[Alternative] | None = None


def place_tokens(text: str, scored: Sequence[Scored], shift: int, alternatives: int) -> tuple[Token, ...]:
    """Entries outside `text` (thinking, the end-of-turn token) or with no known logprob are left out."""
    target = text.encode()
    # A character can span tokens, so only their bytes can be joined.
    pieces = [bytes(entry.bytes) if entry.bytes else entry.token.encode() for entry in scored]
    owner = None if text.isascii() else [i for i, char in enumerate(text) for _ in char.encode()]
    tokens = []
    for entry, (start, end) in zip(scored, _spans(target, pieces), strict=True):
        start, end = max(start, 0), min(end, len(target))
        if start >= end or entry.logprob is None or entry.logprob <= _UNKNOWN:
            continue
        if owner:
            start, end = owner[start], owner[end - 1] + 1
        likeliest = _likeliest(entry.top_logprobs or (), alternatives) if alternatives else {}
        tokens.append(Token(start + shift, end + shift, entry.logprob, likeliest))
    return tuple(tokens)


def _likeliest(entries: Sequence[Alternative], count: int) -> dict[str, float]:
    known = [(e.logprob, e.token) for e in entries if e.logprob is not None and e.logprob > _UNKNOWN]
    likeliest: dict[str, float] = {}
    for logprob, token in sorted(known, reverse=True)[:count]:
        likeliest.setdefault(token, logprob)
    return likeliest


def _spans(target: bytes, pieces: Sequence[bytes]) -> list[_Span]:
    """The text ends where the tokens do, but for an end-of-turn token and trimmed space."""
    joined, written = b"".join(pieces), target.rstrip()
    edges = list(accumulate(map(len, pieces), initial=0))
    for edge in edges[: -_MOST_TRAILING - 2 : -1]:
        if written and (head := joined[:edge].rstrip()).endswith(written):
            origin = len(head) - len(written)
            return list(pairwise(edge - origin for edge in edges))
    return list(_match_backwards(target, pieces))[::-1]


def _match_backwards(target: bytes, pieces: Sequence[bytes]) -> Iterator[_Span]:
    """For servers that drop or garble a split character's tokens. Thinking comes first, so start last."""
    cursor = len(target)
    for piece in reversed(pieces):
        end = cursor
        while end and not target.endswith(piece, 0, end) and not 32 < target[end - 1] < 128:
            end -= 1  # only spaces and non-ASCII bytes may go unmatched
        if piece and target.endswith(piece, 0, end):
            cursor = end - len(piece)
            yield cursor, end
            continue
        # The readable start of a garbled token is in the text too, and must not block the tokens before it.
        head, garbled, _ = piece.partition("\ufffd".encode())
        if garbled and target.endswith(head.strip(), 0, end):
            cursor = end - len(head.strip())
        yield 0, 0
