"""llama.cpp's server, running in this process and closed to everyone else."""

import os
import secrets
import tempfile
from pathlib import Path
from typing import Any

import httpx
import psutil
import xllamacpp

from harness.errors import BackendError, InputError

VERSION: str = xllamacpp.__version__
_SILENT = -1


def thread_count() -> int:
    """CALFLOOR_THREADS, or the physical cores that this process may use."""
    if chosen := os.environ.get("CALFLOOR_THREADS"):
        if not chosen.isdecimal() or not 1 <= int(chosen) <= xllamacpp.GGML_MAX_N_THREADS:
            most = xllamacpp.GGML_MAX_N_THREADS
            raise InputError(f"CALFLOOR_THREADS must be a whole number from 1 to {most}, not {chosen!r}")
        return int(chosen)
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # Twin hardware threads pay on a small virtual machine, and slow a large one down.
    return min(allowed, max(4, psutil.cpu_count(logical=False) or allowed))


def settings(slots: int, context: int) -> dict[str, int]:
    """What greedy text can depend on, apart from the model."""
    return {
        "slots": slots,
        "context": context,
        "threads": thread_count(),
        "flash_attention": 0,
        "kv_unified": 0,
        "ubatch": 512,
    }


class Engine:
    def __init__(self, model: Path, chosen: dict[str, int]) -> None:
        self._private = tempfile.TemporaryDirectory(prefix="calfloor-")
        self.folder = Path(self._private.name)
        self._key = secrets.token_urlsafe(32)
        params = _params(model, chosen)
        # The server cannot run without listening. Its socket is in a folder that only this user can enter.
        self.socket = self.folder / "engine.sock"
        params.hostnames = [str(self.socket)]
        params.api_keys = [self._key]
        params.slot_save_path = f"{self.folder}{os.sep}"
        try:
            self._server = xllamacpp.Server(params)
        except RuntimeError as error:
            self._private.cleanup()
            raise BackendError(
                f"{model}: llama.cpp {VERSION} cannot load it: the file is damaged, its architecture is"
                f" unknown to this version, or memory is short for {chosen['slots']} slots"
            ) from error
        self._client = httpx.Client(
            transport=httpx.HTTPTransport(uds=str(self.socket), verify=False),  # no TLS, so load no roots
            base_url="http://engine",
            headers={"Authorization": f"Bearer {self._key}"},
            timeout=None,
            trust_env=False,
        )

    def complete(self, body: dict[str, Any]) -> dict[str, Any]:
        return _checked(self._server.handle_completions(body))

    def post(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        """For the endpoints that have no in-process call."""
        try:
            return _checked(self._client.post(path, json=body).json())
        except (httpx.HTTPError, ValueError) as error:
            raise BackendError(f"llama.cpp failed on {path}: {error!r}") from error

    def close(self) -> None:
        self._client.close()
        self._server = None  # its destructor stops the threads and frees the weights
        self._private.cleanup()


def _params(model: Path, chosen: dict[str, int]) -> Any:
    params = xllamacpp.CommonParams()
    params.model.path = str(model)
    params.verbosity = _SILENT
    params.n_parallel = chosen["slots"]
    params.n_ctx = chosen["slots"] * (chosen["context"] + 2)  # it stops two cells short of a full slot
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = chosen["threads"]
    params.flash_attn_type = xllamacpp.llama_flash_attn_type(chosen["flash_attention"])
    params.kv_unified = bool(chosen["kv_unified"])
    params.n_ubatch = chosen["ubatch"]
    # An item keeps its slot, so copying idle slots to host memory and back would be wasted work.
    params.cache_ram_mib = 0
    params.cache_idle_slots = False
    params.ctx_shift = params.fit_params = params.warmup = params.ui = params.endpoint_slots = False
    params.chat_template = "chatml"  # never used: prompts arrive as token ids
    return params


def _checked(result: dict[str, Any]) -> dict[str, Any]:
    """Failures come back as results."""
    failure = result.get("error") or (result if "code" in result and "message" in result else None)
    if failure:
        raise BackendError(f"llama.cpp failed: {' '.join(str(failure.get('message')).split())}")
    return result
