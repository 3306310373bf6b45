"""Requests and replies in llama.cpp's own terms."""

from collections.abc import Sequence
from typing import Any

from harness.backends.base import Reply, Request, Token
from harness.backends.constraints import as_grammar
from harness.backends.embedded.offsets import by_text


def completion_body(request: Request, prompt: Sequence[int], slot: int) -> dict[str, Any]:
    body = {
        "prompt": prompt,
        "id_slot": slot,
        "cache_prompt": True,
        "n_predict": request.max_tokens,
        "n_probs": max(request.alternatives, request.logprobs),
        # Naming the samplers also turns off the penalties and cut-offs that a GGUF file may ask for.
        "samplers": ["temperature" if request.temperature else "top_k"],
        "top_k": 1,
        "temperature": request.temperature,
        "mirostat": 0,
        "seed": request.seed % 0xFFFF_FFFF,  # the value above these means "random"
    }
    if request.one_of or request.number:
        body["grammar"] = as_grammar(request)
    return body


def read_reply(chunks: Sequence[dict[str, Any]], request: Request) -> Reply:
    """A chunk holds one token. Of a character split over tokens, only the last one's logprob is known."""
    text, tokens = "", []
    for choice in (chunk["choices"][0] for chunk in chunks):
        start, text = len(text), text + choice["text"]
        if choice["text"] and choice["logprobs"]:  # the end-of-turn token has no text
            (entry,) = choice["logprobs"]["content"]
            alternatives = _alternatives(entry) if request.alternatives else {}
            tokens.append(Token(start, len(text), entry["logprob"], alternatives))
    usage = chunks[-1]["usage"]
    return Reply(
        text=text,
        finish="stop" if chunks[-1]["choices"][0]["finish_reason"] == "stop" else "length",
        prompt_tokens=usage["prompt_tokens"],
        cached_tokens=usage["prompt_tokens_details"]["cached_tokens"],
        completion_tokens=usage["completion_tokens"],
        tokens=tuple(tokens),
    )


def _alternatives(entry: dict[str, Any]) -> dict[str, float]:
    return by_text((bytes(other["bytes"]), other["logprob"]) for other in entry["top_logprobs"])
