"""One model served from one or several base URLs."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import PureWindowsPath
from urllib.parse import SplitResult

from harness.backends.base import Announce, Capability, ModelSpec, Reply, Request
from harness.backends.served.discovery import Server, find_missing
from harness.backends.served.transport import Transport
from harness.errors import BackendError, InputError

Connect = Callable[[Transport, ModelSpec], Server]


class ServedBackend:
    def __init__(
        self, spec: ModelSpec, urls: Sequence[SplitResult], connect: Connect, announce: Announce
    ) -> None:
        if not spec.source:
            raise InputError(f"the {spec.backend} backend needs `source`, the name that its server knows")
        self._transports = [Transport(url, spec.api_key_env) for url in urls]
        try:
            self._servers = [connect(transport, spec) for transport in self._transports]
            _require_one_model(self._servers)
            missing = {c: why for server in self._servers for c, why in find_missing(server).items()}
        except BaseException:
            self.close()
            raise
        for capability, reason in missing.items():
            announce(f"{spec.source}: {capability} unavailable: {reason}")
        self.capabilities = frozenset(Capability).difference(missing)
        self.slots = spec.slots or len(urls) * min(server.slots for server in self._servers)
        self.provenance = {**_merged(self._servers), "servers": len(urls), "slots": self.slots}

    def complete(self, request: Request, slot: int) -> Reply:
        # A slot stays on one server, which holds its item's prefix in cache.
        lane, index = divmod(slot, len(self._servers))
        return self._servers[index].complete(request, lane)

    def close(self) -> None:
        for transport in self._transports:
            transport.close()


def model_name(name: str) -> str:
    """A server may know a model by its path, which provenance must not hold."""
    path = PureWindowsPath(name)  # reads both kinds of separator
    return path.name if path.anchor or path.suffix == ".gguf" or name.startswith((".", "~")) else name


def merge_body(body: dict[str, object], extra: Mapping[str, object]) -> dict[str, object]:
    """The user's fields win, and tables are merged, so that one option does not erase ours."""
    for name, value in extra.items():
        ours = body.get(name)
        nested = isinstance(ours, dict) and isinstance(value, dict)
        body[name] = merge_body(dict(ours), value) if nested else value  # type: ignore[call-overload,arg-type]
    return body


def _require_one_model(servers: Sequence[Server]) -> None:
    for field in ("model", "digest"):
        found = sorted({str(s.provenance[field]) for s in servers if field in s.provenance})
        if len(found) > 1:
            raise BackendError(f"the base URLs serve different models: {' and '.join(found)}")


def _merged(servers: Sequence[Server]) -> dict[str, str | int]:
    merged: dict[str, str | int] = {}
    for field in dict.fromkeys(field for server in servers for field in server.provenance):
        values = list(dict.fromkeys(s.provenance[field] for s in servers if field in s.provenance))
        merged[field] = values[0] if len(values) == 1 else ", ".join(map(str, values))
    return merged
