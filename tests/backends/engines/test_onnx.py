import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from string import ascii_letters, ascii_uppercase

import numpy as np
import psutil
import pytest
from msgspec.structs import replace
from support_contract import STORY, ask
from support_embedded import EmbeddedContract, SmolContract, logprobs, question
from support_tiny_models import write_llama

from harness.backends.base import ModelSpec
from harness.backends.engines import int8
from harness.backends.engines.onnx import batcher, decoding, load
from harness.backends.engines.onnx.network import Network
from harness.errors import BackendError, InputError
from harness.files import cache_dir


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setenv("CALFLOOR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CALFLOOR_THREADS", "1")
    defaults = {"source": str(write_llama(tmp_path / "tiny")), "slots": 2}
    with ExitStack() as stack:
        yield lambda **spec: stack.enter_context(closing(load(ModelSpec(**defaults | spec), lambda _: None)))


class TestTinyLlama(EmbeddedContract):
    pass


@pytest.mark.live
class TestSmol(SmolContract):
    engine = "onnx"


def same(first, second):
    return first.text == second.text and logprobs(first) == pytest.approx(logprobs(second), abs=0.02)


def test_a_reply_does_not_depend_on_its_company_or_on_how_its_prompt_is_cut(start, monkeypatch):
    requests = [replace(question("x" * 9 * n, logprobs=True), max_tokens=3 + 2 * n) for n in range(5)]
    alone = [start(slots=1).complete(request, 0) for request in requests]
    monkeypatch.setattr(batcher, "PROMPT_TOKENS_A_STEP", 7)
    with ThreadPoolExecutor(5) as pool:
        together = list(pool.map(start(slots=7).complete, requests, (6, 0, 3, 1, 4)))
    assert all(map(same, alone, together, strict=True))


def test_unused_context_costs_no_memory(start, tmp_path):
    folder = write_llama(tmp_path / "long", max_position_embeddings=2**14)
    backend = start(source=str(folder), slots=32, context=2**14)
    before = psutil.Process().memory_info().rss
    for slot in range(32):
        backend.complete(STORY, slot)
    assert psutil.Process().memory_info().rss - before < 50 * 2**20


def test_an_idle_slot_keeps_its_cache(start):
    backend, request = start(), question("Well?", logprobs=True)
    before = backend.complete(request, 0)
    backend.complete(STORY, 1)
    after = backend.complete(request, 0)
    assert after.cached_tokens == after.prompt_tokens - 1
    assert same(before, after)


@pytest.mark.parametrize("options", [{}, {"temperature": 1.0, "seed": 3}])
@pytest.mark.parametrize(("spoiled", "most_steps"), [(None, 5), (1, 10), (0, 18)])
def test_guesses_save_steps_and_never_change_a_reply(start, monkeypatch, options, spoiled, most_steps):
    request = ask("?", 18, logprobs=True, **options)
    written, steps, forward = [], [], Network.forward
    monkeypatch.setattr(decoding, "guess", lambda tokens, most: written.append(tokens[-1]) or [])
    plain = start().complete(request, 0)

    def guess(tokens, most):
        coming = written[len(tokens) - plain.prompt_tokens :][: min(most, 4)]
        return [token + (index == spoiled) for index, token in enumerate(coming)]

    monkeypatch.setattr(decoding, "guess", guess)
    monkeypatch.setattr(Network, "forward", lambda *call: steps.append(1) or forward(*call))
    guessed = start().complete(request, 0)
    assert same(plain, guessed)
    assert guessed.completion_tokens == 18
    assert len(steps) <= most_steps


