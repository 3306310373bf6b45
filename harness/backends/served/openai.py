"""Servers with OpenAI's Chat Completions API, each spoken to in the dialect that it takes."""

import os
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import SplitResult, quote, urlsplit

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from harness.backends.base import Announce, Backend, Capability, ModelSpec, Reply, Request, same_model
from harness.backends.served.backend import ServedBackend, merge_body
from harness.backends.served.completions import Response, completion_in, cut_off, decode_response, usage_in
from harness.backends.served.dialects import DIALECTS, Refusals, service_at
from harness.backends.served.faults import CutOff, Refused, Unauthorized, Unmet, fault_for
from harness.backends.served.handshake import PLAIN, ROOM, Identity, model_name
from harness.backends.served.replies import checked_reply
from harness.backends.served.transport import Transport, parse_url
from harness.errors import BackendError, InputError

_AZURE_VERSION = "2024-10-21"  # the last dated one in general release
_CALLS_A_LISTING = 16


class _Card(Struct):
    id: str = ""
    root: str | None = None  # the weights behind vLLM's --served-model-name
    owned_by: str | None = None
    supported_parameters: list[str] | None = None  # OpenRouter's


class _Page(Struct):
    error: object = None


class _Listing(_Page):
    data: list[_Card] | None = None


class _About(_Page):
    version: str | None = None
    build_info: str | None = None
    total_slots: int = 0


def load(spec: ModelSpec, announce: Announce) -> Backend:
    return ServedBackend(spec, base_urls(spec), ChatServer, announce)


def base_urls(spec: ModelSpec) -> list[SplitResult]:
    if spec.server is not None and spec.server not in DIALECTS:
        raise InputError(f"unknown server {spec.server!r}; choose from {', '.join(DIALECTS)}")
    dialect = DIALECTS[spec.server or "openai"]
    default = os.environ.get(dialect.url_variable) or dialect.url
    if not (spec.base_urls or default):
        raise InputError(f"a {spec.server} server needs `base_urls` or --base-url")
    return [_api_root(parse_url(url), spec) for url in spec.base_urls or [default]]


def _api_root(url: SplitResult, spec: ModelSpec) -> SplitResult:
    """The address under which /chat/completions lies, from any of the forms that a service shows."""
    path = url.path.removesuffix("/chat/completions")
    service = service_at(url)
    if "/openai/deployments/" in path and (service or spec.server) == "azure":
        return url._replace(path=path, query=url.query or f"api-version={_AZURE_VERSION}")
    if path in ("", "/openai") and url.query:
        return url._replace(path=f"/openai/deployments/{quote(spec.source, safe='')}")
    if path in ("", "/openai") and (service or spec.server) == "azure":
        return url._replace(path="/openai/v1")
    return url._replace(path=path or urlsplit(DIALECTS[service or "openai"].url).path)


