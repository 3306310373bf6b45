"""Hands the calls of many threads to the one thread that runs mlx."""

from concurrent.futures import Future
from contextlib import closing
from importlib.metadata import version
from queue import SimpleQueue
from threading import Lock, Thread

import mlx.core as mx

from harness.backends.base import Announce, Capability, ModelSpec, Reply, Request
from harness.backends.embedded.sizing import default_slots, usable_context
from harness.backends.mlx.batcher import Batcher, Call
from harness.backends.mlx.model import load_model, one_line
from harness.errors import BackendError

_CACHES_A_SLOT = 4  # its place in the batch, and its snapshots


class MlxBackend:
    capabilities = frozenset(Capability)

    def __init__(self, spec: ModelSpec, announce: Announce) -> None:
        self._calls: SimpleQueue[Call | None] = SimpleQueue()
        self._unanswered: set[Future[Reply]] = set()
        self._lock = Lock()
        self._stopped = ""  # why, once it has
        loaded: Future[None] = Future()
        self._worker = Thread(target=self._work, args=(spec, announce, loaded), name="mlx", daemon=True)
        self._worker.start()
        loaded.result()

    def complete(self, request: Request, slot: int) -> Reply:
        call = Call(request, slot)
        with self._lock:
            if self._stopped:
                raise BackendError(self._stopped)
            self._unanswered.add(call.reply)
        self._calls.put(call)
        try:
            return call.reply.result()
        finally:
            with self._lock:
                self._unanswered.discard(call.reply)

    def close(self) -> None:
        self._calls.put(None)
        self._worker.join()
        mx.clear_cache()

    def _work(self, spec: ModelSpec, announce: Announce, loaded: Future[None]) -> None:
        # Loading happens here too: a lazy array can be evaluated only by the thread that made it.
        try:
            batcher = self._load(spec, announce)
        except Exception as error:
            loaded.set_exception(error)
        else:
            loaded.set_result(None)
            self._serve(batcher)

    def _load(self, spec: ModelSpec, announce: Announce) -> Batcher:
        device = mx.default_device().type.name
        if device == "cpu":
            mx.disable_compile()  # there it would call a C++ compiler, for seconds
        model = load_model(spec, announce)
        context = usable_context(spec, model.config.get("max_position_embeddings"))
        slot_bytes = _CACHES_A_SLOT * context * model.cache_bytes_per_token
        self.slots: int = spec.slots or default_slots(0, slot_bytes)  # the weights are in memory already
        self.provenance: dict[str, str | int] = {
            "engine": "mlx-lm",
            "version": version("mlx-lm"),
            "mlx": version("mlx"),
            "device": device,
            "revision": model.revision,
            "slots": self.slots,
            "context": context,
        }
        return Batcher(model, self.slots, context)

    def _serve(self, batcher: Batcher) -> None:
        cause = "mlx-lm was stopped before it finished the reply"
        try:
            with closing(batcher):
                while True:
                    if batcher.busy and self._calls.empty():
                        batcher.step()
                    elif call := self._calls.get():
                        batcher.waiting.append(call)
                    else:
                        break
        except Exception as error:  # whatever it is, the callers must not wait for ever
            cause = f"mlx-lm failed: {one_line(error)}"
        with self._lock:
            self._stopped = cause
            for reply in self._unanswered:
                if not reply.done():
                    reply.set_exception(BackendError(cause))