@pytest.mark.parametrize(
    ("text", "most", "guessed"),
    [
        ("abc", 9, ""),
        ("aX..a", 9, ""),
        ("abcXY..abc", 9, "X"),
        ("abcdefXYZ..cdefQ..abcdef", 9, "XYZ"),
        ("abcdXX..abcdYZ--abcd", 9, "YZ"),
        ("abcdefghijSTUVWXYZ..abcdefghij", 2, "ST"),
        (f"{ascii_letters}{ascii_uppercase}.{ascii_letters}", 99, ascii_uppercase[:16]),
    ],
)
def test_a_guess_follows_the_longest_and_latest_match(text, most, guessed):
    assert bytes(decoding.guess(text.encode(), most)).decode() == guessed


def test_int8_keeps_the_product_and_cannot_overflow_sixteen_bits():
    random = np.random.default_rng(0)
    weights = random.standard_t(3, (200, 128)).astype(np.float32)
    weights[0], weights[1] = 0, np.tile(np.eye(int8.BLOCK)[0], 4)  # the second turns into equal weights
    integers, scales = int8.quantize(weights)
    assert 255 * np.abs(integers[::2].astype(int) + integers[1::2]).max() < 2**15
    rows = random.normal(size=(8, 128))
    product = (rows.reshape(-1, int8.BLOCK) @ int8.ROTATION).reshape(rows.shape) @ integers * scales
    assert np.linalg.norm(product - rows @ weights.T) < 0.02 * np.linalg.norm(product)


@pytest.mark.parametrize("spec", [{"quantization": "q8_0"}, {"source": "org/repo/model.gguf"}])
def test_what_only_llamacpp_runs_is_sent_there(start, spec):
    with pytest.raises(InputError, match='backend = "llamacpp"'):
        start(**spec)


def test_a_stored_output_layer_is_used_even_if_the_config_says_tied(start, tmp_path):
    tied = start(source=str(write_llama(tmp_path / "tied", tie_word_embeddings=True)))
    assert tied.complete(STORY, 0).text == start().complete(STORY, 0).text


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"num_attention_heads": 8, "num_key_value_heads": 4}, "widths that int8 cannot take"),
        ({"intermediate_size": 100}, "widths that int8 cannot take"),
        ({"num_hidden_layers": 3}, "blk.2.attn_norm.weight is missing"),
    ],
)
def test_a_model_that_cannot_run_is_refused_with_its_cause(start, tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        start(source=str(write_llama(tmp_path / "odd", **changes)))


def test_a_diverged_model_never_gives_a_reply(start, tmp_path):
    weights = write_llama(tmp_path / "diverged") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + np.float32("nan").tobytes())
    with pytest.raises(InputError, match="NaN"):
        start(source=str(weights.parent))
    backend = start(source=str(write_llama(tmp_path / "unstable", rms_norm_eps=-1e9)))
    with pytest.raises(BackendError, match="not numbers"):
        backend.complete(STORY, 0)


def test_a_converted_file_may_be_a_link(start, tmp_path):
    first = start()
    path = cache_dir() / "models" / first.provenance["file"]
    path.symlink_to(path.rename(tmp_path / "moved.gguf"))
    assert start().complete(STORY, 0).text == first.complete(STORY, 0).text


def test_a_converted_file_that_is_cut_short_is_named(start):
    first = start()
    first.close()
    path = cache_dir() / "models" / first.provenance["file"]
    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(BackendError, match=f"{path.name}.*delete the file"):
        start()


def test_the_engine_prints_nothing_and_its_telemetry_is_off_from_the_start(tmp_path):
    script = """
import os, sys
from harness.backends import open_backend
from harness.backends.base import ModelSpec

def watch(event, details):
    if event == "import" and details[0] == "onnxruntime" and os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
        os._exit(3)

sys.addaudithook(watch)
open_backend(ModelSpec(backend="onnx", source=sys.argv[1], slots=1), lambda _: None).close()
"""
    (home := tmp_path / "home").mkdir()
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "CALFLOOR_CACHE": str(tmp_path / "cache")}
    command = [sys.executable, "-c", script, write_llama(tmp_path / "tiny")]
    done = subprocess.run(command, env=env, capture_output=True, timeout=90, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert list(home.iterdir()) == []  # where it would keep a device identifier
