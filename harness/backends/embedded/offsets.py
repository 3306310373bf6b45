"""From tokens' bytes to a reply, with its character offsets."""

import codecs
from collections.abc import Iterable, Sequence

from harness.backends.base import Reply, Token

Score = tuple[float, dict[str, float]]  # a token's logprob, and its alternatives


def assemble_reply(
    pieces: Sequence[bytes], scores: Sequence[Score], stopped: bool, prompt_tokens: int, cached_tokens: int
) -> Reply:
    """`pieces` leave out the end of the turn. `scores` are empty where none were asked for."""
    text, spans = decode_with_spans(pieces)
    scored = zip(pieces, spans, scores, strict=False)
    return Reply(
        text=text,
        finish="stop" if stopped else "length",
        prompt_tokens=prompt_tokens,
        cached_tokens=cached_tokens,
        completion_tokens=len(pieces) + stopped,
        tokens=tuple(Token(*span, *score) for piece, span, score in scored if piece),
    )


def decode_with_spans(pieces: Iterable[bytes]) -> tuple[str, list[tuple[int, int]]]:
    """A token that holds part of a character spans the whole of it, so spans can overlap."""
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    text, spans = "", []
    for piece in pieces:
        start = len(text)
        text += decoder.decode(piece)
        unfinished, _ = decoder.getstate()
        spans.append((start, len(text) + bool(unfinished)))
    return text + decoder.decode(b"", final=True), spans


def by_text(likeliest_first: Iterable[tuple[bytes, float]]) -> dict[str, float]:
    """Alternatives by their text. Where two tokens read the same, the likelier stands."""
    found: dict[str, float] = {}
    for piece, logprob in likeliest_first:
        found.setdefault(piece.decode(errors="replace"), logprob)
    return found