class ChatServer:
    def __init__(self, transport: Transport, spec: ModelSpec) -> None:
        self._transport = transport
        self._spec = spec
        transport.usage_in = usage_in
        cards = self._cards()
        card = next((card for card in cards if card.id == spec.source), None)
        self._engine = spec.server or _detected(transport.url, card or next(iter(cards), _Card()))
        self._dialect = DIALECTS[self._engine]
        self._settings = dict(self._dialect.settings)
        self._known = card and card.supported_parameters  # an unknown field would exclude every provider
        self._refusals = {False: Refusals(), True: Refusals()}  # a service takes other fields when it thinks
        about = _About()
        if self._dialect.about:
            about = self._page(transport.url.path.removesuffix("/v1") + self._dialect.about, _About)
        self._own_slots = about.total_slots  # llama-server's: each keeps one conversation in cache
        self.slots = about.total_slots or self._dialect.slots
        self.echoes_prefill = False
        self.lacks: dict[Capability, str] = {}
        if self._dialect.with_prefill is None:
            self.lacks[Capability.PREFILL] = f"the {self._engine} API has no prefill"
        if self._dialect.constrain is None:
            self.lacks[Capability.CONSTRAINTS] = f"the {self._engine} API has no constraint on plain text"

        response = self._first_response()
        listed = None if self._dialect.hosts else _listed(cards, spec.source)
        # SGLang serves its one model under any name, and repeats the name that it was sent.
        served = listed if self._engine == "sglang" and card is None else response.model
        name = model_name(served or spec.source)
        if self._engine == "lmstudio" and not same_model(name, spec.source):
            raise BackendError(f"{transport.url.geturl()}: asked for {spec.source}, but {name} answered")
        self.identity = Identity(transport, spec.source, name)
        if listed:
            self.identity.watch(listed, lambda: _listed(self._cards(), spec.source), _CALLS_A_LISTING)
        self._facts = {
            "engine": self._engine,
            "model": name,
            "listed": listed and not same_model(model_name(listed), name) and model_name(listed),
            "version": about.version or about.build_info or response.system_fingerprint,
            "provider": response.provider,
        }

    @property
    def provenance(self) -> dict[str, str | int]:
        facts = {**self._facts, "settings_left_out": ", ".join(self.left_out)}
        return {name: fact for name, fact in facts.items() if fact}

    @property
    def left_out(self) -> list[str]:
        unknown = [name for name in self._dialect.settings if not self._takes(name)]
        return list(dict.fromkeys(unknown + self._refusals[False].left_out + self._refusals[True].left_out))

    @property
    def must_think(self) -> bool:
        """A hosted model that refuses "off" but takes "little" may still skip thought on an easy question."""
        replaced = self._refusals[False].replaced
        return bool(self._dialect.hosts and self._dialect.thinking[False].keys() & replaced)

    def complete(self, request: Request, slot: int) -> tuple[Reply, bool]:
        return self._send(request, slot, lambda response: self._reply(request, response))

    def _cards(self) -> list[_Card]:
        return self._page(f"{self._transport.url.path}/models", _Listing).data or []

    def _page[Page: _Page](self, path: str, shape: type[Page]) -> Page:
        """Optional: a gateway may serve completions and nothing else, and a key may allow no more."""

        def read(data: bytes) -> Page:
            try:
                page = msgspec.json.decode(data, type=shape)
            except msgspec.DecodeError:
                return shape()
            if page.error:
                raise fault_for(200, page.error)
            return page

        with suppress(Refused, Unauthorized):
            return self._transport.get(path, read)
        return shape()

    def _first_response(self) -> Response:
        request = replace(PLAIN, seed=1)  # so that a refusal of seeds is met now
        response = self._send(request, 0, _finished)
        if response.is_stand_in:  # it names no model
            request = replace(request, max_tokens=ROOM)
            response = self._send(request, 0, _finished)
        if response.system_fingerprint == "fp_ollama":
            address = self._transport.url.geturl()
            raise InputError(f"{address} is ollama, whose /v1 cuts long prompts silently; use backend ollama")
        routing = self._spec.extra_body.get("provider")
        if self._engine != "openrouter" or (isinstance(routing, dict) and routing.keys() & {"only", "order"}):
            return response
        # Keep a run on one provider, with logprobs if any has them: each has its own quantization.
        with suppress(Refused):
            response = self._send(replace(request, logprobs=True, alternatives=1), 0, _finished)
        if response.provider:
            self._settings["provider"] = {"order": [response.provider], "allow_fallbacks": False}
        return response

    def _send[T](self, request: Request, slot: int, read: Callable[[Response], T]) -> T:
        """Only the handshake learns from a refusal, so every item is asked in the same way."""
        path = f"{self._transport.url.path}/chat/completions"
        refusals = self._refusals[request.thinking]
        sent = replace(request, max_tokens=max(request.max_tokens, self._dialect.least_budget))
        if request.temperature not in (0, 1) and "temperature" in refusals.left_out:
            raise BackendError(f"{self._spec.source} takes no temperature but 1, not {request.temperature}")
        fields = self._negotiable(sent)
        while True:
            body = self._body(sent, slot, refusals.amend(fields, sent))
            try:
                return self._transport.post(path, body, sent, lambda data: read(decode_response(data)))
            except CutOff:
                return read(cut_off(sent.max_tokens))
            except Refused as refusal:
                ours = {name: value for name, value in fields.items() if self._may_change(name, sent)}
                if not refusals.learn(refusal.said, ours, sent, self._settings):
                    raise

    def _may_change(self, name: str, request: Request) -> bool:
        if self._transport.settled or name in self._spec.extra_body:
            return False
        # No capability is worth thinking turned on, or greedy decoding turned off.
        if request.logprobs or request.prefill or request.one_of or request.number:
            return name == "top_logprobs"
        # Once a name for the budget has worked, a refusal is of its size, and another name may be ignored.
        return name != self._dialect.budget or not self._transport.has_answered

    def _takes(self, name: str) -> bool:
        if self._engine != "openrouter" or not self._known:
            return True
        return name in self._known or name in ("plugins", "provider")

    def _negotiable(self, request: Request) -> dict[str, object]:
        """The fields that may be renamed, lowered or left out."""
        settings = {**self._settings, **self._dialect.thinking[request.thinking]}
        fields = {name: value for name, value in settings.items() if self._takes(name)}
        fields |= {self._dialect.budget: request.max_tokens, "temperature": request.temperature}
        if request.temperature or request.seed:
            fields[self._dialect.seed] = request.seed
        if request.logprobs and request.alternatives:
            fields["top_logprobs"] = request.alternatives
        return fields

    def _body(self, request: Request, slot: int, fields: dict[str, object]) -> dict[str, object]:
        body: dict[str, object] = {"model": self._spec.source, "messages": request.messages}
        if self._own_slots:
            body["id_slot"] = slot % self._own_slots
        if request.logprobs:
            body.update(self._dialect.with_logprobs, logprobs=True)
        if request.prefill:
            prefilled = {"role": "assistant", "content": request.prefill, **self._dialect.on_prefill}
            body.update(self._dialect.with_prefill or {}, messages=(*request.messages, prefilled))
        if self._dialect.constrain and (request.one_of or request.number):
            body.update(self._dialect.constrain(request))
        return merge_body(merge_body(body, fields), self._spec.extra_body)

    def _reply(self, request: Request, response: Response) -> tuple[Reply, bool]:
        completion = completion_in(response)
        self.identity.reported(response.model)
        if request.prefill and self.echoes_prefill:
            completion.content = _after_echo(completion.content, request.prefill)
        # llama-server fills in 0.0, with no alternatives, for the tokens that a draft supplied.
        if self._engine == "llama-server" and any(
            entry.logprob == 0 and not entry.top_logprobs for entry in completion.scored
        ):
            raise Unmet("the logprobs are placeholders; turn speculative decoding off on the server")
        return checked_reply(request, completion), completion.has_thought


def _detected(url: SplitResult, card: _Card) -> str:
    if service := service_at(url):
        return service
    if url.query:  # only Azure's api-version is let through, which a gateway in front of it takes too
        return "azure"
    owned = (name for name, dialect in DIALECTS.items() if dialect.owner and dialect.owner == card.owned_by)
    return next(owned, "generic")


def _listed(cards: list[_Card], source: str) -> str | None:
    """The weights that a listing has behind `source`. A server of one model may answer to any name."""
    matching = [card for card in cards if card.id == source] or cards
    return (matching[0].root or matching[0].id) if len(matching) == 1 else None


def _finished(response: Response) -> Response:
    completion_in(response)
    return response


def _after_echo(content: str, prefill: str) -> str:
    for echo in (prefill, prefill.lstrip(), prefill.rstrip(), prefill.strip()):  # templates may trim it
        if content.startswith(echo):
            return content[len(echo) :]
    raise Unmet("the server did not continue a prefilled reply")
