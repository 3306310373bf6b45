"""CPU time of the whole protocol under llama.cpp settings.

    python benchmarks/engine_settings.py flash_attention=0,kv_unified=0 flash_attention=1,kv_unified=1

Greedy text moves with the settings, so compare the time a token.
"""

import argparse
import time
from contextlib import closing
from functools import partial
from pathlib import Path
from unittest.mock import patch

from harness.backends.base import ModelSpec
from harness.backends.llamacpp import engine, load
from harness.protocols.always_revise import AlwaysRevise
from harness.protocols.job import Unit
from harness.protocols.prompts import TEMPLATES, task_prompt
from harness.protocols.scheduler import run_units
from harness.tasks import resolve_task
from harness.tasks.base import TaskSpec


def run(options, changes):
    task = resolve_task(options.task, TaskSpec(), Path())
    items = list(task.load())[: options.items]
    protocol = AlwaysRevise(
        kind=task.kind,
        prompt=task_prompt(task.kind, "v1"),
        review=TEMPLATES["v1"],
        max_tokens=options.tokens,
        review_tokens=options.tokens,
    )
    slots = changes.get("slots", options.slots)
    context = max(map(protocol.context, items))
    spec = ModelSpec(source=options.model, quantization=options.quantization, slots=slots, context=context)
    with patch.object(engine, "settings", return_value=engine.settings(slots, context) | changes):
        backend = load(spec, print)
    unrecorded = partial(Unit, digest="", split="dev", labels=None, context=context)
    units = [unrecorded(id=item.id, converse=partial(protocol.converse, item=item)) for item in items]
    turns = []
    with closing(backend):
        cpu, wall = time.process_time(), time.perf_counter()
        run_units(backend, units, lambda _, dialogue: turns.extend(dialogue.turns.values()), {})
        return turns, time.process_time() - cpu, time.perf_counter() - wall


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("settings", nargs="*", default=[""], help="NAME=NUMBER,... to change, one run each")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--quantization", default="q8_0")
    parser.add_argument("--task", default="arithmetic")
    parser.add_argument("--items", type=int, default=24)
    parser.add_argument("--slots", type=int, default=16)
    parser.add_argument("--tokens", type=int, default=64)
    options = parser.parse_args()
    for text in options.settings:
        changes = {name: int(value) for name, value in (pair.split("=") for pair in text.split(",") if pair)}
        turns, cpu, wall = run(options, changes)
        filled = sum(turn.prompt_tokens - turn.cached_tokens for turn in turns)
        written = sum(turn.completion_tokens for turn in turns)
        print(
            f"{text or 'defaults'}: {cpu:.1f} s of CPU, {wall:.1f} s in all, {filled} filled,"
            f" {written} generated, {1000 * cpu / (filled + written):.2f} ms of CPU a token",
            flush=True,
        )


if __name__ == "__main__":
    main()
