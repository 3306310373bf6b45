"""From tokens' bytes to text and character offsets."""

import codecs
from collections.abc import Iterable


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
