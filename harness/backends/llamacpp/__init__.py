"""The embedded llama.cpp engine, from the xllamacpp wheel."""

from collections.abc import Sequence

from harness.backends.base import Announce, Backend, Capability, ModelSpec, Reply, Request
from harness.backends.embedded.prompt import PromptEncoder, check_fits
from harness.backends.embedded.sizing import DEFAULT_CONTEXT, default_slots
from harness.backends.llamacpp import engine, wire
from harness.backends.llamacpp.header import read_header
from harness.backends.llamacpp.source import ModelFile, resolve
from harness.backends.llamacpp.template import compile_template


class LlamaCppBackend:
    capabilities = frozenset(Capability)

    def __init__(self, model: ModelFile, spec: ModelSpec) -> None:
        header = read_header(model.path)
        wanted = spec.context or DEFAULT_CONTEXT
        self._context = min(wanted, header.shape("context_length", wanted))
        weight_bytes = model.path.stat().st_size
        self.slots = spec.slots or default_slots(weight_bytes, header.cache_bytes_per_token * self._context)
        template = header.fields["tokenizer.chat_template"]
        render = compile_template(template, spec.source, header.token("bos"), header.token("eos"))
        self._prompts = PromptEncoder(render, self._tokenize, header.special_ids)
        settings = engine.settings(self.slots, self._context)
        self._engine = engine.Engine(model.path, settings)
        self.provenance: dict[str, str | int] = {
            "engine": "llama.cpp (xllamacpp)",
            "version": engine.VERSION,
            "revision": model.revision,
            "file": model.path.name,
            **settings,
        }

    def complete(self, request: Request, slot: int) -> Reply:
        prompt = self._prompts.encode(request.messages, request.prefill)
        check_fits(len(prompt), request, self._context)
        result = self._engine.complete(wire.completion_body(request, prompt, slot))
        return wire.read_reply(result, request)

    def close(self) -> None:
        self._engine.close()

    def _tokenize(self, text: str) -> Sequence[int]:
        body = {"content": text, "add_special": False, "parse_special": False}
        return tuple(self._engine.post("/tokenize", body)["tokens"])


def load(spec: ModelSpec, announce: Announce) -> Backend:
    return LlamaCppBackend(resolve(spec, announce), spec)
