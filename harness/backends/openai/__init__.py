"""Servers with OpenAI's Chat Completions API: vLLM, SGLang, llama-server, OpenRouter, OpenAI and others."""

import os
from urllib.parse import SplitResult

from harness.backends.base import Announce, Backend, ModelSpec
from harness.backends.openai.dialects import DIALECTS
from harness.backends.openai.handshake import connect
from harness.backends.served.address import parse_url
from harness.backends.served.backend import ServedBackend
from harness.errors import InputError


def load(spec: ModelSpec, announce: Announce) -> Backend:
    return ServedBackend(spec, base_urls(spec), connect, announce)


def base_urls(spec: ModelSpec) -> list[SplitResult]:
    if spec.server is not None and spec.server not in DIALECTS:
        raise InputError(f"unknown server {spec.server!r}; choose from {', '.join(DIALECTS)}")
    default = DIALECTS[spec.server or "openai"].url
    if spec.server != "openrouter":
        default = os.environ.get("OPENAI_BASE_URL") or default
    if not (spec.base_urls or default):
        raise InputError(f"a {spec.server} server needs `base_urls` or --base-url")
    urls = [parse_url(url) for url in spec.base_urls or [default]]
    return [url._replace(path=url.path.removesuffix("/chat/completions") or "/v1") for url in urls]
