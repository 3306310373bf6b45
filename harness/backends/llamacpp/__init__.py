"""The embedded llama.cpp engine, from the xllamacpp wheel."""

from collections.abc import Sequence
from threading import Lock

from msgspec.structs import replace

from harness.backends.base import Announce, Backend, Capability, ModelSpec, Reply, Request
from harness.backends.embedded.prompt import PromptEncoder, check_fits
from harness.backends.embedded.sizing import default_slots, usable_context
from harness.backends.llamacpp import engine, wire
from harness.backends.weights.header import read_header
from harness.backends.weights.source import ModelFile, resolve
from harness.backends.weights.template import compile_template


class LlamaCppBackend:
    capabilities = frozenset(Capability)

    def __init__(self, model: ModelFile, spec: ModelSpec) -> None:
        header = read_header(model.path)
        self._context = usable_context(spec, header.shape("context_length"))
        self.slots = spec.slots or default_slots(model.size, header.cache_bytes_per_token * self._context)
        render = compile_template(header, spec.source)
        self._prompts = PromptEncoder(render, self._tokenize, header.special_ids)
        settings = engine.settings(self.slots, self._context)
        self._engine = engine.Engine(model.path, settings)
        self._warm: set[int] = set()
        self._warming = Lock()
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
        body = wire.completion_body(request, prompt, slot)
        computed_first = slot not in self._warm and self._warm_up(slot, prompt)
        reply = wire.read_reply(self._engine.complete(body), request)
        return replace(reply, cached_tokens=0) if computed_first else reply

    def close(self) -> None:
        self._engine.close()

    def _warm_up(self, slot: int, prompt: Sequence[int]) -> bool:
        """Computes the first prompt alone and copies its cache to each other slot.

        So the worked example is computed once in all. Returns whether this was the first prompt.
        """
        with self._warming:
            first = not self._warm
            if first:
                self._engine.complete(wire.completion_body(Request(messages=(), max_tokens=1), prompt, slot))
            action = "save" if first else "restore"
            self._engine.post(f"/slots/{slot}?action={action}", {"filename": "first-prompt"})
            self._warm.add(slot)
        return first

    def _tokenize(self, text: str, special: bool) -> Sequence[int]:
        body = {"content": text, "add_special": False, "parse_special": special}
        return tuple(self._engine.post("/tokenize", body)["tokens"])


def load(spec: ModelSpec, announce: Announce) -> Backend:
    return LlamaCppBackend(resolve(spec, announce), spec)
