"""Requests and replies in llama.cpp's own terms."""

import json
from collections.abc import Sequence
from typing import Any

from harness.backends.base import Reply, Request, Token
from harness.backends.embedded.offsets import by_text, decode_with_spans

_NUMBER = '"-"? [0-9]+ ("," [0-9]{3})* ("." [0-9]+)?'


def completion_body(request: Request, prompt: Sequence[int], slot: int) -> dict[str, Any]:
    body = {
        "prompt": prompt,
        "id_slot": slot,
        "cache_prompt": True,
        "n_predict": request.max_tokens,
        "n_probs": max(request.alternatives, request.logprobs),
        # Naming the samplers also turns off the penalties and cut-offs that a GGUF file may ask for.
        "samplers": ["temperature"],
        "temperature": request.temperature,
        "mirostat": 0,
        "seed": request.seed % 0xFFFF_FFFF,  # the value above these means "random"
    }
    if request.one_of or request.number:
        options = " | ".join(json.dumps(option, ensure_ascii=False) for option in request.one_of)
        body["grammar"] = f'root ::= " "? ({options or _NUMBER})'
    return body


def read_reply(result: dict[str, Any], request: Request) -> Reply:
    (choice,), usage = result["choices"], result["usage"]
    # The end-of-turn token has no bytes. Of a character split over tokens, llama.cpp lists only the
    # last token, with the bytes of them all.
    entries = [entry for entry in (choice["logprobs"] or {"content": ()})["content"] if entry["bytes"]]
    _, spans = decode_with_spans(bytes(entry["bytes"]) for entry in entries)
    tokens = tuple(
        Token(start, end, entry["logprob"], _alternatives(entry) if request.alternatives else {})
        for (start, end), entry in zip(spans, entries, strict=True)
    )
    return Reply(
        text=choice["text"],
        finish="stop" if choice["finish_reason"] == "stop" else "length",
        prompt_tokens=usage["prompt_tokens"],
        cached_tokens=usage["prompt_tokens_details"]["cached_tokens"],
        completion_tokens=usage["completion_tokens"],
        tokens=tokens,
    )


def _alternatives(entry: dict[str, Any]) -> dict[str, float]:
    return by_text((bytes(other["bytes"]), other["logprob"]) for other in entry["top_logprobs"])
