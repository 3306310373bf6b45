"""OpenVINO GenAI against our onnx backend, on the whole protocol through the same scheduler.

    pip install openvino-genai && python benchmarks/openvino_trial.py --model smollm2-360m

It reads the q8_0 file, with continuous batching and its prefix cache on. Loading is not timed. It is spared
the signals' logprobs, since it gives no alternatives to the chosen token.
"""

import argparse
import sys
import time
from collections import deque
from contextlib import closing
from itertools import count

import numpy as np
from generation import context_of, smol_cell, weights
from msgspec.structs import replace
from tokenizers import Tokenizer

from harness.backends import open_backend
from harness.backends.base import Reply
from harness.backends.constraints import as_regex
from harness.backends.embedded.sizing import thread_count
from harness.backends.embedded.worker import BatchWorker
from harness.backends.weights.header import TOKENIZER, read_header
from harness.backends.weights.template import compile_template
from harness.protocols.scheduler import run_units

sys.modules["openvino_telemetry"] = None  # OpenVINO then uses its own stub, which sends nothing
import openvino  # noqa: E402
import openvino_genai as genai  # noqa: E402


class OpenVino:
    def __init__(self, cell, slots):
        self.slots, self.provenance, self.waiting = slots, {}, deque()
        header = read_header(weights(cell, "int8"))
        self._render, self._ends = compile_template(header, cell.model), header.end_ids
        self._tokenizer = Tokenizer.from_str(header.fields[TOKENIZER])
        scheduler = genai.SchedulerConfig()
        scheduler.enable_prefix_caching, scheduler.cache_size = True, 2
        properties = {"INFERENCE_NUM_THREADS": thread_count()}
        self._pipeline = genai.ContinuousBatchingPipeline(weights(cell, "q8_0"), scheduler, "CPU", properties)
        self._running, self._ids = {}, count()

    @property
    def busy(self):
        return bool(self.waiting or self._running)

    def step(self):
        while self.waiting:
            self._admit(self.waiting.popleft())
        self._pipeline.step()
        for key, (call, handle) in list(self._running.items()):
            if handle.get_status() != genai.GenerationStatus.RUNNING:
                del self._running[key]
                tokens = handle.read_all()[0].generated_ids
                finish = "length" if len(tokens) == call.request.max_tokens else "stop"
                text = self._tokenizer.decode(tokens)
                call.reply.set_result(Reply(text=text, finish=finish, completion_tokens=len(tokens)))

    def close(self):
        del self._pipeline

    def _admit(self, call):
        request, key = call.request, next(self._ids)
        text = self._render([{"role": m.role, "content": m.content} for m in request.messages])
        prompt = openvino.Tensor(np.array([self._tokenizer.encode(text + request.prefill).ids]))
        config = genai.GenerationConfig(max_new_tokens=request.max_tokens, stop_token_ids=self._ends)
        if request.one_of or request.number:
            config.structured_output_config = genai.StructuredOutputConfig(regex=as_regex(request))
        self._running[key] = call, self._pipeline.add_request(key, prompt, config)


def show(name, backend, cell):
    turns = []
    with closing(backend):
        started = time.perf_counter()
        run_units(backend, cell.job().units(), lambda _, dialogue: turns.extend(dialogue.turns.values()), {})
        seconds = time.perf_counter() - started
    written = sum(turn.completion_tokens for turn in turns)
    print(f"{name}: {3600 * cell.settings.items / seconds:.0f} items an hour, {written} tokens written")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", default="smollm2-360m")
    parser.add_argument("--task", default="arithmetic")
    parser.add_argument("--items", type=int, default=32)
    parser.add_argument("--slots", type=int, default=16)
    options = parser.parse_args()
    cell = smol_cell(options.model, options.task, options.items)
    show("OpenVINO GenAI", BatchWorker("OpenVINO", lambda: OpenVino(cell, options.slots)), cell)
    show("Ours", open_backend(replace(cell.spec, slots=options.slots, context=context_of(cell)), print), cell)


if __name__ == "__main__":
    main()
